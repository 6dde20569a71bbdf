// Attention's forward pass.
#ifndef BINDING_ATTENTION_CU
#define BINDING_ATTENTION_CU

#include "attention_calls.cuh"

BINDING warpline_attention(int device, cudaStream_t stream, int dtype, const strided* q,
                           const strided* k, const strided* v, const strided* out,
                           float* log_sum_exp, int batches, int heads, int kv_heads, int queries,
                           int keys, int head_size, bool causal, float scale) {
  return binding::on_device(device, [&] {
    const strided tensors[] = {*q, *k, *v, *out};
    binding::attend(stream, dtype, tensors, log_sum_exp,
                    {batches, heads, kv_heads, queries, keys, head_size, causal, scale});
  });
}

BINDING warpline_attend(int device, cudaStream_t stream, int dtype, const strided* tensors,
                        float* log_sum_exp, const attention_problem* p, void* scratch,
                        size_t bytes) {
  return binding::on_device(device, [&] {
    binding::attend(stream, dtype, tensors, log_sum_exp, *p,
                    warpline::kernels::attention::scratch{scratch, bytes});
  });
}

#endif
