// Streams an array through shared memory, summing one tile while the next three are on their way.
#pragma once

#include <warpline/warpline.cuh>

namespace multistage_stream {

namespace wl = warpline;

using tile = wl::tile<unsigned, 3072>;
using stages = wl::multistage<4, tile>;
constexpr int warps = 8;

static __global__ void __launch_bounds__(32 * warps)
    kernel(const __grid_constant__ wl::source<tile> in, unsigned* out) {
  const auto team = wl::block_team<warps>();
  unsigned sum = 0;
  wl::dynamic_shared<stages>().run(team, in, [&](const tile& t, wl::coord<1>) {
    wl::for_each(team, tile::vectors, [&](int i) {
      for (const unsigned x : wl::vec<unsigned>(t.vector(i))) sum += x;
    });
  });
  wl::atomic_add(team, out, sum);
}

/// Adds the sum of `count` elements to `*out`. `in` is 16-byte aligned.
inline void add_up(const unsigned* in, int64_t count, unsigned* out, cudaStream_t stream) {
  wl::launch(wl::config(stream).block(32 * warps).shared<stages>().grid(wl::sms_of(stream)), kernel,
             wl::make_source<tile>(in, count), out);
}

}  // namespace multistage_stream
