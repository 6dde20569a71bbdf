// Lesson 3: two buffers, so that one is filled while the other is read.
#pragma once

#include "2_async_copy.cuh"

namespace tutorial {

static __global__ void double_buffered(const problem p) {
  __shared__ tile buffers[2];
  __shared__ wl::barrier full[2];  // A phase ends when that buffer's rows have landed.
  __shared__ wl::barrier read;     // A phase ends when every thread has read the current buffer.
  const auto block = wl::block_team<warps>();
  const lane_columns x(p);
  for (wl::barrier* bar : {&full[0], &full[1], &read}) bar->init(block);
  const int64_t step = int64_t{gridDim.x} * tile_rows;
  const auto fetch = [&](int b, int64_t top) {
    if (top >= p.rows) return;
    wl::copy_async(block, buffers[b].data(), p.a + (top * columns),
                   {(p.rows - top) * columns, tile::size}, full[b]);
    full[b].arrive();
  };

  int64_t top = int64_t{blockIdx.x} * tile_rows;
  fetch(0, top);
  fetch(1, top + step);
  for (wl::phase filled[2]; top < p.rows;) {
#pragma unroll
    for (int b = 0; b < 2 && top < p.rows; ++b, top += step) {
      full[b].wait(filled[b]);
      const float2 sums = lane_sums(buffers[b], x);
      const auto token = read.arrive();
      finish_rows(p, top, sums);  // It needs no buffer, so it goes between arriving and waiting.
      read.wait(token);
      fetch(b, top + (2 * step));
    }
  }
}

inline void lesson_3(const problem& p, cudaStream_t stream) {
  wl::launch(one_block_per_sm(stream).block(32 * warps), double_buffered, p);
}

}  // namespace tutorial
