// How a block of the backward pass gets its tiles: some that it owns, loaded once, and a stream of
// stages. Both forms have the same `run`, in which every thread takes part:
//
//     run(steps, load_owned(slot), load(slot), body(team, owned, each, done))
//
// `each(use)` calls `use(stage, held)` for every step. The last product that reads the stage
// takes `held`. `done()` follows the last use of the owned tiles.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// For wgmma: two teams, and a producer with enough warps to copy a tile that a sequence cuts.
template <int Stages, class Owned, class Stage>
struct ring_stream {
  using roles = wl::roles<wl::producer<4, wl::registers<24>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<240>>>;
  using held = typename wl::pipeline<Stages, roles, Stage>::stage;
  static constexpr int threads = roles::threads;

  template <class LoadOwned, class Load, class Body>
  __device__ __forceinline__ void run(int steps, LoadOwned load_owned, Load load, Body body) {
    const auto produce = [&](auto& once, auto& ring) {
      {
        auto slot = once.acquire();
        load_owned(slot);
      }
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        auto slot = ring.acquire();
        load(slot);
      }
    };
    const auto consume = [&](auto& once, auto& ring) {
      auto own = once.next();
      body(
          once.team(), own.tile(),
          [&](auto use) {
#pragma unroll 1
            for (int step = 0; step < steps; ++step) {
              held next = ring.next();
              use(next.tile(), next);
            }
          },
          [&] { own.release(); });
    };
    wl::together(owned, stages).run(produce, consume);
  }

  wl::pipeline<1, roles, Owned> owned;
  wl::pipeline<Stages, roles, Stage> stages;
};

/// For mma.sync: one team, which copies for itself.
template <int Stages, class Owned, class Stage>
struct loop_stream {
  using held = wl::no_stage;
  static constexpr int threads = 128;

  template <class LoadOwned, class Load, class Body>
  __device__ __forceinline__ void run(int steps, LoadOwned load_owned, Load load, Body body) {
    const auto team = wl::block_team<4>();
    const auto each = [&](auto use) {
      stages.run(
          team, steps, [&](auto& slot, int) { load(slot); },
          [&](const Stage& stage, int) {
            held none;
            use(stage, none);
          });
    };
    owned.run(
        team, 1, [&](auto& slot, int) { load_owned(slot); },
        [&](const Owned& own, int) { body(team, own, each, [] {}); });
  }

  wl::multistage<1, Owned, wl::via_cp_async> owned;
  wl::multistage<Stages, Stage, wl::via_cp_async> stages;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
