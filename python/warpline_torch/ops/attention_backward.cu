// Attention's backward pass.
#include "attention_calls.cuh"

BINDING warpline_attend_backward(int device, cudaStream_t stream, int dtype, const strided* tensors,
                                 const float* log_sum_exp, const float* d_log_sum_exp,
                                 const attention_problem* p, void* scratch, size_t bytes,
                                 bool repeatable) {
  return binding::on_device(device, [&] {
    binding::differentiate(stream, dtype, tensors, log_sum_exp, d_log_sum_exp, *p, scratch, bytes,
                           repeatable);
  });
}
