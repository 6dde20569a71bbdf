// Keeps the positive elements, in any order, with one atomic per warp in place of one per element.
#pragma once

#include <warpline/warpline.cuh>

namespace filter {

namespace wl = warpline;
namespace cg = cooperative_groups;

static __global__ void kernel(const float* in, int64_t count, float* out,
                              unsigned long long* kept) {
  wl::for_each(cg::this_grid(), count, [&](int64_t i) {
    if (const float x = in[i]; x > 0) out[wl::atomic_increment(kept)] = x;
  });
}

/// Appends to `out` at `*kept`, which it advances.
inline void keep_positive(const float* in, int64_t count, float* out, unsigned long long* kept,
                          cudaStream_t stream) {
  wl::launch(wl::config(stream).block(256).fill_device(), kernel, in, count, out, kept);
}

}  // namespace filter
