// The library's GEMM in namespace `gemm`, and the simplest way to choose a plan of step 3.
#pragma once

#include <warpline/kernels/gemm.cuh>

#include "multistage.cuh"
#include "persistent.cuh"

namespace gemm {

using ::warpline::kernels::gemm::multiply;  // NOLINT(misc-unused-using-decls)

template <class T>
struct candidate {
  double cost;
  void (*multiply)(const problem<T>&, cudaStream_t, bool);
};

/// The cost of plan `P`: its rounds of tiles, times a tile's area, over `speed`. That is its rate
/// relative to the largest tile's; smaller tiles load more for each product.
template <class P, class T>
candidate<T> rate(const problem<T>& p, double speed, int sms = wl::facts().sms) {
  const int64_t rounds = wl::ceil_div(P::tiles::count(p.m, p.n), sms);
  return {static_cast<double>(rounds * P::rows * P::columns) / speed, persistent::multiply<T, P>};
}

}  // namespace gemm
