// What both kernels do for a fragment's rows, of which the first is query number `row`.
#pragma once

#include <warpline/kernels/attention/schedule.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Sets the scores of keys that a query does not see to minus infinity. The first column is `key`.
template <class Scores>
__device__ __forceinline__ void hide_unseen(Scores& scores, const problem& p, int row, int key) {
  const auto keys_seen_by = [&](int r) { return p.causal ? (::min)(p.keys, r + 1) : p.keys; };
  if (key + Scores::columns > keys_seen_by(row))
    scores.mask([&](int r) { return keys_seen_by(row + r) - key; }, -INFINITY);
}

/// Writes the `logarithms` of the rows of `sums` to `log_sum_exp`, unless that is null.
template <class Group, class Values>
__device__ __forceinline__ void store_logarithms(const Group& group, float* log_sum_exp,
                                                 const typename Values::per_row& logarithms,
                                                 const Values& sums, const problem& p,
                                                 const task& t, int row) {
  const int64_t first = (((int64_t{t.batch} * p.heads) + t.head) * p.queries) + row;
#pragma unroll
  for (int r = 0; r < Values::own_rows; ++r) {
    if (log_sum_exp != nullptr && group.thread_rank() % 4 == 0 && row + sums.row(r) < p.queries)
      log_sum_exp[first + sums.row(r)] = logarithms[r];
  }
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
