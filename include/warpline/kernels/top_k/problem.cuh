// What the kernels of top-k are given.
//
// A long row gets a tree. Level 0 is the row, and each entry of a higher level is the best key of a
// run of entries below. Runs start at 16-byte boundaries, so the first may start before the row.
//
//     level 2   |           9           |           8           |
//     level 1   |     4     |     9     |     8     |     3     |
//     level 0   | .  1 4  2 | 9 0  7  5 | 6 8  8  1 | 3  2 .  . |
//
// The k best elements lie under the k best entries of every level, if at each level the earlier
// entry wins a tie. So a search from the top reads only k runs or so of each level.
#pragma once

#include <warpline/kernels/top_k/keys.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int max_levels = 9;
inline constexpr int max_run_bits = 8;

template <class T>
struct problem {
  const T* in;
  unsigned rows;
  int columns;
  int64_t pitch;
  int k;
  T* values;
  void* indices;
  bool wide_indices;

  /// Stores the element at `column` as number `place` of a row's result.
  __device__ __forceinline__ void write(unsigned row, int place, int column) const {
    const int64_t at = (int64_t{row} * k) + place;
    values[at] = in[(row * pitch) + column];
    if (wide_indices) {
      static_cast<int64_t*>(indices)[at] = column;
    } else {
      static_cast<int*>(indices)[at] = column;
    }
  }
};

/// One level of the trees of all rows.
template <class Bits>
struct level {
  Bits* data;
  int64_t pitch;
  int length;
  int run_bits;  // An entry stands for 2^run_bits entries of the level below.
};

template <class Bits>
struct tree {
  level<Bits> levels[max_levels + 1];
  int top;
};

/// `N` entries from `first` on, with `fill` for those outside 0 to `length`. They stay in whole
/// words, so that nothing waits for the load until an entry is used.
template <int N, class Bits>
__device__ __forceinline__ auto load_padded(const Bits* data, int first, int length, Bits fill,
                                            bool is_aligned) {
  using words = wl::vec<key_of<Bits>, N * sizeof(Bits) / sizeof(key_of<Bits>)>;
  const Bits* const from = data + first;
  if (is_aligned && first >= 0 && first + N <= length) return *reinterpret_cast<const words*>(from);
  wl::vec<Bits, N> entries;
#pragma unroll
  for (int i = 0; i < N; ++i)
    entries[i] = static_cast<unsigned>(first + i) < static_cast<unsigned>(length) ? from[i] : fill;
  return detail::same_bits<words>(entries);
}

__host__ __device__ constexpr int log2_of(int x) { return x > 1 ? 1 + detail::log2_of(x / 2) : 0; }

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
