// Makes the names of <warpline/kernels/gemm.cuh> available in namespace `gemm`.
#pragma once

#include <warpline/kernels/gemm.cuh>

#include "multistage.cuh"
#include "persistent.cuh"

namespace gemm {

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::gemm::multiply;
using ::warpline::kernels::gemm::detail::candidate;
using ::warpline::kernels::gemm::detail::rate;
// NOLINTEND(misc-unused-using-decls)

}  // namespace gemm
