// Elements that move 16 bytes at a time.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// `N` elements, by default 16 bytes of them, aligned so that one instruction moves them.
template <class T, int N = 16 / sizeof(T)>
struct alignas(detail::smaller(sizeof(T) * N, size_t{16})) vec {
  static_assert(N > 0 && ((sizeof(T) * N) & ((sizeof(T) * N) - 1)) == 0,
                "warpline: a vec's size in bytes is a power of two");
  static constexpr int size = N;  ///< The number of elements.
  T elements[N];                  ///< Public, so that `{{1, 2, 3, 4}}` makes a `vec`.

  /// Element `i`.
  WARPLINE_HOST_DEVICE T& operator[](int i) { return elements[i]; }
  WARPLINE_HOST_DEVICE const T& operator[](int i) const { return elements[i]; }
  WARPLINE_HOST_DEVICE T* begin() { return elements; }
  WARPLINE_HOST_DEVICE T* end() { return elements + N; }
  WARPLINE_HOST_DEVICE const T* begin() const { return elements; }
  WARPLINE_HOST_DEVICE const T* end() const { return elements + N; }
};

WARPLINE_END
