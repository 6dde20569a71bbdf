// Finds a key that parts the best few of a block's keys from the rest, by radix selection.
#pragma once

#include <warpline/kernels/top_k/crew.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int bins_per_thread = 4;

/// The start of a block's dynamic shared memory. `bins_per_thread` bins for each thread follow it.
struct alignas(16) search_space {
  int bin;      // The bin that holds the k-th best key.
  int before;   // The keys in earlier bins.
  int through;  // Those and the bin's own.
  int outside;  // Bin -1, which counts the keys of no other. That is cheaper than a branch.
};

__device__ __forceinline__ int bit_width(uint32_t x) { return 32 - __clz(static_cast<int>(x)); }
__device__ __forceinline__ int bit_width(uint64_t x) {
  return 64 - __clzll(static_cast<long long>(x));
}

/// Calls `body(i)` for each i below `chunks` x `Chunk`, which is at most `N`, with i a constant.
template <int N, int Chunk, class Body>
__device__ __forceinline__ void each_held(int chunks, Body body) {
#pragma unroll
  for (int first = 0; first < N; first += Chunk) {
    if (first > 0 && first >= chunks * Chunk) break;
#pragma unroll
    for (int i = first; i < first + Chunk; ++i) body(i);
  }
}

/// Returns a threshold that at least `k` keys reach and at most `room` exceed. `floor` is a key
/// that at least `k` reach, and not the greatest of its type. A thread holds `chunks` x `Chunk`
/// keys.
///
/// Each round counts the keys that are still undecided in bins of equal width, and keeps one bin.
/// The bins span only the range of those keys, so shared leading bits and ties cost no round.
template <int Chunk, class Key, int N>
__device__ __forceinline__ Key threshold_of(crew<Key>& block, const Key (&keys)[N], int chunks,
                                            Key floor, int k, int room) {
  using four = wl::vec<int, bins_per_thread>;
  auto& space = wl::dynamic_shared<search_space>();
  int* const bins = reinterpret_cast<int*>(&space + 1);
  const int rank = block.rank();
  const int bin_bits = detail::bit_width(bins_per_thread * blockDim.x) - 1;
  four& own_bins = reinterpret_cast<four*>(bins)[rank];
  Key low = floor + 1;
  Key high = ~Key{0};
  for (bool first = true;; first = false) {
    // Outside the range a difference wraps, and exceeds every one inside.
    Key below_high = ~Key{0};
    Key above_low = ~Key{0};
    detail::each_held<N, Chunk>(chunks, [&](int i) {
      below_high = wl::minimum{}(below_high, high - keys[i]);
      above_low = wl::minimum{}(above_low, keys[i] - low);
    });
    own_bins = {};
    block.minima(below_high, above_low);  // No bin is counted in before it is cleared.
    if (below_high > high - low) return floor;
    high -= below_high;
    low += above_low;
    if (low == high && !first) return low;

    const Key range = high - low;
    const int shift = (::max)(detail::bit_width(range) - bin_bits, 0);
    detail::each_held<N, Chunk>(chunks, [&](int i) {
      const Key distance = high - keys[i];
      atomicAdd(bins + (distance <= range ? static_cast<int>(distance >> shift) : -1), 1);
    });
    __syncthreads();  // No bin is read before it is complete.

    const four counts = own_bins;
    const int sum = counts[0] + counts[1] + counts[2] + counts[3];
    const auto scanned = block.scan(sum);
    if (scanned.total < k) return floor;
    if (int before = scanned.value; before < k && before + sum >= k) {
#pragma unroll
      for (int i = 0; i < bins_per_thread; ++i) {
        if (before < k) space = {(rank * bins_per_thread) + i, before, before + counts[i], 0};
        before += counts[i];
      }
    }
    __syncthreads();  // All must see which bin it is.
    const search_space found = space;
    high -= static_cast<Key>(found.bin) << shift;
    low = high - wl::minimum{}(high - low, (Key{1} << shift) - 1);
    if (found.through <= room || shift == 0) return low;
    k -= found.before;
    room -= found.before;
  }
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
