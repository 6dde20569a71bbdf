// Two ways for every thread of a grid to get a sum of doubles. Both are also grid barriers.
#pragma once

#include "support/bench.cuh"

namespace bench {

struct our_grid_sum {
  static constexpr const char* name = "warpline";
  using memory = wl::grid_scratch<double>*;
  wl::grid_scratch<double>::handle opened;

  __device__ explicit our_grid_sum(memory scratch) : opened(scratch->open(cg::this_grid())) {}
  __device__ double operator()(double x) {
    return wl::reduce(cg::this_grid(), x, wl::plus{}, opened);
  }
};

__device__ inline void write_block_sum(double* shares, double x) {
  x = wl::reduce(cg::this_thread_block(), x, wl::plus{});
  if (threadIdx.x == 0) shares[blockIdx.x] = x;
}

__device__ inline double sum_of_blocks(const double* shares) {
  double sum = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) sum += shares[i];
  return wl::reduce(cg::this_thread_block(), sum, wl::plus{});
}

/// The same block reductions around one `grid.sync()`. The memory has two sums for each block,
/// which calls use alternately.
struct cg_grid_sum {
  static constexpr const char* name = "cg_sync_and_read";
  using memory = double*;
  double* shares;
  unsigned side = 0;

  __device__ explicit cg_grid_sum(memory both_sides) : shares(both_sides) {}
  __device__ double operator()(double x) {
    side = gridDim.x - side;
    write_block_sum(shares + side, x);
    cg::this_grid().sync();
    return sum_of_blocks(shares + side);
  }
};

}  // namespace bench
