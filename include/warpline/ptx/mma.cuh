// The warp's matrix instructions, and the moves of 8 x 8 matrices that feed them.
#pragma once

#include <warpline/core/tf32.cuh>

WARPLINE_BEGIN
namespace ptx {

// clang-format off
/// Expands `form(the sums' constraint, dense K, sparse K, sum, types)` for the types `A` and `B`.
#define WARPLINE_MIXED(form, kind, sum, One, one, other)                                  \
  if constexpr (is_same_v<A, One> && is_same_v<B, One>) { form(kind, 32, 64, sum, one one); } \
  else if constexpr (is_same_v<A, One>) { form(kind, 32, 64, sum, one other); }           \
  else if constexpr (is_same_v<B, One>) { form(kind, 32, 64, sum, other one); }           \
  else { form(kind, 32, 64, sum, other other); }
#define WARPLINE_FOR_TYPES(form)                                                          \
  using ::cuda::std::is_same_v;                                                           \
  if constexpr (is_same_v<A, __half>) { form("+f", 16, 32, ".f32", ".f16.f16"); }         \
  else if constexpr (is_same_v<A, __nv_bfloat16>) { form("+f", 16, 32, ".f32", ".bf16.bf16"); } \
  else if constexpr (is_same_v<A, tf32>) { form("+f", 8, 16, ".f32", ".tf32.tf32"); }     \
  else if constexpr (detail::is_int8<A>) { WARPLINE_MIXED(form, "+r", ".s32", signed char, ".s8", ".u8") } \
  else { WARPLINE_MIXED(form, "+f", ".f32", __nv_fp8_e4m3, ".e4m3", ".e5m2") }

#define WARPLINE_DENSE(kind, k, sparse_k, sum, types)                                     \
  asm("mma.sync.aligned.m16n8k" #k ".row.col" sum types sum                               \
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                            \
      : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3])                                    \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#define WARPLINE_SPARSE(kind, k, sparse_k, sum, types)                                    \
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k" #sparse_k ".row.col" sum types sum   \
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, %13;"          \
      : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3])                                    \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]),      \
        "r"(b[3]), "r"(pattern), "n"(Pair))
// clang-format on

/// 16 x 8 sums, four a thread, over 32 bytes of K (sm_80, and for fp8 sm_89).
template <class A, class B, class Sum>
WARPLINE_DEVICE void mma(Sum* d, const unsigned* a, unsigned b0, unsigned b1) {
  WARPLINE_FOR_TYPES(WARPLINE_DENSE)
}

/// The same over 64 bytes, of which `a` holds half. `Pair` says which two of every four lanes give
/// the pattern of 16-bit elements.
template <class A, class B, int Pair, class Sum>
WARPLINE_DEVICE void sparse_mma(Sum* d, const unsigned* a, const unsigned* b, unsigned pattern) {
  WARPLINE_FOR_TYPES(WARPLINE_SPARSE)
}

#undef WARPLINE_SPARSE
#undef WARPLINE_DENSE
#undef WARPLINE_FOR_TYPES
#undef WARPLINE_MIXED

/// The same over 8 doubles. Before sm_90 an instruction does a quarter of that.
template <class A, class B>
WARPLINE_DEVICE void mma(double* d, const double* a, double b0, double b1) {
  if constexpr (WARPLINE_ARCH >= 900) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b0), "d"(b1));
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      double* const row = d + (i % 2 == 0 ? 0 : 2);
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
          : "+d"(row[0]), "+d"(row[1])
          : "d"(a[i]), "d"(i < 2 ? b0 : b1));
    }
  }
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
