// Lesson 1: y = A x, with a warp for each row of A.
#pragma once

#include <warpline/warpline.cuh>

namespace tutorial {

namespace wl = warpline;
namespace cg = cooperative_groups;

constexpr int columns = 256;
constexpr int warps = 8;

/// `a` has `rows` rows of `columns` floats, and is aligned to 16 bytes.
struct problem {
  const float* a;
  const float* x;
  float* y;
  int rows;
};

/// A lane takes every 32nd column, and keeps those elements of x in registers.
struct lane_columns {
  float x[columns / 32];

  __device__ explicit lane_columns(const problem& p) {
    for (int i = 0; i < columns / 32; ++i) x[i] = p.x[(32 * i) + (threadIdx.x % 32)];
  }

  __device__ float times(const float* row) const {
    float sum = 0;
    for (int i = 0; i < columns / 32; ++i) sum += row[(32 * i) + (threadIdx.x % 32)] * x[i];
    return sum;
  }
};

/// A whole warp calls it. Adds up the lanes' sums, and stores the total if the row exists.
__device__ inline void finish_row(const problem& p, int64_t row, float sum) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const float total = wl::reduce(warp, sum, wl::plus{});
  if (warp.thread_rank() == 0 && row < p.rows) p.y[row] = total;
}

static __global__ void direct(const problem p) {
  const lane_columns x(p);
  const int64_t step = int64_t{gridDim.x} * warps;
  for (int64_t row = (blockIdx.x * warps) + (threadIdx.x / 32); row < p.rows; row += step)
    finish_row(p, row, x.times(p.a + (row * columns)));
}

/// Every lesson runs one block on each SM.
inline wl::config one_block_per_sm(cudaStream_t stream) {
  return wl::config(stream).grid(wl::sms_of(stream));
}

inline void lesson_1(const problem& p, cudaStream_t stream) {
  wl::launch(one_block_per_sm(stream).block(32 * warps), direct, p);
}

}  // namespace tutorial
