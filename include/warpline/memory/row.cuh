// Rows of any length and alignment, between memory and a group's registers.
//
// Two threads with two vectors each hold a row of 13 floats, whose skew is 1:
//
//     column | . 0 1 2 | 3 4 5 6 | 7 8 9 10 | 11 12 . . |
//     thread |    0    |    1    |    0     |     1     |    shares {-1, 8, 13} and {3, 8, 13}
#pragma once

#include <cuda/std/tuple>

#include <warpline/memory/cache.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN

/// How many elements precede `row` in its 16-byte vector. A group of n threads with V vectors each
/// holds a row if `row_skew(row) + length <= n * V * vec<T>::size`.
template <class T>
WARPLINE_HOST_DEVICE int row_skew(const T* row) {
  return static_cast<int>(reinterpret_cast<::cuda::std::uintptr_t>(row) % 16 / sizeof(T));
}

/// The columns of a row that one thread holds: `run` consecutive ones from `first`, and as many
/// again every `stride`. It counts columns, so it serves rows of any element type.
struct row_share {
  int first;    ///< Negative if the first vector starts before the row.
  int stride;   ///< A multiple of `run`.
  int length;   ///< Columns below 0, and from here on, are outside the row.
  int run = 0;  ///< 1, 2, 4, 8 or 16. A load replaces 0 by its own vector's size.

  /// For `auto [first, stride, length] = share`.
  template <size_t Field>
  WARPLINE_HOST_DEVICE constexpr int& get() & {
    return Field == 0 ? first : (Field == 1 ? stride : length);
  }
  template <size_t Field>
  WARPLINE_HOST_DEVICE constexpr const int& get() const& {
    return Field == 0 ? first : (Field == 1 ? stride : length);
  }
  template <size_t Field>
  WARPLINE_HOST_DEVICE constexpr int&& get() && {
    return static_cast<int&&>(get<Field>());
  }
};

namespace detail {

struct row_access {
  /// Puts `bits`, a vector or an aligned fraction of one, at element `i` of the row part.
  template <class Part, class Bits>
  WARPLINE_DEVICE static void set_unit(Part& part, int i, Bits bits) {
    part.set_bits(i, bits);
  }

  template <class Bits, class Part>
  WARPLINE_DEVICE static Bits get_unit(const Part& part, int i) {
    return part.template bits<Bits>(i);
  }
};

/// Calls `move` with the elements in a unit: as many as are consecutive both in the row and in one
/// of the thread's vectors. After inlining `run` is a constant, and one call is left.
template <int Elements, class Move>
WARPLINE_DEVICE void with_unit_size(int run, Move move) {
  if constexpr (Elements > 1) {
    if (run != 0 && run < Elements) return detail::with_unit_size<Elements / 2>(run, move);
  }
  move(::cuda::std::integral_constant<int, Elements>{});
}

}  // namespace detail

/// One thread's `Vectors` 16-byte vectors of a row. Narrow elements stay packed in their registers.
template <class T, int Vectors>
class row_part {
  static_assert(detail::is_plain_data<T> && 16 % sizeof(T) == 0,
                "warpline: a row's element is trivially copyable and has 1, 2, 4, 8 or 16 bytes");

 public:
  static constexpr int per_vector = vec<T>::size;    ///< Elements in a vector.
  static constexpr int size = Vectors * per_vector;  ///< Elements in the thread.

  row_share share;  ///< The columns that they are in.

  /// Element i. Index with constants, as an unrolled loop does, or they spill to local memory.
  WARPLINE_DEVICE T operator[](int i) const { return bits<T>(i); }

  /// Element i as a float, by the cheapest conversion.
  WARPLINE_DEVICE float as_float(int i) const {
    if constexpr (::cuda::std::is_same_v<T, __nv_bfloat16>) {
      return __uint_as_float(i % 2 == 0 ? word(i) << 16 : word(i) & 0xffff0000U);
    } else {
      return warpline::convert<float>((*this)[i]);
    }
  }

