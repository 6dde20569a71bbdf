// The choice of a method, and its launch.
#pragma once

#include <warpline/kernels/row_norms/long_rows.cuh>
#include <warpline/kernels/row_norms/short_rows.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

/// A long row's cluster grows, as far as it can, until each block's slice is no larger than this.
inline constexpr size_t slice_bytes = 65536;
inline constexpr int max_cluster = 8;

inline constexpr size_t l2_share = 24;  // Prefetches run ahead by L2's size divided by this.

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

  const int skew = m.in_pitch % n == 0 ? wl::row_skew(m.in) : n - 1;
  const int row_vectors = wl::ceil_div(static_cast<int>(m.columns) + skew, n);
  if (const int needed = wl::ceil_div(row_vectors, vectors); needed <= max_threads) {
    int lanes = 1;
    while (lanes < needed) lanes += (::std::min)(lanes, 32);
    const int rows = lanes <= 32 ? min_threads / lanes : 1;
    wl::launch(wl::config(stream).grid(wl::ceil_div(m.rows, rows)).block(dim3(lanes, rows)),
               short_rows<T, Op>, m, op);
    return;
  }
  const auto& code = wl::facts(long_rows<T, Op>);
  const auto bytes_each = [&](int blocks) {
    return size_t{16} * wl::ceil_div(row_vectors, blocks);
  };
  const auto fits = [&](int blocks) {
    return bytes_each(blocks) + code.static_shared <= wl::facts().shared_per_block;
  };
  const auto config_for = [&](int blocks) {
    return wl::config(stream)
        .grid(m.rows * blocks)
        .block(long_row_threads)
        .cluster(static_cast<unsigned>(blocks))
        .shared(fits(blocks) ? bytes_each(blocks) : 0);
  };
  int blocks = 1;
  while (blocks < max_cluster && bytes_each(blocks) > slice_bytes + 16) blocks *= 2;
  // An older build has no clusters, and a green context may have only small ones.
  while (blocks > 1 && !wl::can_launch(config_for(blocks), long_rows<T, Op>)) blocks /= 2;
  const size_t bytes = bytes_each(blocks);
  const auto ahead = static_cast<int64_t>(wl::facts().l2 / l2_share / (bytes * blocks));
  wl::launch(config_for(blocks), long_rows<T, Op>, m, op, static_cast<int>(bytes / sizeof(T)),
             fits(blocks), ahead);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
