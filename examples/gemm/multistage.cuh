// Step 1, for Ampere, is <warpline/kernels/gemm/multistage.cuh>. This header makes its names
// available in namespace `gemm::multistage`.
#pragma once

#include <warpline/kernels/gemm/multistage.cuh>

#include "problem.cuh"

namespace gemm::multistage {

namespace cg = ::cooperative_groups;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::gemm::multistage::multiply;
using ::warpline::kernels::gemm::multistage::detail::kernel;
using ::warpline::kernels::gemm::multistage::detail::loop;
using ::warpline::kernels::gemm::multistage::detail::side;
using ::warpline::kernels::gemm::multistage::detail::source;
using ::warpline::kernels::gemm::multistage::detail::stage;
using ::warpline::kernels::gemm::multistage::detail::tiles;
using ::warpline::kernels::gemm::multistage::detail::warps;
// NOLINTEND(misc-unused-using-decls)

}  // namespace gemm::multistage
