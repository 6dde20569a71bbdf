// A GEMM of e4m3 operands with scales. The dtype is that of the result.
#ifndef BINDING_FP8_LINEAR_CU
#define BINDING_FP8_LINEAR_CU

#include <warpline/kernels/gemm.cuh>

#include "binding.cuh"

namespace fp8 {

/// In the order of _FORMS in fp8_linear.py.
enum class form : unsigned char { scales, block_scales, count };

}  // namespace fp8

/// `a_layout` is the pitch of block scales. For others it is 1 if each row has its own.
BINDING warpline_fp8_linear(int device, cudaStream_t stream, int dtype, int form, int m, int n,
                            int k, const __nv_fp8_e4m3* a, int64_t a_pitch, const __nv_fp8_e4m3* b,
                            int64_t b_pitch, void* c, int64_t c_pitch, const float* a_scales,
                            int64_t a_layout, const float* b_scales, bool b_by_rows) {
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      binding::with_form<fp8::form>(form, [&](auto chosen) {
        namespace gemm = warpline::kernels::gemm;
        using T = decltype(element);
        const gemm::problem<__nv_fp8_e4m3, T> p{
            m, n, k, a, a_pitch, b, b_pitch, static_cast<T*>(c), c_pitch};
        if constexpr (decltype(chosen)::value == fp8::form::block_scales) {
          gemm::multiply(p, stream, gemm::block_scales{a_scales, a_layout, b_scales});
        } else {
          const auto scale = [](const float* values, bool by_rows) {
            return by_rows ? gemm::per_row(values) : gemm::per_tensor(values);
          };
          gemm::multiply(p, stream,
                         gemm::scales{scale(a_scales, a_layout != 0), scale(b_scales, b_by_rows)});
        }
      });
    });
  });
}

#endif
