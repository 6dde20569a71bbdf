// C = alpha * A * B^T + beta * C, by the method and the tile that suit the shape.
#pragma once

#include <algorithm>

#include <warpline/kernels/gemm/choice.cuh>
#include <warpline/kernels/gemm/multistage.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// Queues the product. It needs a build for sm_80 or newer, and for sm_90a to use wgmma. Addresses
/// and pitches are multiples of 16 bytes, and C overlaps neither A nor B.
template <class T>
void multiply(const problem<T>& p, cudaStream_t stream) {
  using persistent::plan;
  // Without their budgets, as under -rdc or -G, the persistent kernel would spill its sums.
  if (!wl::has_wgmma() || !wl::has_register_budgets()) return multistage::multiply(p, stream);

  const int sms = wl::sms_of(stream);
  const auto best = (::std::min)({detail::rate<plan<T, 2, 256>>(p, 1, sms),
                                  detail::rate<plan<T, 3, 192>>(p, 0.99, sms),
                                  detail::rate<plan<T, 2, 128, 1>>(p, 0.85, sms),
                                  detail::rate<plan<T, 2, 64, 1>>(p, 0.55, sms)},
                                 [](const auto& x, const auto& y) { return x.cost < y.cost; });
  // Rows that are not aligned to the 128-byte lines of L2 need twice the requests, and multicast
  // wins that back. With aligned rows it saves less than a cluster costs to launch and keep in
  // step.
  const auto straddles = [](const T* data, int64_t pitch) {
    return (reinterpret_cast<uintptr_t>(data) | (static_cast<size_t>(pitch) * sizeof(T))) % 128 !=
           0;
  };
  best.multiply(p, stream, straddles(p.a, p.a_pitch) || straddles(p.b, p.b_pitch));
}

}  // namespace kernels::gemm
WARPLINE_END
