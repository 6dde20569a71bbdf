// C = alpha * A * B^T + beta * C, by the step of the ladder and the tile that suit the shape.
#pragma once

#include <algorithm>

#include "multistage.cuh"
#include "persistent.cuh"

namespace gemm {

template <class T>
struct candidate {
  double cost;
  void (*multiply)(const problem<T>&, cudaStream_t, bool);
};

/// The time of plan `P` goes with its rounds of tiles. `speed` is its rate beside the largest
/// tile's: smaller ones load more for each product.
template <class P, class T>
candidate<T> rate(const problem<T>& p, double speed, int sms = wl::facts().sms) {
  const int64_t rounds = wl::ceil_div(P::tiles::count(p.m, p.n), sms);
  return {static_cast<double>(rounds * P::rows * P::columns) / speed, persistent::multiply<T, P>};
}

template <class T>
void multiply(const problem<T>& p, cudaStream_t stream) {
  using persistent::plan;
  // Without their budgets, as under -rdc or -G, the later steps would spill their sums.
  if (!wl::has_wgmma() || !wl::has_register_budgets()) return multistage::multiply(p, stream);

  const int sms = wl::sms_of(stream);
  const auto best = (::std::min)({gemm::rate<plan<T, 2, 256>>(p, 1, sms),
                                  gemm::rate<plan<T, 3, 192>>(p, 0.99, sms),
                                  gemm::rate<plan<T, 2, 128, 1>>(p, 0.85, sms),
                                  gemm::rate<plan<T, 2, 64, 1>>(p, 0.55, sms)},
                                 [](const auto& x, const auto& y) { return x.cost < y.cost; });
  // Rows that straddle L2's lines cost twice the requests, which multicast wins back. Otherwise it
  // saves less than a cluster costs to launch and to keep in step.
  const auto straddles = [](const T* data, int64_t pitch) {
    return (reinterpret_cast<uintptr_t>(data) | (static_cast<size_t>(pitch) * sizeof(T))) % 128 !=
           0;
  };
  best.multiply(p, stream, straddles(p.a, p.a_pitch) || straddles(p.b, p.b_pitch));
}

}  // namespace gemm
