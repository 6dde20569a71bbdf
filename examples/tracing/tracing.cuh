// A ring whose number of stages is to be tuned, with a span around the consumer's work.
#pragma once

#include <warpline/warpline.cuh>

namespace tracing {

namespace wl = warpline;

using tile = wl::tile<unsigned, 2048>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;

/// Stands for real work on an element.
__host__ __device__ inline unsigned hash(unsigned x) {
  for (int round = 0; round < 8; ++round) x = (x ^ (x >> 15)) * 0x2c1b3c6dU;
  return x;
}

template <int Stages>
__global__ void __launch_bounds__(roles::threads)
    kernel(const __grid_constant__ wl::source<tile> in, unsigned* out) {
  wl::dynamic_shared<wl::pipeline<Stages, roles, tile>>().run(
      [&](auto& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](auto& c) {
        unsigned sum = 0;
        for (auto& stage : c.stages()) {
          wl::traced("hash", [&] {
            wl::for_each(c.team(), tile::size, [&](int i) { sum += hash(stage.tile()(i)); });
          });
        }
        wl::atomic_add(c.team(), out, sum);
      });
}

/// Adds the hashes of `in`, which is 16-byte aligned, to `*out`, with one block on each SM.
template <int Stages>
void sum_hashes(const unsigned* in, int64_t count, unsigned* out, cudaStream_t stream) {
  wl::config how(stream);
  how.shared<wl::pipeline<Stages, roles, tile>>();
  wl::launch(how.grid(wl::facts().sms), kernel<Stages>, wl::make_source<tile>(in, count), out);
}

}  // namespace tracing
