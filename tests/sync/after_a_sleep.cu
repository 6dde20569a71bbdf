// Barriers that a warp reaches in two parts, because some of its lanes have slept.
#include <numeric>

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

/// Each step scans the last step's sums. The scan rejoins its warps once for both its barriers.
template <bool Team>
__global__ void scan_sleepily(unsigned sleepers, int steps, unsigned* values) {
  const auto block = whole_block<Team>();
  unsigned& mine = values[cg::this_grid().thread_rank()];
  unsigned x = mine;
  for (int step = 0; step < steps; ++step) {
    const unsigned luck = mix(x);
    if (threadIdx.x % sleepers == 0 && luck % 2 == 0) __nanosleep(128U << (luck / 2 % 7));
    x = wl::inclusive_scan(block, x, wl::plus{});
  }
  mine = x;
}

template <bool Team>
void expect_scans() {
  constexpr int threads = 32 * warps;
  constexpr int steps = 20;
  const int grid = light() ? 2 : 4 * wl::facts().sms;
  const auto seeds = random_ints(size_t{threads} * grid, 1, 1 << 30);
  const std::vector<unsigned> data(seeds.begin(), seeds.end());
  auto want = data;
  for (auto first = want.begin(); first != want.end(); first += threads) {
    for (int step = 0; step < steps; ++step) std::partial_sum(first, first + threads, first);
  }
  for (const unsigned sleepers : {threads, 5}) {
    const wl::buffer<unsigned> values(data);
    run(blocks(grid, threads), scan_sleepily<Team>, sleepers, steps, values.data());
    EXPECT_TRUE(same_elements(values.to_host(), want)) << "one sleeper in " << sleepers;
  }
}

TEST_F(AfterASleep, TheBlockScans) { expect_scans<false>(); }
TEST_F(AfterASleep, ATeamScans) { expect_scans<true>(); }
TEST_F(AfterASleep, TheBlockStaysInStep) { expect_copy<5, false>(); }
TEST_F(AfterASleep, ATeamStaysInStep) { expect_copy<3, true>(); }

}  // namespace
