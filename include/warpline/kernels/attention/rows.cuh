// What the kernels do with the rows of a finished tile, of which the first is number `row`.
#pragma once

#include <warpline/kernels/attention/sequences.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Writes the `logarithms` of the rows of `sums` to `log_sum_exp`, unless that is null.
template <class Group, class Values>
__device__ __forceinline__ void store_logarithms(const Group& group, float* log_sum_exp,
                                                 const typename Values::per_row& logarithms,
                                                 const Values& sums, const problem& p,
                                                 const sequence& s, int head, int row) {
  if (log_sum_exp == nullptr) return;
#pragma unroll
  for (int r = 0; r < Values::own_rows; ++r) {
    if (group.thread_rank() % 4 == 0 && row + sums.row(r) < s.queries.count)
      log_sum_exp[s.index_of(p, head, row) + sums.row(r)] = logarithms[r];
  }
}

/// Rounds `sums`, and writes those that the sequence has straight from their registers.
template <class T, class Values>
__device__ __forceinline__ void store_rows(const tensor<T>& to, const Values& sums,
                                           const problem& p, const rows& own, int head, int row,
                                           int column = 0) {
  wl::pack<T>(sums).store(own.in(to, head, row) + column, own.count - row, p.head_size - column,
                          to.row_stride);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
