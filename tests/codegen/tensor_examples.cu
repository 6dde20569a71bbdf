// Instantiates the GEMM and attention kernels, which must neither spill nor be serialised.
#include <attention/attention.cuh>
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>

using bfloat = __nv_bfloat16;

void multiply(const gemm::problem<bfloat>& p) {
  gemm::multiply(p, nullptr);
  gemm::specialized::multiply(p, nullptr);
  gemm::ping_pong::multiply(p, nullptr);
}

void attend(attention::tensor<const bfloat> in, attention::tensor<bfloat> out,
            const attention::problem& p) {
  attention::forward(in, in, in, out, nullptr, p, nullptr);
}
