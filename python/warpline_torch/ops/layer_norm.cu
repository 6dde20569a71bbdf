// LayerNorm of rows that start `pitch` elements apart, into packed rows.
#ifndef BINDING_LAYER_NORM_CU
#define BINDING_LAYER_NORM_CU

#include <warpline/kernels/row_norms.cuh>

#include "binding.cuh"

BINDING warpline_layer_norm(int device, cudaStream_t stream, int dtype, const void* in,
                            int64_t pitch, void* out, int64_t rows, int64_t columns,
                            const void* weight, const void* bias, float epsilon) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      using T = decltype(element);
      warpline::kernels::row_norms::layer_norm<T>(
          {static_cast<const T*>(in), pitch, static_cast<T*>(out), columns, rows, columns},
          static_cast<const T*>(weight), static_cast<const T*>(bias), epsilon, stream);
    });
  });
}

#endif
