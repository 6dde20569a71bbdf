// The norm of a sum, into packed rows. It is RMSNorm if `bias` is null, and otherwise LayerNorm.
#ifndef BINDING_ADD_NORM_CU
#define BINDING_ADD_NORM_CU

#include <warpline/kernels/row_norms.cuh>

#include "binding.cuh"

BINDING warpline_add_norm(int device, cudaStream_t stream, int dtype, const void* in, int64_t pitch,
                          const void* residual, int64_t residual_pitch, void* out, void* sum,
                          int64_t rows, int64_t columns, const void* weight, const void* bias,
                          float epsilon) {
  return binding::on_device(device, [&] {
    binding::with_float_type(dtype, [&](auto element) {
      namespace norms = warpline::kernels::row_norms;
      using T = decltype(element);
      const norms::matrices<T> m{
          static_cast<const T*>(in), pitch, static_cast<T*>(out), columns, rows, columns};
      const norms::residual<T> r{static_cast<const T*>(residual), residual_pitch,
                                 static_cast<T*>(sum), columns};
      const auto* const w = static_cast<const T*>(weight);
      if (bias == nullptr) return norms::add_rms_norm(m, r, w, epsilon, stream);
      norms::add_layer_norm(m, r, w, static_cast<const T*>(bias), epsilon, stream);
    });
  });
}

#endif
