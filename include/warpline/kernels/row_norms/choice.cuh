// The choice of a method, and its launch.
#pragma once

#include <warpline/kernels/row_norms/long_rows.cuh>
#include <warpline/kernels/row_norms/short_rows.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

/// A long row's cluster grows, as far as it can, until each block's slice is no larger than this.
inline constexpr size_t slice_bytes = 65536;
/// A block has a warp for each this much of its slice. More warps make the reduction dearer.
inline constexpr size_t warp_bytes = 8192;
inline constexpr int max_cluster = 8;

inline constexpr size_t l2_share = 24;  // Prefetches run ahead by L2's size divided by this.

template <class T, class Op>
void run_long(const matrices<T>& m, Op op, cudaStream_t stream) {
  const auto& code = wl::facts(long_rows<T, Op>);
  const auto bytes_each = [&](int blocks) {
    return line_bytes *
           wl::ceil_div(static_cast<size_t>(m.columns) * sizeof(T), line_bytes * blocks);
  };
  const auto fits = [&](int blocks) {
    return bytes_each(blocks) + margin_bytes + code.static_shared <= wl::facts().shared_per_block;
  };
  const auto config_for = [&](int blocks) {
    const size_t threads = 32 * wl::ceil_div(bytes_each(blocks), warp_bytes);
    return wl::config(stream)
        .grid(m.rows * blocks)
        .block(static_cast<unsigned>((::std::min<size_t>)(threads, long_row_threads)))
        .cluster(static_cast<unsigned>(blocks))
        .shared(fits(blocks) ? bytes_each(blocks) + margin_bytes : 0);
  };
  int blocks = 1;
  while (blocks < max_cluster && bytes_each(blocks) > slice_bytes + line_bytes) blocks *= 2;
  // An older build has no clusters, and a green context may have only small ones.
  while (blocks > 1 && !wl::can_launch(config_for(blocks), long_rows<T, Op>)) blocks /= 2;
  const size_t bytes = bytes_each(blocks);
  const auto ahead = static_cast<int64_t>(wl::facts().l2 / l2_share / (bytes * blocks));
  wl::launch(config_for(blocks), long_rows<T, Op>, m, op, static_cast<int>(bytes / sizeof(T)),
             fits(blocks), ahead);
}

/// Checks the arguments, and chooses who holds a row.
template <class T, class Op, class... Parameters>
void run(const matrices<T>& m, Op op, cudaStream_t stream, const Parameters&... parameters) {
  constexpr int n = wl::vec<T>::size;
  const auto input = wl::require_matrix("in", m.in, m.rows, m.columns, m.in_pitch);
  const auto output = wl::require_matrix("out", m.out, m.rows, m.columns, m.out_pitch);
  wl::require(m.columns <= 1 << 30, "columns is ", m.columns, "; it must be at most 2^30");
  if (m.in != m.out || m.in_pitch != m.out_pitch) wl::require_apart(input, output);
  (wl::require_apart(parameters, output), ...);
  if (m.rows == 0 || m.columns == 0) return;

  const int columns = static_cast<int>(m.columns);
  const bool whole = (columns | m.in_pitch | m.out_pitch) % n == 0 && wl::row_skew(m.in) == 0 &&
                     wl::row_skew(m.out) == 0 && op.arrays.aligned_at(0);
  const int skew = m.out_pitch % n == 0 ? wl::row_skew(m.out) : n - 1;
  const int needed = wl::ceil_div(columns + skew, n * vectors);
  if (needed > (whole ? Op::most_threads : 32)) return detail::run_long(m, op, stream);
  const int lanes = detail::lanes_for(needed);
  const int rows = lanes <= 32 ? min_threads / lanes : 1;
  wl::launch(wl::config(stream).grid(wl::ceil_div(m.rows, rows)).block(dim3(lanes, rows)),
             whole ? short_rows<T, Op, true> : short_rows<T, Op, false>, m, op);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
