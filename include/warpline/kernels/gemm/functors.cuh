// Ready epilogues. An epilogue is any `float operator()(float value, position at) const`.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// Where a value goes: its `row` and `column` in C, and the number of its batch or group as
/// `matrix`.
struct position {
  int row;
  int column;
  int matrix;
};

/// Adds one of `values` to each column. They are float, half or bfloat16.
template <class T>
struct bias {
  const T* values;
  int64_t stride = 0;  ///< Elements from one batch's or group's values to the next.

  /// `x` plus its column's value.
  __device__ __forceinline__ float operator()(float x, position at) const {
    return __fadd_rn(x, wl::convert<float>((values + (at.matrix * stride))[at.column]));
  }
};
template <class T, class... Stride>
bias(const T*, Stride...) -> bias<T>;

/// Adds `values`, a row-major matrix of C's size in float, half or bfloat16. It may be C itself.
template <class T>
struct residual {
  const T* values;
  int64_t pitch;       ///< Elements from one row to the next.
  int64_t stride = 0;  ///< Elements from one batch's matrix to the next. It is 0 with groups.

  /// `x` plus the value at its place.
  __device__ __forceinline__ float operator()(float x, position at) const {
    const T* const row = values + (at.matrix * stride) + (at.row * pitch);
    return __fadd_rn(x, wl::convert<float>(row[at.column]));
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
  __device__ __forceinline__ float operator()(float x, position) const {
    return detail::damped(x, 0.5F * x);
  }
};

/// GELU by the error function, which is PyTorch's default.
struct gelu {
  /// Of `x`, wherever it lies.
  __device__ __forceinline__ float operator()(float x, position) const {
    return 0.5F * x * (1 + ::erff(x * 0.707106781F));
  }
};

/// GELU in its faster form with tanh, which is cuBLASLt's.
struct gelu_tanh {
  /// Of `x`, wherever it lies.
  __device__ __forceinline__ float operator()(float x, position) const {
    constexpr float linear = 0.797884561F;
    return detail::damped(x, x * ::fmaf(x * x, 0.044715F * linear, linear));
  }
};

}  // namespace kernels::gemm
WARPLINE_END