  /// Sets element i.
  WARPLINE_DEVICE void set(int i, T value) { set_bits(i, value); }

  /// Sets every element i to `value(i)`, which may read the old element i. Half and bfloat16 are
  /// rounded from float two at a time.
  template <class Value>
  WARPLINE_DEVICE void assign(Value value) {
#pragma unroll
    for (int i = 0; i < size; i += detail::is_half<T> ? 2 : 1) {
      if constexpr (::cuda::std::is_same_v<T, __half>) {
        word(i) = detail::from_bits<unsigned>(__floats2half2_rn(
            warpline::convert<float>(value(i)), warpline::convert<float>(value(i + 1))));
      } else if constexpr (::cuda::std::is_same_v<T, __nv_bfloat16>) {
        word(i) = detail::from_bits<unsigned>(__floats2bfloat162_rn(
            warpline::convert<float>(value(i)), warpline::convert<float>(value(i + 1))));
      } else {
        set(i, warpline::convert<T>(value(i)));
      }
    }
  }

  /// The column of element i.
  WARPLINE_DEVICE int column(int i) const {
    const int run = share.run == 0 ? per_vector : share.run;
    return share.first + (i / run * share.stride) + (i & (run - 1));
  }
  /// Whether element i is within the row.
  WARPLINE_DEVICE bool holds(int i) const {
    return static_cast<unsigned>(column(i)) < static_cast<unsigned>(share.length);
  }

  /// Whether all of vector v is within the row.
  WARPLINE_DEVICE bool holds_vector(int v) const {
    return column(v * per_vector) >= 0 && column((v * per_vector) + per_vector - 1) < share.length;
  }
  /// Whether all the thread's elements are within the row.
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

  /// The `Bits` that start at element i.
  template <class Bits>
  WARPLINE_DEVICE Bits bits(int i) const {
    if constexpr (sizeof(Bits) <= 4) {
      return detail::from_bits<Bits>(word(i) >> shift(i));
    } else {
      return detail::from_bits<vec<Bits>>(
          vectors_[i / per_vector])[i % per_vector * int{sizeof(T)} / int{sizeof(Bits)}];
    }
  }

  template <class Bits>
  WARPLINE_DEVICE void set_bits(int i, Bits value) {
    const detail::words<Bits> given(value);
    if constexpr (sizeof(Bits) < 4) {
      constexpr unsigned mask = (1U << (8 * sizeof(Bits))) - 1;
      word(i) = (word(i) & ~(mask << shift(i))) | (given.at[0] << shift(i));
    } else {
#pragma unroll
      for (int k = 0; k < given.count; ++k) word(i, k) = given.at[k];
    }
  }

  vec<unsigned> vectors_[Vectors];
};

/// Loads the columns of `share` from `row`, in whole units if `row + share.first` is aligned to
/// them. Elements outside the row are `fill`, and their memory is not touched. Pass another part's
/// `share`, of any element type, to load the weights that go with it: element i of both is then in
/// the same column. Without a hint, `row` may be shared memory.
template <int Vectors, class T>
WARPLINE_DEVICE row_part<T, Vectors> load_row(row_share share, const T* row, detail::same<T> fill,
                                              const cache_hint& hint = {}) {
  row_part<T, Vectors> part{};
  if (share.run == 0) share.run = vec<T>::size;
  part.share = share;
  detail::with_unit_size<vec<T>::size>(share.run, [&](auto elements) {
    constexpr int n = decltype(elements)::value;
    constexpr int size = row_part<T, Vectors>::size;
    using unit_type = detail::unit<n * sizeof(T)>;
    const T* const start = row + share.first;
    const bool aligned = detail::is_aligned(start, sizeof(unit_type));
    const auto whole = [&](int i) {
      return aligned && part.column(i) >= 0 && part.column(i) + n <= share.length;
    };
    const auto load_unit = [&](int i) {
      const auto* at = reinterpret_cast<const unit_type*>(start + (part.column(i) - share.first));
      detail::row_access::set_unit(part, i, warpline::load(at, hint));
    };
    if (aligned && part.holds_all()) {
#pragma unroll
      for (int i = 0; i < size; i += n) load_unit(i);
      return;
    }
#pragma unroll
    for (int i = 0; i < size; ++i) part.set(i, fill);
    // All whole units are on their way before a partial one makes the thread wait.
#pragma unroll
    for (int i = 0; i < size; i += n) {
      if (whole(i)) load_unit(i);
    }
#pragma unroll
    for (int first = 0; first < size; first += n) {
      if (whole(first) || part.column(first) >= share.length) continue;
#pragma unroll
      for (int i = first; i < first + n; ++i)
        part.set(i, part.holds(i) ? row[part.column(i)] : fill);
    }
  });
  return part;
}

