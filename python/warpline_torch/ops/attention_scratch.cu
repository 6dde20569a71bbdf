// The scratch that attention takes. No kernel is compiled here.
#include "attention_calls.cuh"

BINDING warpline_attend_scratch(int device, cudaStream_t, const attention_problem* p,
                                size_t* bytes) {
  return binding::on_device(device,
                            [&] { *bytes = warpline::kernels::attention::scratch_bytes(*p); });
}

BINDING warpline_attend_backward_scratch(int device, cudaStream_t, const attention_problem* p,
                                         bool repeatable, size_t* bytes) {
  namespace kernel = warpline::kernels::attention;
  return binding::on_device(device, [&] {
    *bytes = repeatable ? kernel::backward_scratch_bytes(*p, kernel::repeatable{})
                        : kernel::backward_scratch_bytes(*p);
  });
}
