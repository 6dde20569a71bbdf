// The activations of the GEMM's epilogues on their own, with an optional gate, and their gradients.
#ifndef BINDING_ACTIVATION_CU
#define BINDING_ACTIVATION_CU

#include <warpline/kernels/gemm/functors.cuh>

#include "binding.cuh"

namespace activations {

namespace wl = warpline;
namespace gemm = wl::kernels::gemm;

/// In the order of NAMES in activation.py.
enum class activation : unsigned char { gelu, gelu_tanh, silu, count };

template <activation Kind>
__device__ float value_at(float x) {
  if constexpr (Kind == activation::gelu) return gemm::gelu{}(x, {});
  return Kind == activation::silu ? gemm::silu{}(x, {}) : gemm::gelu_tanh{}(x, {});
}

template <activation Kind>
__device__ float slope_at(float x) {
  if constexpr (Kind == activation::gelu)
    return (0.5F * (1 + erff(x * 0.707106781F))) + (x * 0.398942280F * __expf(-0.5F * x * x));
  // Both others are x times the logistic function s of some u(x). Past 100, s is flat.
  x = x > 100 ? 100 : (x < -100 ? -100 : x);
  constexpr float linear = Kind == activation::silu ? 1 : 1.595769122F;
  constexpr float cubic = Kind == activation::silu ? 0 : 0.044715F * linear;
  const float s = __frcp_rn(1 + __expf(-x * (linear + (cubic * x * x))));
  return s * (1 + (x * (1 - s) * (linear + (3 * cubic * x * x))));
}

constexpr int threads = 256;
constexpr int vectors = 2;
constexpr int per_block = threads * vectors * 8;

/// Forwards, `out` is the result. Backwards, it is the gradient of `x`. `up` may be null.
template <class T, activation Kind, bool Backward>
__global__ void __launch_bounds__(threads)
    kernel(const T* x, const T* up, const T* d_out, T* out, T* d_up, int64_t count) {
  const int64_t first = int64_t{blockIdx.x} * per_block;
  const wl::row_share share{static_cast<int>(threadIdx.x) * 8, threads * 8,
                            static_cast<int>(min(count - first, int64_t{per_block})), 8};
  const auto load = [&](const T* array) {
    return wl::load_row<vectors>(share, array + first, T{});
  };
  auto own = load(x);
  const auto gate = up != nullptr ? load(up) : own;
  const auto factor = [&](int i) { return up != nullptr ? gate.as_float(i) : 1; };
  if constexpr (Backward) {
    auto d = load(d_out);
    auto d_x = d;
    d_x.assign([&](int i) { return d.as_float(i) * factor(i) * slope_at<Kind>(own.as_float(i)); });
    wl::store_row(out + first, d_x);
    if (up == nullptr) return;
    d.assign([&](int i) { return d.as_float(i) * value_at<Kind>(own.as_float(i)); });
    wl::store_row(d_up + first, d);
  } else {
    own.assign([&](int i) { return value_at<Kind>(own.as_float(i)) * factor(i); });
    wl::store_row(out + first, own);
  }
}

}  // namespace activations

/// It is the backward pass if there is a `d_out`.
BINDING warpline_activate(int device, cudaStream_t stream, int dtype, int activation, const void* x,
                          const void* up, const void* d_out, void* out, void* d_up, int64_t count) {
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      binding::with_form<activations::activation>(activation, [&](auto kind) {
        using activations::kernel;
        using T = decltype(element);
        const auto input = [](const void* array) { return static_cast<const T*>(array); };
        warpline::launch(warpline::config(stream)
                             .grid(warpline::ceil_div(count, activations::per_block))
                             .block(activations::threads),
                         d_out != nullptr ? kernel<T, decltype(kind)::value, true>
                                          : kernel<T, decltype(kind)::value, false>,
                         input(x), input(up), input(d_out), static_cast<T*>(out),
                         static_cast<T*>(d_up), count);
      });
    });
  });
}

#endif
