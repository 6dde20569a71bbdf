// Conversions to and from the 8-bit types, two values at a time, and to tf32.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

/// Two fp8 values, rounded to nearest even and saturated (sm_89).
template <bool E4M3>
WARPLINE_DEVICE unsigned short to_fp8_pair(float low, float high) {
  unsigned short pair;
  if constexpr (E4M3) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// Two e4m3 values as two halves (sm_89).
WARPLINE_DEVICE unsigned halves_of_e4m3(unsigned short pair) {
  unsigned halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}

/// Two integers, saturated to a byte each, below the low 16 bits of `above`.
template <bool Signed>
WARPLINE_DEVICE unsigned pack_bytes(int low, int high, unsigned above) {
  unsigned word;
  if constexpr (Signed) {
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(above));
  } else {
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(above));
  }
  return word;
}

/// The bits of a float, rounded to the nearest tf32 (sm_80). Ties go to even from sm_90, and before
/// that away from zero.
WARPLINE_DEVICE unsigned to_tf32(unsigned bits) {
  if constexpr (WARPLINE_ARCH >= 900) {
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  } else if constexpr (WARPLINE_ARCH >= 800) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  }
  return bits;
}

}  // namespace ptx
WARPLINE_END
