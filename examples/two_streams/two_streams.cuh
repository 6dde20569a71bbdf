// Two kernels that fill each other's gaps: one runs out of shared memory long before it runs out of
// warps, and the other needs none.
#pragma once

#include <warpline/warpline.cuh>

namespace two_streams {

namespace wl = warpline;
namespace cg = cooperative_groups;

constexpr int table_size = 12 * 1024;  // 48 KB.

__host__ __device__ inline unsigned scramble(unsigned x) { return (x * 1664525U) + 1013904223U; }

/// Follows a chain of look-ups in shared memory, so it mostly waits.
static __global__ void chase(int steps, unsigned* out) {
  auto& table = wl::dynamic_shared<unsigned[table_size]>();
  wl::for_each(cg::this_thread_block(), table_size,
               [&](int i) { table[i] = scramble(i) % table_size; });
  __syncthreads();
  unsigned at = blockIdx.x % table_size;
  for (int i = 0; i < steps; ++i) at = table[at];
  out[cg::this_grid().thread_rank()] = at;
}

/// Only arithmetic.
static __global__ void churn(int steps, unsigned* out) {
  unsigned x = cg::this_grid().thread_rank();
  for (int i = 0; i < steps; ++i) x = scramble(x) ^ (x >> 7);
  out[cg::this_grid().thread_rank()] = x;
}

/// Sizes the second grid to what the first leaves free.
struct plan {
  wl::occupancy_report first =
      wl::occupancy(wl::config().block(256).shared<unsigned[table_size]>(), chase);
  int beside = first.fit_beside(wl::occupancy(wl::config().block(256), churn).block);

  int chase_threads() const { return first.blocks_per_sm * first.device.sms * 256; }
  int churn_threads() const { return std::max(beside, 1) * first.device.sms * 256; }

  void launch(int steps, unsigned* chased, unsigned* churned, cudaStream_t one,
              cudaStream_t other) const {
    wl::launch(wl::config(one)
                   .grid(chase_threads() / 256)
                   .block(256)
                   .carve_out(100)
                   .shared<unsigned[table_size]>(),
               chase, steps, chased);
    wl::launch(wl::config(other).grid(churn_threads() / 256).block(256).carve_out(100), churn,
               steps, churned);
  }
};

}  // namespace two_streams
