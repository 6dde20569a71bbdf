// Barriers that a warp reaches in two parts, because some of its lanes have slept.
#include "support/test.cuh"

namespace {

using AfterASleep = gpu_test;
using tile = wl::tile<int, 1024>;
constexpr int warps = 4;

template <bool Team>
__device__ auto whole_block() {
  if constexpr (Team) {
    return wl::block_team<warps>();
  } else {
    return cg::this_thread_block();
  }
}

/// One thread in `sleepers` may sleep in each step.
template <int Stages, bool Team>
__global__ void copy_sleepily(const __grid_constant__ wl::source<tile> in, unsigned sleepers,
                              int* out) {
  const auto block = whole_block<Team>();
  poisoned(wl::dynamic_shared<wl::multistage<Stages, tile>>())
      .run(block, in, [&](const tile& t, wl::coord<1> at) {
        const unsigned luck = mix(at[0] + threadIdx.x);
        if (threadIdx.x % sleepers == 0 && luck % 2 == 0) __nanosleep(128U << (luck / 2 % 7));
        jitter(at[0]);
        wl::for_each(block, tile::size,
                     [&](int i) { out[at[0] + tile::size - 1 - i] = t(tile::size - 1 - i); });
      });
}

template <int Stages, bool Team>
void expect_copy() {
  const int grid = light() ? 2 : 4 * wl::facts().sms;
  const auto data = random_ints(size_t{tile::size} * grid * (Stages + 1), 1, 1 << 30);
  const wl::buffer<int> in(data);
  for (const unsigned sleepers : {32 * warps, 5}) {
    const wl::buffer<int> out(data.size());
    run(blocks(grid, 32 * warps).shared<wl::multistage<Stages, tile>>(),
        copy_sleepily<Stages, Team>,
        wl::make_source<tile>(in.data(), static_cast<int64_t>(in.size())), sleepers, out.data());
    EXPECT_TRUE(same_elements(out.to_host(), data)) << "one sleeper in " << sleepers;
  }
}

TEST_F(AfterASleep, TheBlockStaysInStep) { expect_copy<5, false>(); }
TEST_F(AfterASleep, ATeamStaysInStep) { expect_copy<3, true>(); }

}  // namespace
