// The GEMMs of a linear layer, forwards and backwards. Each form is a variant of its own.
#ifndef BINDING_PRODUCTS_CU
#define BINDING_PRODUCTS_CU

#include <warpline/kernels/gemm.cuh>

#include "binding.cuh"

namespace products {

namespace gemm = warpline::kernels::gemm;

/// In the order of FORMS in products.py. An activation follows a bias.
enum class form : unsigned char {
  plain,
  bias,
  residual,
  bias_residual,
  gelu,
  gelu_tanh,
  silu,
  gated_gelu,
  gated_gelu_tanh,
  gated_silu,
  b_transposed,
  both_transposed,
  count
};

/// Calls `run` with the options of a form. `extra` is the bias, or the gate's second matrix.
template <form Form, class T, class Run>
void with_options(const T* extra, [[maybe_unused]] gemm::residual<T> residual, Run run) {
  [[maybe_unused]] const gemm::bias<T> bias{extra};
  if constexpr (Form == form::bias) run(bias);
  if constexpr (Form == form::residual) run(residual);
  if constexpr (Form == form::bias_residual) run(bias, residual);
  if constexpr (Form == form::gelu) run(bias, gemm::gelu{});
  if constexpr (Form == form::gelu_tanh) run(bias, gemm::gelu_tanh{});
  if constexpr (Form == form::silu) run(bias, gemm::silu{});
  if constexpr (Form == form::gated_gelu) run(gemm::gated<T, gemm::gelu>{extra});
  if constexpr (Form == form::gated_gelu_tanh) run(gemm::gated<T, gemm::gelu_tanh>{extra});
  if constexpr (Form == form::gated_silu) run(gemm::gated<T>{extra});
  if constexpr (Form == form::plain || Form >= form::b_transposed) run();
}

template <class T, form Form>
using problem =
    gemm::problem<T, T,
                  Form == form::both_transposed ? gemm::order::mn_major : gemm::order::k_major,
                  Form >= form::b_transposed ? gemm::order::mn_major : gemm::order::k_major>;

}  // namespace products

BINDING warpline_product(int device, cudaStream_t stream, int dtype, int form, int m, int n, int k,
                         const void* a, int64_t a_pitch, const void* b, int64_t b_pitch, void* c,
                         int64_t c_pitch, const void* extra, const void* residual,
                         int64_t residual_pitch, void* scratch, size_t scratch_size) {
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      binding::with_form<products::form>(form, [&](auto chosen) {
        using T = decltype(element);
        const auto input = [](const void* x) { return static_cast<const T*>(x); };
        const products::problem<T, decltype(chosen)::value> p{
            m, n, k, input(a), a_pitch, input(b), b_pitch, static_cast<T*>(c), c_pitch};
        products::with_options<decltype(chosen)::value, T>(
            input(extra), {input(residual), residual_pitch}, [&](const auto&... options) {
              products::gemm::multiply(p, stream, products::gemm::scratch{scratch, scratch_size},
                                       options...);
            });
      });
    });
  });
}

#endif
