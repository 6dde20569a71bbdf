// One step down a tree: a block reads the candidates of a level, and lists the best of them.
#pragma once

#include <warpline/kernels/top_k/threshold.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

/// A thread holds up to `max_chunks` chunks of neighbouring entries. No run is shorter than a
/// chunk.
template <class T>
inline constexpr int chunk_size = sizeof(T) == 8 ? 4 : 8;
inline constexpr int max_chunks = 4;

/// With this many chunks for each of the k, their maxima alone give a good threshold.
inline constexpr int chunks_per_k = 3;

/// The entries of one row's level that lie under the `parents`, numbered in rising order. The top
/// level is one long run under parent 0.
template <class Bits>
struct candidates {
  const Bits* data;
  int length;
  const int* parents;
  int run_bits;
  int count;  // Padding included.

  /// The place in the level of candidate `i`. That of padding lies outside.
  __device__ __forceinline__ int place(int i) const {
    return (parents[i >> run_bits] << run_bits) + (i & ((1 << run_bits) - 1)) - wl::row_skew(data);
  }

  /// The place of the chunk that starts with candidate `i`, if there is one.
  __device__ __forceinline__ int start(int i) const { return i < count ? place(i) : length; }

  /// That chunk, padded with `fill`.
  __device__ __forceinline__ auto load(int i, Bits fill) const {
    return detail::load_padded<chunk_size<Bits>>(data, start(i), length, fill, true);
  }

  /// A bit for each entry of that chunk that is padding.
  __device__ __forceinline__ unsigned padding(int i) const {
    constexpr int size = chunk_size<Bits>;
    const int first = start(i);
    const int end = (::max)((::min)(length - first, size), 0);
    return ((1U << size) - 1) ^ ((1U << end) - (1U << (::max)(-first, 0)));
  }
};

/// Lists the places of the best `k` to `room` candidates in `chosen`, in rising order, and returns
/// their number. At least k reach `threshold`, which is raised if it lets too many through.
template <class Order>
__device__ __forceinline__ int choose(crew<typename Order::key>& block,
                                      const candidates<typename Order::bits>& from, bool is_row,
                                      bool is_top, int k, int room, typename Order::key& threshold,
                                      int* chosen) {
  using T = typename Order::element;
  using bits = typename Order::bits;
  using key = typename Order::key;
  constexpr int chunk = chunk_size<T>;
  constexpr int held = max_chunks * chunk;
  int chunks = 1;
#pragma unroll
  for (int u = 1; u < max_chunks; ++u) chunks += from.count > u * chunk * block.threads() ? 1 : 0;
  const int first = block.rank() * chunks * chunk;
  const key worst = Order::key_for(Order::worst());
  const bits fill = is_row ? detail::same_bits<bits>(Order::worst()) : static_cast<bits>(worst);

  decltype(from.load(0, fill)) loaded[max_chunks] = {};
  detail::each_held<max_chunks, 1>(
      chunks, [&](int u) { loaded[u] = from.load(first + (u * chunk), fill); });
  key keys[held];
#pragma unroll
  for (int i = 0; i < held; ++i)
    keys[i] = detail::same_bits<wl::vec<bits, chunk>>(loaded[i / chunk])[i % chunk];
  if (is_row) {
    detail::each_held<held, chunk>(chunks, [&](int i) {
      keys[i] = Order::key_for(detail::same_bits<T>(static_cast<bits>(keys[i])));
    });
  }

  // The top has no threshold yet. One that k chunks reach is cheap, and mostly good enough.
  bool is_loose = is_top && from.count > room;
  if (is_loose && from.count >= chunks_per_k * chunk * k) {
    key best[max_chunks] = {};
    detail::each_held<held, chunk>(
        chunks, [&](int i) { best[i / chunk] = wl::maximum{}(best[i / chunk], keys[i]); });
    threshold = detail::threshold_of<1>(block, best, chunks, threshold, k, k + ((room - k) / 2));
    is_loose = false;
  }

  const auto reaching = [&](key bar) {  // Bit i stands for `keys[i]`.
    unsigned mask = 0;
    detail::each_held<held, chunk>(chunks, [&](int i) { mask |= keys[i] >= bar ? 1U << i : 0; });
    return mask;
  };
  unsigned taken = 0;
  wl::scan_result<int> before{};
  for (;; is_loose = true) {
    if (is_loose) threshold = detail::threshold_of<chunk>(block, keys, chunks, threshold, k, room);
    taken = reaching(threshold);
    if (threshold == worst) {
#pragma unroll 1
      for (int i = 0; i < chunks * chunk; i += chunk) taken &= ~(from.padding(first + i) << i);
    }
    before = block.scan(__popc(taken));
    if (before.total <= room) break;

    const unsigned above = threshold + 1 == 0 ? 0 : reaching(threshold + 1);
    const auto better = block.scan(__popc(above));
    if (better.total > room) continue;
    // Of the keys that equal the threshold, only the first are needed.
    const int wanted = (::max)(k - better.total, 0);
    const int earlier = (::min)(before.value - better.value, wanted);
    if (unsigned surplus = taken & ~above; earlier + __popc(surplus) > wanted) {
#pragma unroll 1
      for (int i = earlier; i < wanted; ++i) surplus &= surplus - 1;
      taken &= ~surplus;
    }
    before = {better.value + earlier, better.total + wanted};
    break;
  }
#pragma unroll 1
  for (int* to = chosen + before.value; taken != 0; taken &= taken - 1)
    *to++ = from.place(first + __ffs(static_cast<int>(taken)) - 1);
  __syncthreads();  // All must see the list, and none may still read the parents or the bins.
  return before.total;
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
