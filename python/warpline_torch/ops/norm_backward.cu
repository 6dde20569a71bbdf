// The backward pass of RMSNorm if `d_bias` is null, and otherwise of LayerNorm.
#ifndef BINDING_NORM_BACKWARD_CU
#define BINDING_NORM_BACKWARD_CU

#include <warpline/kernels/row_norms.cuh>

#include "binding.cuh"

BINDING warpline_norm_backward_scratch(int device, cudaStream_t /*stream*/, int dtype, int64_t rows,
                                       int64_t columns, size_t* bytes) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      *bytes =
          warpline::kernels::row_norms::backward_scratch_bytes<decltype(element)>(rows, columns);
    });
  });
}

BINDING warpline_norm_backward(int device, cudaStream_t stream, int dtype, const void* in,
                               int64_t pitch, const void* d_out, const void* d_sum, void* d_in,
                               int64_t rows, int64_t columns, const void* weight, float epsilon,
                               void* d_weight, void* d_bias, void* scratch, size_t scratch_size) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      namespace norms = warpline::kernels::row_norms;
      using T = decltype(element);
      const auto input = [](const void* x) { return static_cast<const T*>(x); };
      const auto output = [](void* x) { return static_cast<T*>(x); };
      const norms::gradients<T> d{input(in), pitch, input(d_out), columns,      output(d_in),
                                  columns,   rows,  columns,      input(d_sum), columns};
      if (d_bias == nullptr) {
        norms::rms_norm_backward(d, input(weight), epsilon, output(d_weight), scratch, scratch_size,
                                 stream);
      } else {
        norms::layer_norm_backward(d, input(weight), epsilon, output(d_weight), output(d_bias),
                                   scratch, scratch_size, stream);
      }
    });
  });
}

#endif
