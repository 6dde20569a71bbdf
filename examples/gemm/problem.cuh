// What every step of the GEMM ladder shares: the library's arguments, the tiles, and the epilogue.
#pragma once

#include <warpline/kernels/gemm/problem.cuh>

namespace gemm {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::gemm::problem;
using ::warpline::kernels::gemm::detail::simplified;
// NOLINTEND(misc-unused-using-decls)

/// Throws `wl::error` for a problem that no step can take. Returns whether there is work to do.
template <class T, class Kernel>
bool accept(const problem<T>& p, Kernel kernel) {
  wl::kernels::gemm::detail::require_matrices(p);
  wl::require(wl::facts(kernel).arch >= 80, "gemm needs a build for sm_80 or newer");
  return p.m > 0 && p.n > 0;
}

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

/// The columns of C that one TMA store takes.
inline constexpr int piece_width = 64;

/// The tile in which those columns wait for the store.
template <class T, int Rows>
using piece = wl::swizzled_tile<T, 128, Rows, piece_width>;

/// Returns `alpha * sums + beta * C`. `sums` is the fragment of A * B^T that starts at (row,
/// column), and `group` is the warp or warpgroup that holds it. All its members call.
template <class Group, class T, class Fragment>
__device__ __forceinline__ Fragment result(const Group& group, const problem<T>& p, Fragment sums,
                                           int row, int column) {
  if (p.alpha != 1) sums.each([&](float& x, wl::cell) { x *= p.alpha; });
  if (p.beta != 0) {
    const wl::packed_fragment<T, Fragment> old(group, p.c + (row * p.c_pitch) + column, p.m - row,
                                               p.n - column, p.c_pitch);
    sums.each([&](float& x, wl::cell at) { x += p.beta * old[at]; });
  }
  return sums;
}

/// Rounds that `result`, and writes it to C straight from registers, clipped at the edges.
template <class Group, class T, class Fragment>
__device__ __forceinline__ void write(const Group& group, const problem<T>& p, const Fragment& sums,
                                      int row, int column) {
  wl::pack<T>(gemm::result(group, p, sums, row, column))
      .store(p.c + (row * p.c_pitch) + column, p.m - row, p.n - column, p.c_pitch);
}

/// Rounds a `result` and writes it to `c` at (row, column), one piece at a time. `out` is the
/// writer of a store ring of pieces, and its whole group calls.
template <class Writer, class T, class Fragment>
__device__ __forceinline__ void write_by_tma(Writer& out,
                                             const wl::sink<piece<T, Fragment::rows>>& c,
                                             const Fragment& sums, int row, int column) {
#pragma unroll
  for (int j = 0; j < Fragment::columns / piece_width; ++j) {
    wl::pack<T>(wl::column_piece<piece_width>(sums, j)).store(out.acquire());
    out.store(c, {row, column + (j * piece_width)});
  }
}

}  // namespace gemm
