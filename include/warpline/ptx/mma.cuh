// The warp's matrix instructions, and the moves of 8 x 8 matrices that feed them.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

/// m16n8k16 into four floats a thread (sm_80).
template <bool Bfloat>
WARPLINE_DEVICE void mma(float* d, const unsigned* a, unsigned b0, unsigned b1) {
#define WARPLINE_MMA(type)                                         \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])             \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (Bfloat) {
    WARPLINE_MMA("bf16");
  } else {
    WARPLINE_MMA("f16");
  }
#undef WARPLINE_MMA
}

/// Four matrices of 16-bit elements. Lane l gives the shared address of row l % 8 of matrix l / 8.
template <bool Transpose>
WARPLINE_DEVICE void load_matrices(unsigned* to, unsigned row) {
#define WARPLINE_LDMATRIX(option)                                                        \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
               : "r"(row)                                                                \
               : "memory")
  if constexpr (Transpose) {
    WARPLINE_LDMATRIX(".trans");
  } else {
    WARPLINE_LDMATRIX("");
  }
#undef WARPLINE_LDMATRIX
}

/// The reverse (sm_90).
template <bool Transpose>
WARPLINE_DEVICE void store_matrices(unsigned row, const unsigned* from) {
#define WARPLINE_STMATRIX(option)                                                        \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" option ".shared.b16 [%0], {%1,%2,%3,%4};" \
               :                                                                         \
               : "r"(row), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])        \
               : "memory")
  if constexpr (Transpose) {
    WARPLINE_STMATRIX(".trans");
  } else {
    WARPLINE_STMATRIX("");
  }
#undef WARPLINE_STMATRIX
}

/// The lane's register of the transpose of one matrix.
WARPLINE_DEVICE unsigned transpose_matrix(unsigned pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

}  // namespace ptx
WARPLINE_END
