// A producer warp and consumer warps share two buffers, on a pipeline.
#pragma once

#include <warpline/warpline.cuh>

namespace pipeline_double_buffer {

namespace wl = warpline;

using tile = wl::tile<float, 2048>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using ring = wl::pipeline<2, roles, tile>;

static __global__ void __launch_bounds__(roles::threads)
    kernel(const __grid_constant__ wl::source<tile> in, float* out) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        for (auto at : wl::tiles_of_block(in)) {
          const ring::stage stage = c.next();
          wl::for_each(c.team(), tile::size, [&](int i) {
            if (at[0] + i < in.extent(0)) out[at[0] + i] = stage.tile()(i) + stage.tile()(i ^ 1);
          });
        }
      });
}

/// out[i] = in[i] + in[i ^ 1], with zero past the end. `in` is 16-byte aligned.
inline void add_pairs(const float* in, int64_t count, float* out, cudaStream_t stream) {
  const auto source = wl::make_source<tile>(in, count);
  wl::launch(wl::config(stream).shared<ring>().fill_device(source.tiles()), kernel, source, out);
}

}  // namespace pipeline_double_buffer
