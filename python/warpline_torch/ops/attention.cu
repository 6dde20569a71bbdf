// Attention's forward pass.
#ifndef BINDING_ATTENTION_CU
#define BINDING_ATTENTION_CU

#include <warpline/kernels/attention.cuh>

#include "binding.cuh"

/// An `attention::tensor` of any type.
struct strided {
  void* data;
  int64_t batch_stride, head_stride, row_stride;

  template <class T>
  warpline::kernels::attention::tensor<T> as() const {
    return {static_cast<T*>(data), batch_stride, head_stride, row_stride};
  }
};

BINDING warpline_attention(int device, cudaStream_t stream, int dtype, const strided* q,
                           const strided* k, const strided* v, const strided* out,
                           float* log_sum_exp, int batches, int heads, int kv_heads, int queries,
                           int keys, int head_size, bool causal, float scale) {
  namespace kernel = warpline::kernels::attention;
  const kernel::problem p{batches, heads, kv_heads, queries, keys, head_size, causal, scale};
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      binding::with_head_size(head_size, [&](auto size) {
        using T = decltype(element);
        kernel::forward<T, decltype(size)::value>(q->as<const T>(), k->as<const T>(),
                                                  v->as<const T>(), out->as<T>(), log_sum_exp, p,
                                                  stream);
      });
    });
  });
}

#endif
