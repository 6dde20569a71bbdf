// The arguments of a GEMM, their checks, and the tiles of A and B that every method loads.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// C = `alpha` * A * B^T + `beta` * C, all row-major. `a` is `m` x `k`, `b` is `n` x `k`, and `c`
/// is `m` x `n`. `T` is `__half` or `__nv_bfloat16`, and sums are floats. As in BLAS, with a beta
/// of 0 C is not read, and with an alpha of 0 A and B are not.
template <class T>
struct problem {
  int m, n, k;
  const T* a;
  int64_t a_pitch;  ///< Elements from one row to the next.
  const T* b;
  int64_t b_pitch;  ///< The same for B.
  T* c;
  int64_t c_pitch;  ///< The same for C.
  float alpha = 1;
  float beta = 0;
};

/// How much of k a stage holds: 128 bytes, one row of the widest swizzle.
inline constexpr int depth = 64;

/// A tile of A or B.
template <class T, int Rows>
using operand = wl::swizzled_tile<T, 128, Rows, depth>;

/// A stage: the tiles `a` and `b` that one step along k adds to `Rows` x `Columns` of C.
template <class T, int Rows, int Columns>
struct operands {
  operand<T, Rows> a;
  operand<T, Columns> b;
};

/// `p`, but with a k of 0 and an alpha of 1 if either was 0. The kernel then reads neither A nor B,
/// and never multiplies by zero something that is not finite.
template <class T>
problem<T> simplified(problem<T> p) {
  if (p.k == 0 || (p.alpha == 0 && p.k > 0)) {
    p.k = 0;
    p.alpha = 1;
  }
  return p;
}

/// Throws `wl::error` for a problem that no method can take. Returns whether there is work to do.
template <class T, class Kernel>
bool accept(const problem<T>& p, Kernel kernel) {
  const auto matrix = [](const char* name, const T* data, int rows, int columns, int64_t pitch) {
    const auto checked = wl::require_matrix(name, data, rows, columns, pitch);
    wl::require(pitch % wl::vec<T>::size == 0, name, " has a pitch of ", pitch,
                " elements, but it must be a multiple of 16 bytes");
    wl::require(checked.begin % 16 == 0, name, " must be aligned to 16 bytes");
    return checked;
  };
  const auto c = matrix("c", p.c, p.m, p.n, p.c_pitch);
  wl::require_apart(c, matrix("a", p.a, p.m, p.k, p.a_pitch));
  wl::require_apart(c, matrix("b", p.b, p.n, p.k, p.b_pitch));
  wl::require(wl::facts(kernel).arch >= 80, "gemm needs a build for sm_80 or newer");
  return p.m > 0 && p.n > 0;
}

}  // namespace kernels::gemm
WARPLINE_END
