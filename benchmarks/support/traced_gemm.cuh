// What an untraced source file calls of a traced one.
#pragma once

#include <warpline/kernels/gemm/problem.cuh>

#include "support/bench.cuh"

namespace bench {

/// `gemm::persistent::multiply` without multicast, from a traced source file.
void traced_gemm(const wl::kernels::gemm::problem<__nv_bfloat16>& p, cudaStream_t stream);

}  // namespace bench
