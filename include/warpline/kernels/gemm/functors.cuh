// Ready epilogues. An epilogue is any `float operator()(float value, place at) const`.
// Where C is int or double, it takes and returns that type.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// Where a value goes: its `row` and `column` in C, and the number of its batch or group as
/// `matrix`.
struct place {
  int row;
  int column;
  int matrix;
};

namespace detail {

// Arithmetic that the compiler cannot fuse, so that it rounds in the same places in every kernel.
// Integers wrap.
__device__ __forceinline__ float times(float x, float y) { return __fmul_rn(x, y); }
__device__ __forceinline__ double times(double x, double y) { return __dmul_rn(x, y); }
__device__ __forceinline__ int times(int x, int y) {
  return static_cast<int>(static_cast<unsigned>(x) * static_cast<unsigned>(y));
}
__device__ __forceinline__ float sum_of(float x, float y) { return __fadd_rn(x, y); }
__device__ __forceinline__ double sum_of(double x, double y) { return __dadd_rn(x, y); }
__device__ __forceinline__ int sum_of(int x, int y) {
  return static_cast<int>(static_cast<unsigned>(x) + static_cast<unsigned>(y));
}

/// `x` plus `y`, which has the type of an epilogue's array.
template <class Value, class T>
__device__ __forceinline__ Value with_added(Value x, T y) {
  static_assert(!::std::is_same_v<Value, int> || ::std::is_integral_v<T>,
                "warpline: where C is int, a bias or a residual holds integers");
  return detail::sum_of(x, wl::convert<Value>(y));
}

}  // namespace detail

/// Adds one of `values` to each column. They are numbers of any type.
template <class T>
struct bias {
  const T* values;
  int64_t stride = 0;  ///< Elements from one batch's or group's values to the next.

  /// `x` plus its column's value.
  template <class Value>
  __device__ __forceinline__ Value operator()(Value x, place at) const {
    return detail::with_added(x, (values + (at.matrix * stride))[at.column]);
  }
};
template <class T, class... Stride>
bias(const T*, Stride...) -> bias<T>;

/// Adds `values`, a row-major matrix of C's size and of any type. It may be C itself.
template <class T>
struct residual {
  const T* values;
  int64_t pitch;       ///< Elements from one row to the next.
  int64_t stride = 0;  ///< Elements from one batch's matrix to the next. It is 0 with groups.

  /// `x` plus the value at its place.
  template <class Value>
  __device__ __forceinline__ Value operator()(Value x, place at) const {
    const T* const row = values + (at.matrix * stride) + (at.row * pitch);
    return detail::with_added(x, row[at.column]);
  }
};
template <class T, class... Sizes>
residual(const T*, Sizes...) -> residual<T>;

namespace detail {

/// x (1 + tanh u) / 2, which is x / (1 + e^-2u) with half the work for the special function unit.
__device__ __forceinline__ float damped(float x, float u) {
  return ::fmaf(0.5F * x, wl::fast_tanh(u), 0.5F * x);
}

}  // namespace detail

/// The activation x / (1 + e^-x).
struct silu {
  /// Of `x`, wherever it lies.
  __device__ __forceinline__ float operator()(float x, place) const {
    return detail::damped(x, 0.5F * x);
  }
  /// The same to a double's precision.
  __device__ __forceinline__ double operator()(double x, place) const {
    return x / (1 + ::exp(-x));
  }
};

/// GELU by the error function, which is PyTorch's default.
struct gelu {
  /// Of `x`, wherever it lies.
  __device__ __forceinline__ float operator()(float x, place) const {
    // It is max(x, 0) - t Q(t), where t is |x| and Q the normal distribution's tail. This fit of
    // log2 Q gives t Q(t) to within 2e-7, in a third of the instructions of `erff`.
    const float t = ::fminf(::fabsf(x), 16);
    float log_tail = -4.85447913e-7F;
#pragma unroll
    for (const float c : {9.51697712e-6F, -3.85680141e-5F, -4.99791582e-4F, 7.53276283e-3F,
                          -5.28059006e-2F, -0.45911625F, -1.15111387F, -1.0F})
      log_tail = ::fmaf(log_tail, t, c);
    return ::fmaf(-t, wl::fast_exp2(log_tail), x < 0 ? 0 : x);
  }
  /// The same to a double's precision.
  __device__ __forceinline__ double operator()(double x, place) const {
    return 0.5 * x * ::erfc(x * -0.70710678118654752);
  }
};

/// GELU in its faster form with tanh, which is cuBLASLt's.
struct gelu_tanh {
  /// Of `x`, wherever it lies.
  __device__ __forceinline__ float operator()(float x, place) const {
    constexpr float linear = 0.797884561F;
    return detail::damped(x, x * ::fmaf(x * x, 0.044715F * linear, linear));
  }
  /// The same to a double's precision.
  __device__ __forceinline__ double operator()(double x, place) const {
    return 0.5 * x * (1 + ::tanh(0.79788456080286536 * (x + (0.044715 * x * x * x))));
  }
};

}  // namespace kernels::gemm
WARPLINE_END
