// Makes the names of <warpline/kernels/attention.cuh> available in namespace `attention`, with the
// kernel of a `plan` and its schedule, for those who launch it or build on it themselves.
#pragma once

#include <warpline/kernels/attention.cuh>

#include "problem.cuh"
#include "softmax.cuh"

namespace attention {

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::attention::forward;
using ::warpline::kernels::attention::forward_by;
using ::warpline::kernels::attention::plan;
// NOLINTEND(misc-unused-using-decls)

/// A tile of queries, and the first key of the last tile of keys that it sees.
struct task {
  int batch, head, row, last_key;
};

template <class P, class Visit>
__device__ __forceinline__ void each_task(const problem& p, Visit visit) {
  namespace library = ::warpline::kernels::attention::detail;
  const auto jobs = library::job_list::of<P::queries>(p, library::usual_order(p));
  library::tasks<P::queries, P::keys> own(p, jobs);
  for (auto t = own.next(); t.exists(); t = own.next())
    visit(task{t.s.batch, t.head, t.row, t.span.last});
}

template <class P, class T>
__global__ void __launch_bounds__(P::roles::threads, 1)
    kernel(const __grid_constant__ wl::source<typename P::q_tile> q,
           const __grid_constant__ wl::source<typename P::kv_tile> k,
           const __grid_constant__ wl::source<typename P::kv_tile> v,
           const __grid_constant__ wl::sink<typename P::out_tile> out, float* log_sum_exp,
           const problem p) {
  namespace library = ::warpline::kernels::attention::detail;
  library::attend_by_teams<P, T>(q, k, v, out, log_sum_exp, p,
                                 library::job_list::of<P::queries>(p, library::usual_order(p)),
                                 library::as_given{});
}

}  // namespace attention
