// A producer warp and consumer warps share two buffers, on bare barriers.
// pipeline_double_buffer does the same on a pipeline.
#pragma once

#include <warpline/warpline.cuh>

namespace barrier_double_buffer {

namespace wl = warpline;
namespace cg = cooperative_groups;

constexpr int size = 2048;
using teams = wl::partition<1, 4>;

static __global__ void __launch_bounds__(teams::threads)
    kernel(const float* in, int64_t count, float* out) {
  __shared__ __align__(16) float buffers[2][size];
  __shared__ wl::barrier full[2];
  __shared__ wl::barrier empty[2];
  for (int b = 0; b < 2; ++b) {
    full[b].init(cg::this_thread_block(), teams::team<0>::threads);
    empty[b].init(cg::this_thread_block(), teams::team<1>::threads);
  }
  const int64_t step = int64_t{gridDim.x} * size;

  teams::run(
      [&](teams::team<0> producer) {
        wl::phase emptied[2] = {wl::phase::before_first(), wl::phase::before_first()};
        for (int64_t at = int64_t{blockIdx.x} * size; at < count;) {
          for (int b = 0; b < 2 && at < count; ++b, at += step) {
            empty[b].wait(emptied[b]);
            wl::copy_async(producer, buffers[b], in + at, {count - at, size}, full[b]);
            full[b].arrive();
          }
        }
      },
      [&](teams::team<1> consumers) {
        wl::phase filled[2];
        for (int64_t at = int64_t{blockIdx.x} * size; at < count;) {
          for (int b = 0; b < 2 && at < count; ++b, at += step) {
            full[b].wait(filled[b]);
            wl::for_each(consumers, size, [&](int i) {
              if (at + i < count) out[at + i] = buffers[b][i] + buffers[b][i ^ 1];
            });
            empty[b].arrive();
          }
        }
      });
}

/// out[i] = in[i] + in[i ^ 1], with zero past the end.
inline void add_pairs(const float* in, int64_t count, float* out, cudaStream_t stream) {
  wl::launch(wl::config(stream).block(teams::threads).fill_device(wl::ceil_div(count, size)),
             kernel, in, count, out);
}

}  // namespace barrier_double_buffer
