// What the steps of the ladder share is in <warpline/kernels/gemm/epilogue.cuh> and problem.cuh
// beside it. This header makes those names available in namespace `gemm`.
#pragma once

#include <warpline/kernels/gemm/epilogue.cuh>

namespace gemm {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::gemm::accept;
using ::warpline::kernels::gemm::depth;
using ::warpline::kernels::gemm::operand;
using ::warpline::kernels::gemm::operands;
using ::warpline::kernels::gemm::piece;
using ::warpline::kernels::gemm::piece_width;
using ::warpline::kernels::gemm::problem;
using ::warpline::kernels::gemm::result;
using ::warpline::kernels::gemm::simplified;
using ::warpline::kernels::gemm::write;
using ::warpline::kernels::gemm::write_by_tma;
// NOLINTEND(misc-unused-using-decls)

}  // namespace gemm
