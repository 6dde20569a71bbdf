// A chain of small kernels, each of which starts and reads its own input while the last still runs.
#pragma once

#include <warpline/warpline.cuh>

namespace dependent_chain {

namespace wl = warpline;
namespace cg = cooperative_groups;

static __global__ void kernel(const unsigned* weights, const unsigned* in, unsigned* out,
                              int count) {
  wl::allow_next_kernel();
  const auto i = static_cast<int>(cg::this_grid().thread_rank());
  const unsigned weight = i < count ? weights[i] : 0;  // No kernel of the chain writes these.
  wl::wait_for_previous_kernel();
  if (i < count) out[i] = (in[i] * weight) + in[(i + 1) % count];
}

/// Runs `layers` layers, back and forth between `a` and `b`, and returns the one with the result.
inline unsigned* run(const unsigned* weights, unsigned* a, unsigned* b, int count, int layers,
                     bool overlap, cudaStream_t stream) {
  auto how = wl::config(stream).grid(wl::ceil_div(count, 256)).block(256);
  for (int layer = 0; layer < layers; ++layer) {
    wl::launch(how, kernel, weights, a, b, count);
    if (overlap) how.dependent();  // Not the first: the caller's last kernel may write the weights.
    std::swap(a, b);
  }
  return a;
}

}  // namespace dependent_chain
