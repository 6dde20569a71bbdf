// Routes each token to the best 8 of 256 experts, and weighs them by a softmax over all 256.
#pragma once

#include <warpline/warpline.cuh>

namespace moe_router {

namespace wl = warpline;
namespace cg = cooperative_groups;

inline constexpr int experts = 256;
inline constexpr int chosen = 8;
inline constexpr int warps = 4;  // One for each token.

static __global__ void __launch_bounds__(32 * warps)
    kernel(const float* __restrict__ logits, int64_t tokens, int* ids, float* weights) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int64_t token = (int64_t{blockIdx.x} * warps) + warp.meta_group_rank();
  if (token >= tokens) return;
  const auto x = wl::load_items<experts / 32>(warp, logits + (token * experts));
  const auto best = wl::top_k<chosen>(warp, x);
  const auto weigh = [top = best[0].value](float logit) { return wl::fast_exp(logit - top); };
  const float sum = wl::reduce(warp, x.map(weigh), wl::plus{});
  if (const auto lane = static_cast<int>(warp.thread_rank()); lane < chosen) {
    ids[(token * chosen) + lane] = best[lane].index;
    weights[(token * chosen) + lane] = weigh(best[lane].value) / sum;
  }
}

/// `logits` has a row of `experts` for each token, and `ids` and `weights` one of `chosen`, best
/// first.
inline void route(const float* logits, int64_t tokens, int* ids, float* weights,
                  cudaStream_t stream) {
  if (tokens == 0) return;
  wl::launch(wl::config(stream).grid(wl::ceil_div(tokens, warps)).block(32 * warps), kernel, logits,
             tokens, ids, weights);
}

}  // namespace moe_router
