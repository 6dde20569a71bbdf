// The two methods that read each key once: atomics on global memory, or on shared memory.
#pragma once

#include <warpline/kernels/histogram/counters.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {
namespace detail {

inline constexpr int keys_per_tile = count_threads * in_flight * 4;

static __global__ void count_directly(const unsigned* keys, int64_t count, unsigned* counts,
                                      int64_t bins) {
  wl::for_each(cg::this_grid(), count, [&](int64_t i) {
    if (keys[i] < bins) atomicAdd(&counts[keys[i]], 1);
  });
}

static __global__ void __launch_bounds__(count_threads)
    count_in_shared(const unsigned* keys, int64_t count, int64_t tiles, unsigned* counts,
                    unsigned bins) {
  unsigned* const local = detail::open_counters(bins + 1);  // The last takes the keys to ignore.
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const auto mine = detail::load_tile<count_threads, in_flight>(keys, count, tile);
#pragma unroll
    for (int i = 0; i < mine.size; ++i) atomicAdd(&local[(::min)(mine[i], bins)], 1);
  }
  detail::flush_counters(local, bins, counts);
}

}  // namespace detail
}  // namespace kernels::histogram
WARPLINE_END
