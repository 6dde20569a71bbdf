// Groups of rows, each times the transpose of its own weights.
#ifndef BINDING_GROUPED_LINEAR_CU
#define BINDING_GROUPED_LINEAR_CU

#include <warpline/kernels/gemm.cuh>

#include "binding.cuh"

BINDING warpline_grouped_linear(int device, cudaStream_t stream, int dtype, const void* x,
                                int64_t x_pitch, const void* weight, int64_t weight_stride,
                                int64_t weight_pitch, const int* ends, void* out, int groups, int m,
                                int n, int k) {
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      namespace kernel = warpline::kernels::gemm;
      using T = decltype(element);
      const kernel::problem<T> p{m,
                                 n,
                                 k,
                                 static_cast<const T*>(x),
                                 x_pitch,
                                 static_cast<const T*>(weight),
                                 weight_pitch,
                                 static_cast<T*>(out),
                                 n};
      kernel::multiply(p, stream, kernel::groups{groups, ends, weight_stride});
    });
  });
}

#endif
