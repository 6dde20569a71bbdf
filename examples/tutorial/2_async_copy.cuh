// Lesson 2: the block copies 16 rows at a time to shared memory, so twice as many are on their way.
#pragma once

#include "1_warp_reduction.cuh"

namespace tutorial {

constexpr int tile_rows = 2 * warps;
using tile = wl::tile<float, tile_rows, columns>;

/// The lane's sums for its warp's two rows of a tile.
__device__ inline float2 lane_sums(const tile& t, const lane_columns& x) {
  const int own = 2 * static_cast<int>(threadIdx.x / 32 % warps);
  return {x.times(&t(own, 0)), x.times(&t(own + 1, 0))};
}

/// `top` is the tile's first row.
__device__ inline void finish_rows(const problem& p, int64_t top, float2 sums) {
  const int own = 2 * static_cast<int>(threadIdx.x / 32 % warps);
  finish_row(p, top + own, sums.x);
  finish_row(p, top + own + 1, sums.y);
}

static __global__ void copied(const problem p) {
  __shared__ tile buffer;
  const auto block = wl::block_team<warps>();
  const lane_columns x(p);
  const int64_t step = int64_t{gridDim.x} * tile_rows;
  for (int64_t top = int64_t{blockIdx.x} * tile_rows; top < p.rows; top += step) {
    wl::copy_async(block, buffer.data(), p.a + (top * columns),
                   {(p.rows - top) * columns, tile::size});
    wl::wait_copies(block);
    finish_rows(p, top, lane_sums(buffer, x));
    block.sync();  // The next copy must not overwrite rows that another warp is reading.
  }
}

inline void lesson_2(const problem& p, cudaStream_t stream) {
  wl::launch(one_block_per_sm(stream).block(32 * warps), copied, p);
}

}  // namespace tutorial
