// A kernel with a mistake in it, for a checked build to explain: the consumer keeps a window of
// three stages, but the ring has only two.
#pragma once

#include <warpline/warpline.cuh>

namespace deadlock {

namespace wl = warpline;

using tile = wl::tile<float, 256>;
using roles = wl::roles<wl::producer<1>, wl::consumer<8>>;
using ring = wl::pipeline<2, roles, tile>;

static __global__ void __launch_bounds__(roles::threads)
    kernel(const __grid_constant__ wl::source<tile> in, float* out) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        const unsigned i = c.team().thread_rank();
        const ring::stage above = c.next();
        const ring::stage middle = c.next();
        const ring::stage below = c.next();
        out[i] = above.tile()(i) + middle.tile()(i) + below.tile()(i);
      });
}

}  // namespace deadlock
