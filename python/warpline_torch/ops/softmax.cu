// Softmax of rows that start `pitch` elements apart, into packed rows.
#ifndef BINDING_SOFTMAX_CU
#define BINDING_SOFTMAX_CU

#include <warpline/kernels/row_norms.cuh>

#include "binding.cuh"

BINDING warpline_softmax(int device, cudaStream_t stream, int dtype, const void* in, int64_t pitch,
                         void* out, int64_t rows, int64_t columns) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      using T = decltype(element);
      warpline::kernels::row_norms::softmax<T>(
          {static_cast<const T*>(in), pitch, static_cast<T*>(out), columns, rows, columns}, stream);
    });
  });
}

#endif
