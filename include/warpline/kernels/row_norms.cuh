// Softmax, RMSNorm and LayerNorm over rows of half, bfloat16 or float, computed in float.
//
// Each summarises a row, merges the summaries across threads, and rewrites the row. To be read only
// once, a short row waits in the registers of a few lanes, a warp or a block, and a long one in the
// shared memory of a block or a cluster. A row that fits nowhere is read twice.
#pragma once

#include <warpline/kernels/row_norms/choice.cuh>
#include <warpline/kernels/row_norms/operations.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {

/// Queues `out = exp(in) / sum(exp(in))` along each row. A row of -inf gives zeros.
template <class T>
void softmax(const matrices<T>& m, cudaStream_t stream) {
  detail::run(m, detail::softmax_op<T>{}, stream);
}

/// `out = in / sqrt(mean(in^2) + epsilon) * weight`, with one weight for each column.
template <class T>
void rms_norm(const matrices<T>& m, const T* weight, float epsilon, cudaStream_t stream) {
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  detail::run(m, detail::rms_norm_op<T>{{weight}, epsilon}, stream,
              wl::require_array("weight", weight, m.columns));
}

/// `out = (in - mean(in)) / sqrt(variance(in) + epsilon) * weight + bias`.
template <class T>
void layer_norm(const matrices<T>& m, const T* weight, const T* bias, float epsilon,
                cudaStream_t stream) {
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  detail::run(m, detail::layer_norm_op<T>{{weight, bias}, epsilon}, stream,
              wl::require_array("weight", weight, m.columns),
              wl::require_array("bias", bias, m.columns));
}

}  // namespace kernels::row_norms
WARPLINE_END
