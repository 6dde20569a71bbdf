// Rows of any length and alignment, between global memory and a group's registers.
#pragma once

#include <warpline/memory/cache.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN

/// One thread's `Vectors` 16-byte vectors of a row that its group holds. The vectors follow the
/// alignment of the address loaded from, so the first and last may be partly filled.
template <class T, int Vectors>
struct row_part {
  static constexpr int size = Vectors * vec<T>::size;

  vec<T> vectors[Vectors];
  int first;   // The column of element 0, which may be negative.
  int stride;  // Columns from one vector to the next.
  int length;  // Of the row.

  WARPLINE_DEVICE T& operator[](int i) { return vectors[i / vec<T>::size][i % vec<T>::size]; }
  WARPLINE_DEVICE const T& operator[](int i) const {
    return vectors[i / vec<T>::size][i % vec<T>::size];
  }

  /// Where element i lies in the row, and whether it is within it.
  WARPLINE_DEVICE int column(int i) const {
    return first + (i / vec<T>::size * stride) + (i % vec<T>::size);
  }
  WARPLINE_DEVICE bool holds(int i) const {
    return static_cast<unsigned>(column(i)) < static_cast<unsigned>(length);
  }

  /// Whether all of vector v is.
  WARPLINE_DEVICE bool holds_vector(int v) const {
    const int start = first + (v * stride);
    return start >= 0 && start + vec<T>::size <= length;
  }
};

/// How many elements precede `row` in its 16-byte vector. A group of n threads with V vectors each
/// holds a row if `row_skew(row) + length <= n * V * vec<T>::size`.
template <class T>
WARPLINE_HOST_DEVICE int row_skew(const T* row) {
  return static_cast<int>(reinterpret_cast<cuda::std::uintptr_t>(row) % 16 / sizeof(T));
}

/// Loads the same columns as `like` holds from another row of the same length, such as weights.
/// Elements outside the row are `fill`, and their memory is not touched.
template <class T, int Vectors>
WARPLINE_DEVICE row_part<T, Vectors> load_row(const row_part<T, Vectors>& like, const T* row,
                                              detail::same<T> fill, cache_hint hint = {}) {
  constexpr int n = vec<T>::size;
  row_part<T, Vectors> part;
  part.first = like.first;
  part.stride = like.stride;
  part.length = like.length;
  const T* const start = row + part.first;
  const bool aligned = detail::is_aligned(start, 16);
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    const T* at = start + (v * part.stride);
    if (aligned && part.holds_vector(v)) {
      part.vectors[v] = load(reinterpret_cast<const vec<T>*>(at), hint);
    } else {
#pragma unroll
      for (int i = 0; i < n; ++i) part.vectors[v][i] = part.holds((v * n) + i) ? at[i] : fill;
    }
  }
  return part;
}

/// Each member of `group` loads its part of `row`. Nothing is synchronised.
template <int Vectors, class Group, class T, class = decltype(&Group::num_threads)>
WARPLINE_DEVICE row_part<T, Vectors> load_row(const Group& group, const T* row, int length,
                                              detail::same<T> fill, const cache_hint& hint = {},
                                              WARPLINE_SITE) {
  row_part<T, Vectors> shape;
  shape.first = (static_cast<int>(group.thread_rank()) * vec<T>::size) - row_skew(row);
  shape.stride = static_cast<int>(group.num_threads()) * vec<T>::size;
  shape.length = length;
  detail::expect(length >= 0 && row_skew(row) + length <= Vectors * shape.stride, site,
                 "a row of {} elements at skew {} does not fit the {} that the group holds", length,
                 row_skew(row), Vectors * shape.stride);
  return load_row(shape, row, fill, hint);
}

/// Stores the calling thread's part in `row`, and touches nothing outside the row. It moves whole
/// vectors if `row` has the skew of the row that was loaded.
template <class T, int Vectors>
WARPLINE_DEVICE void store_row(T* row, const row_part<T, Vectors>& part, cache_hint hint = {}) {
  constexpr int n = vec<T>::size;
  T* const start = row + part.first;
  const bool aligned = detail::is_aligned(start, 16);
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    T* at = start + (v * part.stride);
    if (aligned && part.holds_vector(v)) {
      store(reinterpret_cast<vec<T>*>(at), part.vectors[v], hint);
    } else {
#pragma unroll
      for (int i = 0; i < n; ++i) {
        if (part.holds((v * n) + i)) at[i] = part.vectors[v][i];
      }
    }
  }
}

WARPLINE_END
