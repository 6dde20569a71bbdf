// The method for rows that fit the registers of a block.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int min_threads = 64;
inline constexpr int max_threads = 512;

/// The threads for a row that `needed` could hold: a power of two up to a warp, and then warps.
inline int lanes_for(int needed) {
  int lanes = 1;
  while (lanes < needed) lanes += (::std::min)(lanes, 32);
  return lanes;
}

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
/// `Whole` says that every row of every array is whole vectors. Other rows get a warp at most.
template <class T, class Op, bool Whole>
__global__ void __launch_bounds__(Whole ? max_threads : min_threads,
                                  Whole ? 2 : (has_bias<Op> ? 12 : 16))
    short_rows(matrices<T> m, Op op) {
  constexpr int n = wl::vec<T>::size;
  const int lanes = static_cast<int>(blockDim.x);
  const int64_t row = (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
  const int columns = row < m.rows ? static_cast<int>(m.columns) : 0;
  T* const out = m.out + (row * m.out_pitch);
  // The vectors follow the output's alignment: a load copes with another much better than a store.
  const int skew = Whole ? 0 : wl::row_skew(out);
  const wl::row_share share{(static_cast<int>(threadIdx.x) * n) - skew, lanes * n, columns, n,
                            Whole};
  auto x = wl::load_row<vectors>(share, m.in + (row * m.in_pitch), wl::convert<T>(Op::padding));
  const auto s = detail::merge_across(lanes, Op::summarise(x), typename Op::merge{});
  op.arrays.rewrite(x, op.output(s, columns),
                    [&](const T* array) { return wl::load_row<vectors>(share, array, T{}); });
  wl::store_row(out, x);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
