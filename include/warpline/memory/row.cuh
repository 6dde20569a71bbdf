// Rows of any length and alignment, between memory and a group's registers.
#pragma once

#include <warpline/memory/cache.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN

/// How many elements precede `row` in its 16-byte vector. A group of n threads with V vectors each
/// holds a row if `row_skew(row) + length <= n * V * vec<T>::size`.
template <class T>
WARPLINE_HOST_DEVICE int row_skew(const T* row) {
  return static_cast<int>(reinterpret_cast<cuda::std::uintptr_t>(row) % 16 / sizeof(T));
}

/// Which columns of a row one thread takes.
struct row_share {
  int first;   ///< The column at which its first vector starts, which may be negative.
  int stride;  ///< Columns from one vector to the next, a multiple of a vector's size.
  int length;  ///< Columns below 0, and from here on, are outside the row.
};

namespace detail {

struct row_access {
  template <class Part>
  WARPLINE_DEVICE static auto& vector(Part& part, int v) {
    return part.vectors_[v];
  }
};

}  // namespace detail

/// One thread's `Vectors` 16-byte vectors of a row. Narrow elements stay packed in their registers.
template <class T, int Vectors>
class row_part {
  static_assert(detail::is_plain_data<T> && 16 % sizeof(T) == 0,
                "warpline: a row's element is trivially copyable and has 1, 2, 4, 8 or 16 bytes");

 public:
  static constexpr int per_vector = vec<T>::size;
  static constexpr int size = Vectors * per_vector;

  row_share share;

  /// Element i. Index with constants, as an unrolled loop does, or the part leaves its registers.
  WARPLINE_DEVICE T operator[](int i) const {
    if constexpr (sizeof(T) <= 4) {
      return detail::from_bits<T>(word(i) >> shift(i));
    } else {
      return detail::from_bits<vec<T>>(vectors_[i / per_vector])[i % per_vector];
    }
  }

  /// Element i as a float, by the cheapest conversion.
  WARPLINE_DEVICE float as_float(int i) const {
    if constexpr (cuda::std::is_same_v<T, __nv_bfloat16>) {
      return __uint_as_float(i % 2 == 0 ? word(i) << 16 : word(i) & 0xffff0000U);
    } else {
      return convert<float>((*this)[i]);
    }
  }

  WARPLINE_DEVICE void set(int i, T value) {
    const detail::words<T> bits(value);
    if constexpr (sizeof(T) < 4) {
      constexpr unsigned mask = (1U << (8 * sizeof(T))) - 1;
      word(i) = (word(i) & ~(mask << shift(i))) | (bits.at[0] << shift(i));
    } else {
#pragma unroll
      for (int k = 0; k < bits.count; ++k) word(i, k) = bits.at[k];
    }
  }

  /// Sets every element i to `value(i)`, which may read the old element i. Half and bfloat16 are
  /// rounded from float two at a time.
  template <class Value>
  WARPLINE_DEVICE void assign(Value value) {
#pragma unroll
    for (int i = 0; i < size; i += detail::is_half<T> ? 2 : 1) {
      if constexpr (cuda::std::is_same_v<T, __half>) {
        word(i) = detail::from_bits<unsigned>(
            __floats2half2_rn(convert<float>(value(i)), convert<float>(value(i + 1))));
      } else if constexpr (cuda::std::is_same_v<T, __nv_bfloat16>) {
        word(i) = detail::from_bits<unsigned>(
            __floats2bfloat162_rn(convert<float>(value(i)), convert<float>(value(i + 1))));
      } else {
        set(i, convert<T>(value(i)));
      }
    }
  }

  /// Where element i lies in the row, and whether it is within it.
  WARPLINE_DEVICE int column(int i) const {
    return share.first + (i / per_vector * share.stride) + (i % per_vector);
  }
  WARPLINE_DEVICE bool holds(int i) const {
    return static_cast<unsigned>(column(i)) < static_cast<unsigned>(share.length);
  }

  /// Whether all of vector v is, and whether every vector is.
  WARPLINE_DEVICE bool holds_vector(int v) const {
    const int start = column(v * per_vector);
    return start >= 0 && start + per_vector <= share.length;
  }
  WARPLINE_DEVICE bool holds_all() const {
    return share.first >= 0 && column(size - 1) < share.length;
  }

