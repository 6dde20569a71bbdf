// The ring that sums an array tile by tile, for a checked and an unchecked source file.
#pragma once

#include "support/bench.cuh"

namespace bench {

/// Thread `rank` of `Threads` adds up its share of a tile of `Words` words.
template <int Words, int Threads>
__device__ __forceinline__ unsigned sum_share(const unsigned* tile, unsigned rank) {
  unsigned sum = 0;
#pragma unroll
  for (int i = 0; i < Words / 4; i += Threads) {
    const uint4 v = reinterpret_cast<const uint4*>(tile)[i + rank];
    sum += v.x + v.y + v.z + v.w;
  }
  return sum;
}

template <int Words, int Warps, int Stages>
using stream_ring = wl::pipeline<Stages, wl::roles<wl::producer<1>, wl::consumer<Warps>>,
                                 wl::tile<unsigned, Words>>;

/// The consumer counts its stages, as the peers do, unless it reads `until_end`. Its loop may be
/// `unrolled`. The producer calls `load_all`, unless it loads `tile_by_tile`.
enum class stream_form : unsigned char { counted, unrolled, until_end, tile_by_tile };

template <int Words, int Warps, int Stages, stream_form Form, class Source>
static __global__ void __launch_bounds__(32 * (Warps + 1), 1)
    ring_sum(const __grid_constant__ Source in, int passes, unsigned* out) {
  wl::dynamic_shared<stream_ring<Words, Warps, Stages>>().run(
      [&](auto& p) {
        for (int pass = 0; pass < passes; ++pass) {
          if constexpr (Form == stream_form::tile_by_tile) {
            for (auto at : wl::tiles_of_block(in)) p.load(in, at);
          } else {
            p.load_all(in);
          }
        }
      },
      [&](auto& c) {
        unsigned sum = 0;
        const auto add_up = [&](auto&& stages) {
          for (auto& stage : stages)
            sum += sum_share<Words, 32 * Warps>(stage.tile().data(), c.team().thread_rank());
        };
        if constexpr (Form == stream_form::unrolled) {
#pragma unroll 4
          for (auto& stage : c.stages(passes * wl::tiles_of_block(in).size()))
            sum += sum_share<Words, 32 * Warps>(stage.tile().data(), c.team().thread_rank());
        } else if constexpr (Form != stream_form::until_end) {
          add_up(c.stages(passes * wl::tiles_of_block(in).size()));
        } else {
          add_up(c.stages());
        }
        wl::atomic_add(c.team(), out, sum);
      });
}

/// One block per SM reads `in` `passes` times.
template <int Words, int Warps, int Stages, stream_form Form = stream_form::counted,
          class... Options>
static contender ring_contender(const std::string& name, const wl::buffer<unsigned>& in, int passes,
                                unsigned* out) {
  using tile = wl::tile<unsigned, Words>;
  using ring = stream_ring<Words, Warps, Stages>;
  skip_unless(wl::dynamic_shared_bytes<ring> <= wl::facts().shared_per_block,
              "the stages do not fit in shared memory");
  return launching(name, wl::config().grid(wl::facts().sms).shared<ring>(),
                   ring_sum<Words, Warps, Stages, Form, wl::source<tile, Options...>>,
                   wl::make_source<tile, Options...>(in.data(), static_cast<int64_t>(in.size())),
                   passes, out);
}

/// `ring_contender<4096, 8, 4>` from a checked source file.
contender checked_ring_contender(const wl::buffer<unsigned>& in, unsigned* out);

}  // namespace bench
