// The exact signatures of the calls that kernels.cu only makes. Add to it; a change that needs an
// edit here breaks users' code.
#pragma once

#include <string>
#include <vector>

#include "kernel_types.cuh"

namespace pins {

// Attention

using input = attention::tensor<const __half>;
SIGNATURE(size_t(const attention::problem&), attention::scratch_bytes);
SIGNATURE(size_t(const attention::problem&), attention::backward_scratch_bytes<>);
SIGNATURE(void(input, input, input, input, const float*, const attention::gradients<__half>&,
               const attention::problem&, void*, size_t, cudaStream_t),
          attention::backward<__half>);

template <class Functor>
constexpr bool works_on_scores =
    same<decltype(std::declval<const Functor&>()(0.F, attention::place{})), float> &&
    same<decltype(std::declval<const Functor&>().slope(0.F, attention::place{})), float>;
static_assert(works_on_scores<attention::soft_cap> && works_on_scores<attention::alibi>);

// GEMM

using product = gemm::problem<__half>;
SIGNATURE(std::vector<gemm::method>(const product&, cudaStream_t), gemm::methods<product>);
SIGNATURE(gemm::method(const product&, cudaStream_t), gemm::fastest<product>);
SIGNATURE(size_t(const product&, cudaStream_t), gemm::scratch_bytes<product>);
SIGNATURE(std::string(const gemm::method&), gemm::to_string);
SIGNATURE(gemm::scale(const float*, int64_t), gemm::per_tensor);
SIGNATURE(gemm::scale(const float*, int64_t), gemm::per_row);
static_assert(same<decltype(gemm::per_tensor(nullptr)), decltype(gemm::per_row(nullptr))>);

template <class Value, class... Epilogue>
constexpr bool keep =
    (same<decltype(std::declval<const Epilogue&>()(Value{}, gemm::place{})), Value> && ...);
static_assert(keep<float, gemm::silu, gemm::gelu, gemm::gelu_tanh, gemm::bias<__half>>);
static_assert(keep<double, gemm::silu, gemm::gelu, gemm::gelu_tanh, gemm::residual<double>>);
static_assert(keep<int, gemm::bias<int>, gemm::residual<int>>);

// The makers of operands

SIGNATURE(void(const quantize::problem<float, int8_t>&, float*, int64_t, cudaStream_t),
          quantize::activations<float, int8_t>);
SIGNATURE(void(const quantize::problem<float, int8_t>&, float*, cudaStream_t),
          quantize::weights<float, int8_t>);
SIGNATURE(void(const sparsity::problem<int8_t>&, cudaStream_t),
          sparsity::compress_and_wait<int8_t>);
SIGNATURE(void(const sparsity::problem<int8_t>&, int64_t*, cudaStream_t),
          sparsity::compress<int8_t>);

// Rows

using matrices = const row_norms::matrices<__half>&;
using residual = const row_norms::residual<__half>&;
using gradients = const row_norms::gradients<__half>&;
SIGNATURE(void(matrices, residual, const __half*, float, cudaStream_t),
          row_norms::add_rms_norm<__half>);
SIGNATURE(void(matrices, residual, const __half*, const __half*, float, cudaStream_t),
          row_norms::add_layer_norm<__half>);
SIGNATURE(void(gradients, cudaStream_t), row_norms::softmax_backward<__half>);
SIGNATURE(size_t(int64_t, int64_t), row_norms::backward_scratch_bytes<__half>);
SIGNATURE(void(gradients, const __half*, float, __half*, void*, size_t, cudaStream_t),
          row_norms::rms_norm_backward<__half>);
SIGNATURE(void(gradients, const __half*, float, __half*, __half*, void*, size_t, cudaStream_t),
          row_norms::layer_norm_backward<__half>);

}  // namespace pins