 private:
  friend struct detail::row_access;

  WARPLINE_DEVICE unsigned& word(int i, int k = 0) {
    return vectors_[i / per_vector][(i % per_vector * int{sizeof(T)} / 4) + k];
  }
  WARPLINE_DEVICE unsigned word(int i) const {
    return vectors_[i / per_vector][i % per_vector * int{sizeof(T)} / 4];
  }
  WARPLINE_DEVICE static int shift(int i) { return i * int{sizeof(T)} % 4 * 8; }

  vec<unsigned> vectors_[Vectors];
};

/// Loads the columns of `share` from `row`, as whole vectors if `row + share.first` is 16-byte
/// aligned. Elements outside the row are `fill`, and their memory is not touched. Pass another
/// part's `share` to load the weights that go with it. Without a hint, `row` may be shared memory.
template <int Vectors, class T>
WARPLINE_DEVICE row_part<T, Vectors> load_row(row_share share, const T* row, detail::same<T> fill,
                                              const cache_hint& hint = {}) {
  constexpr int n = vec<T>::size;
  row_part<T, Vectors> part{};
  part.share = share;
  const T* const start = row + share.first;
  const bool aligned = detail::is_aligned(start, 16);
  const auto load_vector = [&](int v) {
    detail::row_access::vector(part, v) = detail::from_bits<vec<unsigned>>(
        load(reinterpret_cast<const uint4*>(start + (v * share.stride)), hint));
  };
  if (aligned && part.holds_all()) {
#pragma unroll
    for (int v = 0; v < Vectors; ++v) load_vector(v);
    return part;
  }
#pragma unroll
  for (int i = 0; i < part.size; ++i) part.set(i, fill);
  // All whole vectors are on their way before a partial one makes the thread wait.
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    if (aligned && part.holds_vector(v)) load_vector(v);
  }
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    if ((aligned && part.holds_vector(v)) || part.column(v * n) >= share.length) continue;
#pragma unroll
    for (int i = v * n; i < (v + 1) * n; ++i)
      part.set(i, part.holds(i) ? row[part.column(i)] : fill);
  }
  return part;
}

/// Each member of `group` loads its part of `row`. The vectors follow the row's alignment, so the
/// first and last may be partly filled. Nothing is synchronised.
template <int Vectors, class Group, class T, class = decltype(&Group::num_threads)>
WARPLINE_DEVICE row_part<T, Vectors> load_row(const Group& group, const T* row, int length,
                                              detail::same<T> fill, const cache_hint& hint = {},
                                              WARPLINE_SITE) {
  const row_share share{(static_cast<int>(group.thread_rank()) * vec<T>::size) - row_skew(row),
                        static_cast<int>(group.num_threads()) * vec<T>::size, length};
  detail::expect(length >= 0 && row_skew(row) + length <= Vectors * share.stride, site,
                 "a row of {} elements at skew {} does not fit the {} that the group holds", length,
                 row_skew(row), Vectors * share.stride);
  return load_row<Vectors>(share, row, fill, hint);
}

/// Stores the calling thread's part in `row`, and touches nothing outside the row. It moves whole
/// vectors if `row` has the skew of the row that was loaded.
template <class T, int Vectors>
WARPLINE_DEVICE void store_row(T* row, const row_part<T, Vectors>& part,
                               const cache_hint& hint = {}) {
  constexpr int n = vec<T>::size;
  T* const start = row + part.share.first;
  const bool aligned = detail::is_aligned(start, 16);
  const auto store_vector = [&](int v) {
    store(reinterpret_cast<uint4*>(start + (v * part.share.stride)),
          detail::from_bits<uint4>(detail::row_access::vector(part, v)), hint);
  };
  if (aligned && part.holds_all()) {
#pragma unroll
    for (int v = 0; v < Vectors; ++v) store_vector(v);
    return;
  }
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    if (aligned && part.holds_vector(v)) {
      store_vector(v);
    } else if (part.column(v * n) < part.share.length) {
#pragma unroll
      for (int i = v * n; i < (v + 1) * n; ++i) {
        if (part.holds(i)) row[part.column(i)] = part[i];
      }
    }
  }
}

WARPLINE_END
