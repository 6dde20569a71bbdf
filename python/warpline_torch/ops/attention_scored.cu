// Attention's forward pass with a soft cap or ALiBi.
#include "attention_calls.cuh"

BINDING warpline_attend_scored(int device, cudaStream_t stream, int dtype, const strided* tensors,
                               float* log_sum_exp, const attention_problem* p, void* scratch,
                               size_t bytes, float cap, const float* slopes) {
  return binding::on_device(device, [&] {
    binding::attend(stream, dtype, tensors, log_sum_exp, *p,
                    warpline::kernels::attention::scratch{scratch, bytes},
                    binding::cap_and_alibi{{cap}, {slopes}});
  });
}
