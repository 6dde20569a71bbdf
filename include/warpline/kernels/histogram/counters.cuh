// What the methods share: loading keys, and counters in shared memory.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {
namespace detail {

/// Pads the first and last tile. It is beyond the bins of every method that loads tiles.
inline constexpr unsigned no_key = 0xffffffff;
inline constexpr int count_threads = 1024;
inline constexpr int in_flight = 4;  // Vectors that a counting thread loads at a time.

/// Tile number `tile` of the keys. Tiles start on 16-byte boundaries, so the first may be short.
template <int Threads, int Vectors>
__device__ __forceinline__ auto load_tile(const unsigned* keys, int64_t count, int64_t tile) {
  constexpr int size = Threads * Vectors * 4;
  const int64_t begin = (tile * size) - wl::row_skew(keys);
  const int64_t first = (::max)(begin, int64_t{0});
  const wl::row_share share{static_cast<int>(begin - first) + (4 * static_cast<int>(threadIdx.x)),
                            4 * Threads, static_cast<int>((::min)(count, begin + size) - first)};
  return wl::load_row<Vectors>(share, keys + first, no_key);
}

/// The block's dynamic shared memory as `bins` zeroed counters.
__device__ inline unsigned* open_counters(unsigned bins) {
  unsigned* const local = &wl::dynamic_shared<unsigned>();
  for (unsigned i = threadIdx.x; i < bins; i += count_threads) local[i] = 0;
  __syncthreads();  // No count may be overwritten by a zero.
  return local;
}

/// The whole block calls it. Adds its counters to those in global memory.
__device__ inline void flush_counters(const unsigned* local, unsigned bins, unsigned* counts) {
  __syncthreads();  // Every key must have been counted.
  for (unsigned i = threadIdx.x; i < bins; i += count_threads) {
    if (local[i] != 0) atomicAdd(&counts[i], local[i]);
  }
}

}  // namespace detail
}  // namespace kernels::histogram
WARPLINE_END
