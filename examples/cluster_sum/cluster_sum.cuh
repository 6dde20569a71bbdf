// Sums long rows, with a cluster of blocks on each. Without clusters, one block takes a row.
#pragma once

#include <warpline/warpline.cuh>

namespace cluster_sum {

namespace wl = warpline;

static __global__ void kernel(const float* in, int rows, int columns, float* out) {
  __shared__ wl::cluster_scratch<float> scratch;
  const auto cluster = wl::this_cluster();
  auto opened = scratch.open(cluster);
  const auto clusters = static_cast<int>(gridDim.x / cluster.num_blocks());
  for (int64_t row = blockIdx.x / cluster.num_blocks(); row < rows; row += clusters) {
    float sum = 0;
    wl::for_each(cluster, columns, [&](int i) { sum += in[(row * columns) + i]; });
    sum = wl::reduce(cluster, sum, wl::plus{}, opened);
    if (cluster.thread_rank() == 0) out[row] = sum;
  }
}

inline void sum_rows(const float* in, int rows, int columns, float* out, cudaStream_t stream) {
  auto how = wl::config(stream).block(256).fill_device();
  unsigned blocks = 8;
  while (blocks > 1 && !wl::can_launch(how.cluster(blocks), kernel)) blocks /= 2;
  wl::launch(how.cluster(blocks).fill_device(int64_t{rows} * blocks), kernel, in, rows, columns,
             out);
}

}  // namespace cluster_sum