namespace detail {

// Not an `enable_if`, whose condition would make a checked build name this file as the caller.
template <class Group, class Result>
struct if_group {
  using type = Result;
};
template <class Result>
struct if_group<row_share, Result> {};

}  // namespace detail

/// Each member of `group` loads its part of `row`. The vectors follow the row's alignment, so the
/// first and last may be partly filled. Nothing is synchronised.
template <int Vectors, class Group, class T>
WARPLINE_DEVICE typename detail::if_group<Group, row_part<T, Vectors>>::type load_row(
    const Group& group, const T* row, int length, detail::same<T> fill, const cache_hint& hint = {},
    WARPLINE_SITE) {
  const row_share share{
      (static_cast<int>(group.thread_rank()) * vec<T>::size) - warpline::row_skew(row),
      static_cast<int>(group.num_threads()) * vec<T>::size, length};
  detail::expect(length >= 0 && warpline::row_skew(row) + length <= Vectors * share.stride, site,
                 "a row of {} elements at skew {} does not fit the {} that the group holds", length,
                 warpline::row_skew(row), Vectors * share.stride);
  return warpline::load_row<Vectors>(share, row, fill, hint);
}

/// Stores the calling thread's part in `row`, and touches nothing outside the row. It moves whole
/// vectors if `row` has the skew of the row that was loaded.
template <class T, int Vectors>
WARPLINE_DEVICE void store_row(T* row, const row_part<T, Vectors>& part,
                               const cache_hint& hint = {}) {
  detail::with_unit_size<vec<T>::size>(part.share.run, [&](auto elements) {
    constexpr int n = decltype(elements)::value;
    constexpr int size = row_part<T, Vectors>::size;
    using unit_type = detail::unit<n * sizeof(T)>;
    T* const start = row + part.share.first;
    const bool aligned = detail::is_aligned(start, sizeof(unit_type));
    const auto store_unit = [&](int i) {
      warpline::store(reinterpret_cast<unit_type*>(start + (part.column(i) - part.share.first)),
                      detail::row_access::get_unit<unit_type>(part, i), hint);
    };
    if (aligned && part.holds_all()) {
#pragma unroll
      for (int i = 0; i < size; i += n) store_unit(i);
      return;
    }
#pragma unroll
    for (int first = 0; first < size; first += n) {
      if (aligned && part.column(first) >= 0 && part.column(first) + n <= part.share.length) {
        store_unit(first);
      } else if (part.column(first) < part.share.length) {
#pragma unroll
        for (int i = first; i < first + n; ++i) {
          if (part.holds(i)) row[part.column(i)] = part[i];
        }
      }
    }
  });
}

WARPLINE_END

namespace std {
template <>
struct tuple_size<::warpline::row_share> : ::cuda::std::integral_constant<::cuda::std::size_t, 3> {
};
template <::cuda::std::size_t Field>
struct tuple_element<Field, ::warpline::row_share> {
  using type = int;
};
#ifdef __CUDACC_RTC__
template <>
struct tuple_size<const ::warpline::row_share> : tuple_size<::warpline::row_share> {};
template <::cuda::std::size_t Field>
struct tuple_element<Field, const ::warpline::row_share> {
  using type = const int;
};
#endif
}  // namespace std
