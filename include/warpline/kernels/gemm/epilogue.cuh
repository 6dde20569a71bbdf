// From sums to C: alpha, the gate, beta, the caller's epilogues, and rounding, in that order.
//
// Both forms here round in the same places, so every method turns equal sums into equal bits.
#pragma once

#include <warpline/kernels/gemm/job.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

template <class Job>
__device__ __forceinline__ float through_gate(const Job& job, float x, float up, position at) {
  return __fmul_rn(job.gate.activation(x, at), __fmul_rn(up, job.p.alpha));
}

/// Calls `change(element, cell, position)` for the elements of `f` that lie within C. `at` is where
/// the fragment starts.
template <class Job, class Fragment, class Change>
__device__ __forceinline__ void each_within(const Job& job, Fragment& f, wl::matrix_tile at,
                                            Change change) {
  const int rows = at.row_end - at.row;
  const int columns = job.p.n - at.column;
  const auto visit = [&](float& x, wl::cell c) {
    change(x, c, position{at.row + c.row, at.column + c.column, at.matrix});
  };
  if (rows >= Fragment::rows && columns >= Fragment::columns) {
    f.each(visit);  // Without tests between them, an epilogue's loads go out together.
  } else {
    f.each([&](float& x, wl::cell c) {
      if (c.row < rows && c.column < columns) visit(x, c);
    });
  }
}

/// The values for C from a fragment of sums that starts at `at`, and in the gated form from the
/// second product's, `up`. All of `group`, which holds them, calls it.
template <class Job, class Group, class Fragment>
__device__ __forceinline__ Fragment finished(const Job& job, const Group& group, Fragment sums,
                                             [[maybe_unused]] const Fragment& up,
                                             wl::matrix_tile at) {
  const auto& p = job.p;
  if (p.alpha != 1) sums.each([&](float& x, wl::cell) { x = __fmul_rn(x, p.alpha); });
  if constexpr (Job::is_gated) {
    detail::each_within(job, sums, at, [&](float& x, wl::cell c, position place) {
      x = detail::through_gate(job, x, up[c], place);
    });
  }
  if (p.beta != 0) {
    const auto* const c = job.c_at(at.matrix, at.row, at.column);
    const auto add = [&](const auto& old) {
      sums.each([&](float& x, wl::cell own) { x = ::fmaf(p.beta, old[own], x); });
    };
    const int rows = at.row_end - at.row;
    if constexpr (::std::is_same_v<typename Job::out, float>) {
      add(wl::load_fragment<Fragment>(group, c, rows, p.n - at.column, p.c_pitch));
    } else {
      add(wl::packed_fragment<typename Job::out, Fragment>(group, c, rows, p.n - at.column,
                                                           p.c_pitch));
    }
  }
  if constexpr (Job::has_epilogue) {
    detail::each_within(job, sums, at,
                        [&](float& x, wl::cell, position place) { x = job.epilogue(x, place); });
  }
  return sums;
}

/// Writes four elements of C from `at` on, as far as they lie within it.
template <class Job>
__device__ __forceinline__ void write_four(const Job& job, position at, wl::vec<float> sums,
                                           [[maybe_unused]] wl::vec<float> ups) {
  using Out = typename Job::out;
  const auto& p = job.p;
  Out* const c = job.c_at(at.matrix, at.row, at.column);
  const auto value = [&](int i, bool adds_c) {
    const position own{at.row, at.column + i, at.matrix};
    float x = __fmul_rn(sums[i], p.alpha);
    if constexpr (Job::is_gated) x = detail::through_gate(job, x, ups[i], own);
    if (adds_c) x = ::fmaf(p.beta, wl::convert<float>(c[i]), x);
    return wl::convert<Out>(job.epilogue(x, own));
  };
  if (at.column + 4 <= p.n && p.beta == 0) {
    *reinterpret_cast<wl::vec<Out, 4>*>(c) = {
        {value(0, false), value(1, false), value(2, false), value(3, false)}};
    return;
  }
  wl::vec<Out, 4> values;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (at.column + i < p.n) values[i] = value(i, p.beta != 0);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (at.column + i < p.n) c[i] = values[i];
  }
}

/// Every thread of the tile's blocks calls it, after the sums have been put. It writes the part of
/// `tile` that starts at `own`.
template <class Job, class Meeting>
__device__ __forceinline__ void write_totals(const Job& job, const Meeting& sums,
                                             wl::matrix_tile tile, wl::matrix_tile own) {
  const auto write = [&](int row, int column, wl::vec<float> x, wl::vec<float> up = {}) {
    const position at{tile.row + row, tile.column + column, tile.matrix};
    if (at.row >= own.row && at.column >= own.column) detail::write_four(job, at, x, up);
  };
  if constexpr (Job::is_gated) {
    sums.finish_in_pairs(write);
  } else {
    sums.finish(write);
  }
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
