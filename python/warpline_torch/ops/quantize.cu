// Rounds a matrix to packed rows of e4m3, with a scale for each block.
#ifndef BINDING_QUANTIZE_CU
#define BINDING_QUANTIZE_CU

#include <warpline/kernels/quantize.cuh>

#include "binding.cuh"

BINDING warpline_quantize(int device, cudaStream_t stream, int dtype, bool as_weights, int rows,
                          int columns, const void* in, int64_t pitch, __nv_fp8_e4m3* out,
                          float* scales, int64_t scales_pitch) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      namespace quantize = warpline::kernels::quantize;
      using T = decltype(element);
      const quantize::problem<T, __nv_fp8_e4m3> p{rows,  columns, static_cast<const T*>(in),
                                                  pitch, out,     columns};
      as_weights ? quantize::weights(p, scales, stream)
                 : quantize::activations(p, scales, scales_pitch, stream);
    });
  });
}

#endif
