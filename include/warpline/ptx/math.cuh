// Arithmetic that CUDA would make depend on a flag for the whole file.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE float exp2_approx(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

WARPLINE_DEVICE float tanh_approx(float x) {
  float y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// `x` or `-x`, except that any NaN becomes 0x7fffffff (sm_80). Subnormals are kept.
template <bool Negate>
WARPLINE_DEVICE float canonical_nan(float x) {
  if constexpr (Negate) asm("neg.f32 %0, %0;" : "+f"(x));
  asm("max.NaN.f32 %0, %0, 0fFF800000;" : "+f"(x));
  return x;
}

/// The larger or the smaller, with -0 below +0, or a NaN if either is one (sm_80).
template <bool Max>
WARPLINE_DEVICE float extreme_or_nan(float a, float b) {
  if constexpr (Max) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  } else {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  }
  return a;
}

/// `fmaxf` or `fminf`, but subnormals are kept. It puts -0 below +0.
template <bool Max>
WARPLINE_DEVICE float extreme_number(float a, float b) {
  if constexpr (Max) {
    asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  } else {
    asm("min.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  }
  return a;
}

}  // namespace ptx
WARPLINE_END
