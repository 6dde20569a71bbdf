// Collectives that follow each other on shared barriers and scratch.
#include "support/scopes.cuh"

namespace {

using Reuse = gpu_test;

void expect_none_wrong(const wl::config& how, void (*kernel)(int*)) {
  const wl::buffer<int> wrong(1);
  run(how, kernel, wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

__global__ void block_team_after_partition(int* wrong) {
  int part = 0;
  wl::partition<4, 4>::run([&](auto team) { part = wl::reduce(team, 1, wl::plus{}); });
  if (wl::reduce(wl::block_team<8>(), 1, wl::plus{}) != 256 || part != 128) atomicAdd(wrong, 1);
}

TEST_F(Reuse, TheBlocksTeamAfterAPartition) {
  expect_none_wrong(blocks(repetitions(1000), 256), block_team_after_partition);
}

__global__ void partitions_in_a_row(int* wrong) {
  const auto count = [&](auto team) {
    if (wl::reduce(team, 1.0F, wl::plus{}) != decltype(team)::threads) atomicAdd(wrong, 1);
  };
  for (unsigned round = 0; round < 20; ++round) {
    jitter(round);
    wl::partition<4, 4>::run(count);
    wl::partition<4, 4>::run(count);
    __syncthreads();
    wl::partition<2, 6>::run(count);
    __syncthreads();
  }
}

TEST_F(Reuse, TwoPartitionsOnTheSameBarriers) {
  expect_none_wrong(blocks(repetitions(1000), 256), partitions_in_a_row);
}

__global__ void only_a_partition(int* wrong) {
  wl::partition<4, 4>::run([&](auto team) {
    if (wl::count(team, true) != 128) atomicAdd(wrong, 1);
  });
}

TEST_F(Reuse, APartitionLeavesAllSharedMemoryToTheKernel) {
  if (wl::detail::checked) GTEST_SKIP() << "checks take shared memory";
  expect_none_wrong(blocks(1, 256).shared(wl::facts().shared_per_block), only_a_partition);
}

__global__ void reads_volatile(int* wrong) {
  __shared__ volatile int values[256];
  values[threadIdx.x] = static_cast<int>(threadIdx.x);
  const auto block = cg::this_thread_block();
  if (wl::broadcast(block, values[threadIdx.x], 33) != 33) atomicAdd(wrong, 1);
  if (wl::reduce(block, values[threadIdx.x], wl::maximum{}) != 255) atomicAdd(wrong, 1);
  if (wl::exclusive_scan(block, values[1], 0, wl::plus{}) != values[threadIdx.x])
    atomicAdd(wrong, 1);
}

TEST_F(Reuse, VolatileValues) { expect_none_wrong(blocks(1, 256), reads_volatile); }

/// The first team's first run ends only once the second team is in its second, within which it
/// alone runs a finer partition.
__global__ void one_team_runs_ahead(int* wrong) {
  __shared__ wl::barrier ahead;
  ahead.init(cg::this_thread_block());
  for (int round = 0; round < 2; ++round) {
    wl::partition<4, 4>::run(
        [&](auto) {
          if (round == 0) ahead.arrive_and_wait();
        },
        [&](auto) {
          if (round == 0) return;
          wl::basic_partition<3, 4, 2, 2>::run([&](auto team) {
            if (wl::count(team, true) != 64) atomicAdd(wrong, 1);
          });
          ahead.arrive();
        });
  }
}

TEST_F(Reuse, OnePartitionNeverWaitsForTheBlock) {
  expect_none_wrong(blocks(repetitions(1000), 256), one_team_runs_ahead);
}

__global__ void broadcast_after_teams(int* wrong) {
  if (threadIdx.x < 128) delay(3000);
  int sum = 0;
  wl::partition<4, 4>::run([&](auto team) { sum = wl::reduce(team, 1, wl::plus{}); });
  const int got = wl::broadcast(cg::this_thread_block(), 1000 + static_cast<int>(threadIdx.x), 255);
  if (sum != 128 || got != 1255) atomicAdd(wrong, 1);
}

TEST_F(Reuse, ABroadcastFromTheTeamThatIsAhead) {
  expect_none_wrong(blocks(repetitions(4000), 256), broadcast_after_teams);
}

__global__ void two_teams_on_one_scratch(int* wrong) {
  __shared__ wl::scratch<float> scratch;
  const auto add = [](float a, float b) { return a + b; };
  for (int i = 0; i < 50; ++i) {
    wl::partition<4, 4>::run(
        [&](auto team) {
          atomicAdd(wrong, wl::reduce(wl::first_n(team, 100), 1.0F, add, scratch) != 100);
        },
        [&](auto team) { atomicAdd(wrong, wl::reduce(team, 2.0F, wl::plus{}, scratch) != 256); });
  }
}

TEST_F(Reuse, TwoTeamsPutDifferentWordsInOneScratch) {
  expect_none_wrong(blocks(repetitions(500), 256), two_teams_on_one_scratch);
}

__device__ float sum_by_own_handle(wl::grid_scratch<float>* scratch, float x) {
  auto opened = scratch->open(cg::this_grid());
  return wl::reduce(cg::this_grid(), x, wl::plus{}, opened);
}

__global__ void mixes_handles(wl::grid_scratch<float>* scratch, int* wrong) {
  const auto grid = cg::this_grid();
  const auto n = static_cast<float>(grid.num_threads());
  auto outer = scratch->open(grid);
  bool right = sum_by_own_handle(scratch, 1) == n;
  right &= sum_by_own_handle(scratch, 2) == 2 * n;
  right &= wl::reduce(grid, 4.0F, wl::plus{}, outer) == 4 * n;
  right &= scratch->reduce_to_last_block(8.0F, wl::plus{}).value_or(8 * n) == 8 * n;
  right &= sum_by_own_handle(scratch, 16) == 16 * n;
  if (!right) atomicAdd(wrong, 1);
}

TEST_F(Reuse, HandlesAndLastBlockCallsShareAGridScratch) {
  const wl::workspace<wl::grid_scratch<float>> scratch;
  const wl::buffer<int> wrong(1);
  for (int i = 0; i < repetitions(200); ++i) {
    wl::launch(wl::config().block(64 << i % 3).fill_device(light() ? 8 : 100'000).cooperative(),
               mixes_handles, scratch.get(), wrong.data());
  }
  EXPECT_EQ(wrong.to_host()[0], 0);
}

/// Sums ride in the counter, and the ordered calls go through partials.
__global__ void several_last_block_calls(wl::grid_scratch<affine>* scratch, unsigned calls,
                                         unsigned* out) {
  for (unsigned call = 0; call < calls; ++call) {
    jitter(call);
    const auto total = scratch->reduce_to_last_block(affine{1, call + 1}, compose{});
    if (total && threadIdx.x == 0) atomicAdd(out + call, total->b);
  }
}

__global__ void several_last_block_sums(wl::grid_scratch<unsigned>* scratch, unsigned calls,
                                        unsigned* out) {
  for (unsigned call = 0; call < calls; ++call) {
    jitter(call);
    const auto total = scratch->reduce_to_last_block(call + 1, wl::plus{});
    if (total && threadIdx.x == 0) atomicAdd(out + call, *total);
  }
}

TEST_F(Reuse, SeveralLastBlockCallsInOneLaunch) {
  const int most = light() ? 40 : 20'000;
  const wl::workspace<wl::grid_scratch<affine>> maps(most);
  const wl::workspace<wl::grid_scratch<unsigned>> sums(most);
  // Only a grid that is resident may make more than four calls.
  for (const auto& [grid, calls] :
       {std::pair{most, 4U}, {3, 1U}, {most / 2, 3U}, {8, 50U}, {1, 7U}, {most, 2U}}) {
    const wl::buffer<unsigned> out(calls);
    run(blocks(grid, 64), several_last_block_calls, maps.get(), calls, out.data());
    run(blocks(grid, 64), several_last_block_sums, sums.get(), calls, out.data());
    std::vector<unsigned> want(calls);
    for (unsigned call = 0; call < calls; ++call) want[call] = 2 * 64 * grid * (call + 1);
    EXPECT_TRUE(same_elements(out.to_host(), want)) << grid << " blocks";
  }
}

}  // namespace
