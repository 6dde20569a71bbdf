// The GEMM as a traced build.
#ifndef WARPLINE_TRACED
#define WARPLINE_TRACED
#endif

#include <gemm/persistent.cuh>

#include "support/traced_gemm.cuh"

namespace {

// A type of this file, so that the linker does not merge its kernel with the untraced one.
struct traced_plan : gemm::persistent::plan<__nv_bfloat16> {};

}  // namespace

void bench::traced_gemm(const gemm::problem<__nv_bfloat16>& p, cudaStream_t stream) {
  gemm::persistent::multiply<__nv_bfloat16, traced_plan>(p, stream, false);
}
