// Sorts a row's finalists in shared memory. The cost follows their number, which is known only on
// the device, and is linear in it unless their keys crowd together.
#pragma once

#include <warpline/kernels/top_k/crew.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int max_counted = 64;  // The most keys among which a thread counts the better.
inline constexpr int first_run = 8;     // Also how many keys a thread merges at a time.

/// Keys, each with the number that it had before the sort.
template <class Key>
struct numbered {
  Key* keys;
  uint16_t* numbers;

  __device__ __forceinline__ void set(int place, Key key, int number) const {
    keys[place] = key;
    numbers[place] = static_cast<uint16_t>(number);
  }
};

/// How many vectors of four bins a sort has, and how many of them a thread sums.
struct bin_counts {
  int vectors;
  int vectors_each;
};

/// Calls `body(i)` for each i below `count`, spread over the block, and then synchronises it so
/// that the next step neither reads too early nor overwrites what this one reads.
template <class Body>
__device__ __forceinline__ void step_over(int count, Body body) {
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) body(i);
  __syncthreads();
}

/// Sorts by a histogram over the keys' range, and then within each bin by counting. The result is
/// in `first.numbers`. It returns false, with `first.keys` intact, if a bin is too full.
template <class Key>
__device__ __forceinline__ bool sort_by_bins(crew<Key>& block, numbered<Key> first,
                                             numbered<Key> second, int count, Key low, Key high,
                                             int* bins, bin_counts sizes) {
  const int before = block.rank() * sizes.vectors_each;
  const int own_vectors = (::min)(sizes.vectors_each, sizes.vectors - before);
  wl::vec<int>* const own = reinterpret_cast<wl::vec<int>*>(bins) + before;
#pragma unroll 1
  for (int v = 0; v < own_vectors; ++v) own[v] = {};
  high = ~high;             // The least complement is that of the greatest key.
  block.minima(low, high);  // No bin is counted in before it is cleared.
  high = ~high;
  // A key's number adds a fraction, which spreads equal keys. Rounding never reverses an order.
  const float fraction = __fdividef(1, static_cast<float>(count));
  const float scale =
      __fdividef(static_cast<float>((4 * sizes.vectors) - 1), static_cast<float>(high - low) + 1);
  const auto bin_of = [&](Key key, int number) {
    const float distance =
        __fmaf_rz(static_cast<float>(number), fraction, static_cast<float>(high - key));
    return bins + static_cast<int>(distance * scale);
  };
  detail::step_over(count, [&](int i) { atomicAdd(bin_of(first.keys[i], i), 1); });

  int sum = 0;
  int fullest = 0;
#pragma unroll 1
  for (int v = 0; v < own_vectors; ++v) {
    const wl::vec<int> counts = own[v];
    for (const int n : counts) {
      sum += n;
      fullest = (::max)(fullest, n);
    }
  }
  int start = block.scan(sum).value;
#pragma unroll 1
  for (int v = 0; v < own_vectors; ++v) {
    wl::vec<int> counts = own[v];
    for (int& n : counts) n = ::cuda::std::exchange(start, start + n);
    own[v] = counts;
  }
  // As a barrier, it lets all see where each bin starts.
  if (__syncthreads_or(fullest > max_counted ? 1 : 0) != 0) return false;

  detail::step_over(count, [&](int i) {  // This moves each bin's start to its end.
    second.set(atomicAdd(bin_of(first.keys[i], i), 1), first.keys[i], i);
  });
  detail::step_over(count, [&](int i) {
    const Key key = second.keys[i];
    const uint16_t number = second.numbers[i];
    const int* const bin = bin_of(key, number);
    const int end = *bin;
    int place = bin == bins ? 0 : bin[-1];
#pragma unroll 1
    for (int j = place; j < end; ++j) {
      const Key other = second.keys[j];
      const uint16_t other_number = second.numbers[j];
      if (other > key || (other == key && other_number < number)) ++place;
    }
    first.numbers[place] = number;
  });
  return true;
}

/// Sorts runs of `run` keys from `keys` into `to`. Keys of 0 pad the last run to a multiple of 4.
template <class Key>
__device__ __forceinline__ void sort_runs(numbered<Key> to, const Key* keys, int count, int run) {
  detail::step_over(count, [&](int i) {
    const Key key = keys[i];
    const int end = (::min)((i & -run) + run, count);
    int place = i & -run;
#pragma unroll 1
    for (int j = place; j < end; j += 4) {
      const auto others = *reinterpret_cast<const wl::vec<Key, 4>*>(keys + j);
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        if (others[n] > key || (others[n] == key && j + n < i)) ++place;
      }
    }
    to.set(place, key, i);
  });
}

/// Merges neighbouring runs of `run` keys. A thread searches for where its share of the output
/// starts in both. It reads one key past the end.
template <class Key>
__device__ __forceinline__ void merge_runs(numbered<Key> to, numbered<Key> from, int count,
                                           int run) {
  detail::step_over(wl::ceil_div(count, first_run), [&](int share) {
    const int first = share * first_run;
    const int start = first & (-2 * run);
    const int middle = (::min)(start + run, count);
    const int end = (::min)(middle + run, count);
    int left = (::max)(start, first - (end - middle));
#pragma unroll 1
    for (int last = (::min)(first, middle); left < last;) {
      const int probe = (left + last) / 2;
      if (from.keys[probe] >= from.keys[middle + first - probe - 1]) {
        left = probe + 1;
      } else {
        last = probe;
      }
    }
    int right = middle + first - left;
#pragma unroll 1
    for (int i = first; i < (::min)(first + first_run, count); ++i) {
      const Key a = from.keys[left];
      const Key b = from.keys[right];
      const bool takes_left = right == end || (left < middle && a >= b);
      to.set(i, takes_left ? a : b, from.numbers[takes_left ? left++ : right++]);
    }
  });
}

/// Sorts `key_at(0)` to `key_at(count - 1)`, greatest first and stably, and returns their numbers.
/// Both lists have room up to the next multiple of 4 above `count`.
template <class Key, class KeyAt>
__device__ __forceinline__ const uint16_t* sorted_numbers(crew<Key>& block, int count, KeyAt key_at,
                                                          numbered<Key> first, numbered<Key> second,
                                                          int* bins, bin_counts sizes) {
  Key low = ~Key{0};
  Key high = 0;
#pragma unroll 2
  for (int i = block.rank(); i < count; i += block.threads()) {
    const Key key = key_at(i);
    first.keys[i] = key;
    low = wl::minimum{}(low, key);
    high = wl::maximum{}(high, key);
  }
  if (block.rank() < 4 - (count % 4)) first.keys[count + block.rank()] = 0;
  int run = max_counted;
  if (count <= max_counted) {
    __syncthreads();  // All must see every key.
  } else {
    if (detail::sort_by_bins(block, first, second, count, low, high, bins, sizes))
      return first.numbers;
    run = first_run;
  }
  detail::sort_runs(second, first.keys, count, run);
#pragma unroll 1
  for (; run < count; run *= 2) {
    detail::merge_runs(first, second, count, run);
    const numbered<Key> merged = first;
    first = second;
    second = merged;
  }
  return second.numbers;
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
