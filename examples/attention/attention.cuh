// Makes the names of <warpline/kernels/attention.cuh> available in namespace `attention`.
#pragma once

#include <warpline/kernels/attention.cuh>

#include "problem.cuh"
#include "softmax.cuh"

namespace attention {

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::attention::forward;
using ::warpline::kernels::attention::forward_by;
using ::warpline::kernels::attention::plan;
using ::warpline::kernels::attention::detail::kernel;
using ::warpline::kernels::attention::detail::task;
// NOLINTEND(misc-unused-using-decls)

template <class P, class Visit>
__device__ __forceinline__ void each_task(const problem& p, Visit visit) {
  for (const task t : ::warpline::kernels::attention::detail::tasks<P>(p)) visit(t);
}

}  // namespace attention
