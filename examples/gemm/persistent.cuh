// Step 3, the persistent kernel, is <warpline/kernels/gemm/persistent.cuh>. This header makes its
// names available in namespace `gemm::persistent`.
#pragma once

#include <warpline/kernels/gemm/persistent.cuh>

#include "problem.cuh"

namespace gemm::persistent {

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::gemm::persistent::multiply;
using ::warpline::kernels::gemm::persistent::plan;
using ::warpline::kernels::gemm::persistent::detail::kernel;
// NOLINTEND(misc-unused-using-decls)

}  // namespace gemm::persistent
