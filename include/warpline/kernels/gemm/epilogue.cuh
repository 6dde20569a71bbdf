// From sums to C: scales, alpha, the gate, beta, the caller's epilogues, and rounding, in that
// order.
//
// Both forms here round in the same places, so every method turns equal sums into equal bits.
#pragma once

#include <warpline/kernels/gemm/job.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// `x` plus `beta` times `old`, rounded once.
template <class Value>
__device__ __forceinline__ Value with_old(Value x, Value beta, Value old) {
  if constexpr (::std::is_same_v<Value, int>) {
    return detail::sum_of(x, detail::times(beta, old));
  } else {
    return ::fma(beta, old, x);
  }
}

/// A sum times its scales, if the job has any. `of_up` says that it is the second product's.
template <class Job, class Value>
__device__ __forceinline__ Value scaled([[maybe_unused]] const Job& job, Value x,
                                        [[maybe_unused]] place at, [[maybe_unused]] bool of_up) {
  if constexpr (Job::has_scales) {
    const auto read = [&](const scale& s, int row) -> Value {
      return (s.values + (at.matrix * s.stride))[row * s.step];
    };
    const scales& all = job.stored.scaling;
    const Value product = detail::times(detail::times(x, read(all.a, at.row)),
                                        read(of_up ? all.up : all.b, at.column));
    if (job.p.k != 0) x = product;  // Without a product, a scale that is not finite must not count.
  }
  return x;
}

template <class Job, class Value>
__device__ __forceinline__ Value through_gate(const Job& job, Value x, typename Job::sum up,
                                              place at) {
  const Value second = detail::scaled(job, static_cast<Value>(up), at, true);
  return detail::times(static_cast<Value>(job.gate.activation(x, at)),
                       detail::times(second, job.p.alpha));
}

/// Calls `change(element, cell, place)` for the elements of `f` that lie within C. `at` is where
/// the fragment starts.
template <class Job, class Fragment, class Change>
__device__ __forceinline__ void each_within(const Job& job, Fragment& f, wl::matrix_tile at,
                                            Change change) {
  const int rows = at.row_end - at.row;
  const int columns = job.p.n - at.column;
  const auto visit = [&](auto& x, wl::cell c) {
    change(x, c, place{at.row + c.row, at.column + c.column, at.matrix});
  };
  if (rows >= Fragment::rows && columns >= Fragment::columns) {
    f.each(visit);  // Without tests between them, an epilogue's loads go out together.
  } else {
    f.each([&](auto& x, wl::cell c) {
      if (c.row < rows && c.column < columns) visit(x, c);
    });
  }
}

/// What the caller's epilogues get from a fragment of sums that starts at `at`, and in the gated
/// form from the second product's, `up`. All of `group`, which holds them, calls it.
template <class Job, class Group, class Fragment>
__device__ __forceinline__ auto before_epilogues(const Job& job, const Group& group,
                                                 const Fragment& given,
                                                 [[maybe_unused]] const Fragment& up,
                                                 wl::matrix_tile at) {
  const auto& p = job.p;
  using Value = typename Job::value;
  using values = wl::fragment<Fragment::warps, Fragment::rows, Fragment::columns, Value>;
  values sums(group);
  sums.each([&](Value& x, wl::cell c) { x = static_cast<Value>(given[c]); });
  if constexpr (Job::has_scales) {
    detail::each_within(job, sums, at, [&](Value& x, wl::cell, place own) {
      x = detail::scaled(job, x, own, false);
    });
  }
  if (p.alpha != 1) sums.each([&](Value& x, wl::cell) { x = detail::times(x, p.alpha); });
  if constexpr (Job::is_gated) {
    detail::each_within(job, sums, at, [&](Value& x, wl::cell c, place own) {
      x = detail::through_gate(job, x, up[c], own);
    });
  }
  if (p.beta != 0) {
    const auto* const c = job.c_at(at.matrix, at.row, at.column);
    const auto add = [&](const auto& old) {
      sums.each([&](Value& x, wl::cell own) { x = detail::with_old(x, p.beta, old[own]); });
    };
    const int rows = at.row_end - at.row;
    if constexpr (sizeof(typename Job::out) != 2) {
      add(wl::load_fragment<values>(group, c, rows, p.n - at.column, p.c_pitch));
    } else {
      add(wl::packed_fragment<typename Job::out, values>(group, c, rows, p.n - at.column,
                                                         p.c_pitch));
    }
  }
  return sums;
}

/// The same after those epilogues.
template <class Job, class Group, class Fragment>
__device__ __forceinline__ auto finished(const Job& job, const Group& group, const Fragment& given,
                                         const Fragment& up, wl::matrix_tile at) {
  using Value = typename Job::value;
  auto sums = detail::before_epilogues(job, group, given, up, at);
  if constexpr (Job::has_epilogue) {
    detail::each_within(job, sums, at,
                        [&](Value& x, wl::cell, place own) { x = job.epilogue(x, own); });
  }
  return sums;
}

/// Writes four elements of C from `at` on, as far as they lie within it.
template <class Job>
__device__ __forceinline__ void write_four(const Job& job, place at,
                                           wl::vec<typename Job::sum, 4> sums,
                                           [[maybe_unused]] wl::vec<typename Job::sum, 4> ups) {
  using Out = typename Job::out;
  using Value = typename Job::value;
  const auto& p = job.p;
  Out* const c = job.c_at(at.matrix, at.row, at.column);
  const auto value = [&](int i, bool adds_c) {
    const place own{at.row, at.column + i, at.matrix};
    Value x = detail::times(detail::scaled(job, static_cast<Value>(sums[i]), own, false), p.alpha);
    if constexpr (Job::is_gated) x = detail::through_gate(job, x, ups[i], own);
    if (adds_c) x = detail::with_old(x, p.beta, wl::convert<Value>(c[i]));
    if constexpr (sizeof(Out) == 1) {
      return wl::round_to<Out>(job.epilogue(x, own));
    } else {
      return wl::convert<Out>(job.epilogue(x, own));
    }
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
  using four = wl::vec<typename Job::sum, 4>;
  const auto write = [&](int row, int column, four x, four up = {}) {
    const place at{tile.row + row, tile.column + column, tile.matrix};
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
