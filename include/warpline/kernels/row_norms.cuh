// Softmax, RMSNorm and LayerNorm over rows of half, bfloat16 or float, computed in float.
//
// Each summarises a row, merges the summaries across threads, and rewrites the row. To be read only
// once, a short row waits in the registers of a few lanes, a warp or a block, and a long one in the
// shared memory of a block or a cluster. A row that fits nowhere is read twice.
#pragma once

#include <warpline/kernels/row_norms/choice.cuh>
#include <warpline/kernels/row_norms/operations.cuh>
#include <warpline/kernels/row_norms/pair_kernels.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {

/// Queues `out = exp(in) / sum(exp(in))` along each row. A row of -inf gives zeros.
template <class T>
void softmax(const matrices<T>& m, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::softmax");
  detail::run(m, detail::softmax_op<T>{}, stream);
}

/// `out = in / sqrt(mean(in^2) + epsilon) * weight`, with one weight for each column.
template <class T>
void rms_norm(const matrices<T>& m, const T* weight, float epsilon, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::rms_norm");
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  detail::run(m, detail::rms_norm_op<T>{{weight}, epsilon}, stream,
              wl::require_array("weight", weight, m.columns));
}

/// `out = (in - mean(in)) / sqrt(variance(in) + epsilon) * weight + bias`.
template <class T>
void layer_norm(const matrices<T>& m, const T* weight, const T* bias, float epsilon,
                cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::layer_norm");
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  detail::run(m, detail::layer_norm_op<T>{{weight, bias}, epsilon}, stream,
              wl::require_array("weight", weight, m.columns),
              wl::require_array("bias", bias, m.columns));
}

/// Writes `in` plus the residual to the residual's `sum`, and the `rms_norm` of that to `out`.
template <class T>
void add_rms_norm(const matrices<T>& m, const residual<T>& r, const T* weight, float epsilon,
                  cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::add_rms_norm");
  detail::add_and_norm<false, T>(m, r, weight, nullptr, epsilon, stream);
}

/// The same with `layer_norm`.
template <class T>
void add_layer_norm(const matrices<T>& m, const residual<T>& r, const T* weight, const T* bias,
                    float epsilon, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::add_layer_norm");
  detail::add_and_norm<true, T>(m, r, weight, bias, epsilon, stream);
}

/// Queues the backward pass of `softmax`, whose output is `d.saved`.
template <class T>
void softmax_backward(const gradients<T>& d, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::softmax_backward");
  detail::run_pairs<detail::pair_op<detail::task::softmax_gradient, false>>(
      detail::job_of(d), {"saved", "d_out", "d_in"}, stream);
}

/// The scratch that the backward pass of either norm needs. Its contents do not matter.
template <class T>
size_t backward_scratch_bytes(int64_t rows, int64_t columns) {
  return detail::column_sum_bytes<T>(rows, columns);
}

/// Queues the backward pass of `rms_norm` or `add_rms_norm`. It overwrites `d_weight` with the
/// weight's gradient, which has the same bits in every run.
template <class T>
void rms_norm_backward(const gradients<T>& d, const T* weight, float epsilon, T* d_weight,
                       void* scratch, size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::rms_norm_backward");
  detail::norm_gradient<false, T>(d, weight, epsilon, d_weight, nullptr, scratch, scratch_size,
                                  stream);
}

/// The same for `layer_norm` or `add_layer_norm`, with the bias's gradient too.
template <class T>
void layer_norm_backward(const gradients<T>& d, const T* weight, float epsilon, T* d_weight,
                         T* d_bias, void* scratch, size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::row_norms::layer_norm_backward");
  detail::norm_gradient<true, T>(d, weight, epsilon, d_weight, d_bias, scratch, scratch_size,
                                 stream);
}

}  // namespace kernels::row_norms
WARPLINE_END
