// Attention's backward pass with a soft cap or ALiBi.
#include "attention_calls.cuh"

BINDING warpline_attend_backward_scored(int device, cudaStream_t stream, int dtype,
                                        const strided* tensors, const float* log_sum_exp,
                                        const float* d_log_sum_exp, const attention_problem* p,
                                        void* scratch, size_t bytes, bool repeatable, float cap,
                                        const float* slopes) {
  return binding::on_device(device, [&] {
    binding::differentiate(stream, dtype, tensors, log_sum_exp, d_log_sum_exp, *p, scratch, bytes,
                           repeatable, binding::cap_and_alibi{{cap}, {slopes}});
  });
}
