// Lesson 4: one more warp does nothing but load, through a ring of three buffers.
#pragma once

#include "2_async_copy.cuh"

namespace tutorial {

using roles = wl::roles<wl::producer<1>, wl::consumer<warps>>;
using ring = wl::pipeline<3, roles, tile>;

template <class Matrix>
__global__ void specialized(const __grid_constant__ Matrix a, const problem p) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& producer) {
        for (const auto at : wl::tiles_of_block(a)) producer.load(a, at);
      },
      [&](ring::consumer& consumer) {
        const lane_columns x(p);
        for (const auto at : wl::tiles_of_block(a)) {
          ring::stage stage = consumer.next();
          const float2 sums = lane_sums(stage.tile(), x);
          stage.release();
          finish_rows(p, at[0], sums);
        }
      });
}

inline void lesson_4(const problem& p, cudaStream_t stream) {
  auto a = wl::make_source<tile, wl::read_only>(p.a, p.rows, columns, columns);
  wl::launch(one_block_per_sm(stream).shared<ring>(), specialized<decltype(a)>, a, p);
}

}  // namespace tutorial
