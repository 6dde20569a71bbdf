// Transposes a matrix through shared memory, so that both the reads and the writes are contiguous.
#pragma once

#include <warpline/kernels/transpose/sheared.cuh>
#include <warpline/kernels/transpose/square.cuh>
#include <warpline/kernels/transpose/thin.cuh>

WARPLINE_BEGIN
namespace kernels::transpose {
namespace detail {

/// A thinner matrix leaves too much of a square tile empty.
inline constexpr int least_extent = 24;

/// Fewer narrow elements make too few sheared tiles to keep a GPU busy.
inline constexpr int64_t least_sheared = 1 << 19;

template <class T>
void launch(const problem<T>& p, cudaStream_t stream) {
  // A square tile of bytes is too small to keep memory busy.
  if constexpr (constexpr int width = wl::vec<T>::size; sizeof(T) > 1) {
    const int64_t offsets = wl::row_skew(p.in) | wl::row_skew(p.out) | p.in_pitch | p.out_pitch;
    const bool aligned = (offsets | p.rows | p.columns) % width == 0;
    if (aligned && p.rows >= least_extent && p.columns >= least_extent)
      return detail::transpose_square<width>(p, stream);
  }
  if (p.columns <= most_columns || p.rows <= most_rows) return detail::transpose_thin(p, stream);
  if constexpr (sizeof(T) <= 2) {
    if (p.rows * p.columns < least_sheared) return detail::transpose_square<1>(p, stream);
  }
  detail::transpose_sheared(p, stream);
}

}  // namespace detail

/// `out[c][r] = in[r][c]`, where `in` has `rows` and `columns`. A pitch counts the elements from
/// one row to the next.
template <class T>
void transpose(const T* in, int64_t in_pitch, T* out, int64_t out_pitch, int64_t rows,
               int64_t columns, cudaStream_t stream) {
  static_assert(8 % sizeof(T) == 0 && alignof(T) == sizeof(T),
                "warpline: an element has 1, 2, 4 or 8 bytes, and is aligned to that");
  const wl::named_range range("warpline::transpose::transpose");
  const auto input = wl::require_matrix("in", in, rows, columns, in_pitch);
  wl::require_apart(input, wl::require_matrix("out", out, columns, rows, out_pitch));
  if (rows == 0 || columns == 0) return;
  using bits = detail::bits_of<T>;
  detail::launch<bits>({reinterpret_cast<const bits*>(in), in_pitch, reinterpret_cast<bits*>(out),
                        out_pitch, rows, columns},
                       stream);
}

}  // namespace kernels::transpose
WARPLINE_END
