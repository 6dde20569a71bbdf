// A histogram by global atomics, whose bins an L2 window keeps in cache while the keys stream by.
#pragma once

#include <warpline/warpline.cuh>

namespace l2_histogram {

namespace wl = warpline;
namespace cg = cooperative_groups;

static __global__ void kernel(const unsigned* __restrict__ keys, int64_t count, unsigned* bins,
                              unsigned bin_count) {
  wl::for_each(cg::this_grid(), count, [&](int64_t i) {
    const unsigned key = keys[i];
    if (key < bin_count) atomicAdd(&bins[key], 1);
  });
}

/// Adds the keys to `bins`, ignoring those out of range. `window` may be empty.
inline void count(const unsigned* keys, int64_t key_count, unsigned* bins, unsigned bin_count,
                  const wl::l2_window& window, cudaStream_t stream) {
  wl::launch(wl::config(stream).block(256).fill_device().l2_window(window), kernel, keys, key_count,
             bins, bin_count);
}

}  // namespace l2_histogram
