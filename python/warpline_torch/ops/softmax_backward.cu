// The backward pass of softmax, on packed rows.
#ifndef BINDING_SOFTMAX_BACKWARD_CU
#define BINDING_SOFTMAX_BACKWARD_CU

#include <warpline/kernels/row_norms.cuh>

#include "binding.cuh"

BINDING warpline_softmax_backward(int device, cudaStream_t stream, int dtype, const void* out,
                                  const void* d_out, void* d_in, int64_t rows, int64_t columns) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      using T = decltype(element);
      warpline::kernels::row_norms::softmax_backward<T>(
          {static_cast<const T*>(out), columns, static_cast<const T*>(d_out), columns,
           static_cast<T*>(d_in), columns, rows, columns},
          stream);
    });
  });
}

#endif
