// The method for rows that fit the registers of a block.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int min_threads = 64;
inline constexpr int max_threads = 512;

/// Reduces over `lanes` neighbouring lanes, a power of two, or over the block if that is above 32.
template <int Lanes = 32, class Summary, class Merge>
__device__ __forceinline__ Summary merge_across(int lanes, Summary s, Merge merge) {
  if constexpr (Lanes == 1) {
    return s;
  } else {
    const auto block = cg::this_thread_block();
    if (Lanes == 32 && lanes > 32) return wl::reduce(block, s, merge);
    if (lanes == Lanes) return wl::reduce(cg::tiled_partition<Lanes>(block), s, merge);
    return detail::merge_across<Lanes / 2>(lanes, s, merge);
  }
}

/// The threads along x hold a row in their registers. Those along y take different rows.
template <class T, class Op>
__global__ void __launch_bounds__(max_threads, 2) short_rows(matrices<T> m, Op op) {
  constexpr int n = wl::vec<T>::size;
  const int lanes = static_cast<int>(blockDim.x);
  const int64_t row = (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
  const int columns = row < m.rows ? static_cast<int>(m.columns) : 0;
  const T* const in = m.in + (row * m.in_pitch);
  const wl::row_share share{(static_cast<int>(threadIdx.x) * n) - wl::row_skew(in), lanes * n,
                            columns};
  auto x = wl::load_row<vectors>(share, in, wl::convert<T>(Op::padding));
  op.rewrite(x, detail::merge_across(lanes, Op::summarise(x), typename Op::merge{}), columns);
  wl::store_row(m.out + (row * m.out_pitch), x);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
