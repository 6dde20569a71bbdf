// The arguments of the row kernels, and what a thread holds of a row.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {

/// The matrices `in` and `out`, each of `rows` x `columns`. They may be the same one, but must not
/// overlap otherwise. `in_pitch` and `out_pitch` count the elements from one row to the next.
template <class T>
struct matrices {
  const T* in;
  int64_t in_pitch;
  T* out;
  int64_t out_pitch;
  int64_t rows;
  int64_t columns;
};

namespace detail {

inline constexpr int vectors = 4;  // What a thread holds at a time.

template <class T>
using part = wl::row_part<T, vectors>;

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
