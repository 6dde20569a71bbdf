// Which columns of a row a thread holds.
//
// Two threads with two vectors each hold a row of 13 floats, whose skew is 1:
//
//     column | . 0 1 2 | 3 4 5 6 | 7 8 9 10 | 11 12 . . |
//     thread |    0    |    1    |    0     |     1     |    shares {-1, 8, 13} and {3, 8, 13}
#pragma once

#include <cuda/std/tuple>

#include <warpline/core/config.cuh>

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
  int run = 0;  ///< 1, 2, 4, 8 or 16. A load replaces 0 by the vector size of the part it returns.
  bool whole = false;  ///< Makes the promise of `whole_vectors`, and that `first` is not negative.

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

/// A row's length, with the promise that the row starts and ends on a 16-byte boundary. Loads and
/// stores then have no code for partial vectors. The share carries the promise to every row that it
/// is used with: each must be aligned to `run` of its own elements, or to 16 bytes if that is less.
/// A checked build reports a broken promise.
struct whole_vectors {
  int length;  ///< In elements.
};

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
