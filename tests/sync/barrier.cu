#include "support/test.cuh"

namespace {

using Barrier = gpu_test;

/// Each round every thread publishes a value and reads another's, with a delay between the halves.
template <bool Polling>
__global__ void exchange(int rounds, int* wrong) {
  __shared__ wl::barrier bar;
  __shared__ unsigned values[2][200];
  const auto block = cg::this_thread_block();
  const unsigned other = (threadIdx.x + 77) % blockDim.x;
  // The second life shows that `destroy` frees the bytes.
  for (int life = 0; life < 2; ++life) {
    poisoned(bar).init(block);
    for (int round = 0; round < rounds; ++round) {
      jitter(2 * round);
      values[round % 2][threadIdx.x] = mix(round + threadIdx.x);
      const auto token = bar.arrive();
      jitter((2 * round) + 1);
      if constexpr (Polling) {
        while (!bar.try_wait(token)) delay(10);
      } else {
        bar.wait(token);
      }
      if (values[round % 2][other] != mix(round + other)) atomicAdd(wrong, 1);
    }
    bar.destroy(block);
  }
}

TEST_F(Barrier, TokensOrderMemory) {
  const wl::buffer<int> wrong(1);
  run(blocks(2, 200), exchange<false>, repetitions(1000), wrong.data());
  run(blocks(2, 77), exchange<true>, repetitions(1000), wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

/// Warp 0 writes, with lane 31 late, and warp 1 waits by phase without arriving.
__global__ void hand_over(int rounds, int* sums) {
  __shared__ wl::barrier full;
  __shared__ wl::barrier empty;
  __shared__ int values[32];
  full.init(cg::this_thread_block(), 32);
  empty.init(cg::this_thread_block(), 1);
  wl::phase filled;
  wl::phase emptied = wl::phase::before_first();
  for (int round = 0; round < rounds; ++round) {
    if (threadIdx.x < 32) {
      empty.wait(emptied);
      if (threadIdx.x == 31) delay(3000);
      values[threadIdx.x] = static_cast<int>(threadIdx.x) + round;
      full.arrive();
    } else if (threadIdx.x == 32) {
      while (!full.try_wait(filled)) delay(10);
      for (const int v : values) sums[round] += v - round;
      empty.arrive();
    }
  }
}

TEST_F(Barrier, PhasesWaitForALateLane) {
  const wl::buffer<int> sums(9);
  run(blocks(1, 96), hand_over, 9, sums.data());
  EXPECT_EQ(sums.to_host(), std::vector<int>(9, 496));
}

/// Thread t takes part in t / 10 + 1 rounds.
__global__ void dwindle(int* seen) {
  __shared__ wl::barrier bar;
  __shared__ int present[10];
  if (threadIdx.x < 10) present[threadIdx.x] = 0;
  bar.init(cg::this_thread_block());
  for (unsigned round = 0;; ++round) {
    atomicAdd(&present[round], 1);
    if (round == threadIdx.x / 10 && round < 9) {
      bar.arrive_and_drop();
      return;
    }
    bar.arrive_and_wait();
    if (threadIdx.x == 99) seen[round] = present[round];
    if (round == 9) return;
  }
}

TEST_F(Barrier, DroppedThreadsAreNoLongerAwaited) {
  const wl::buffer<int> seen(10);
  run(blocks(1, 100), dwindle, seen.data());
  EXPECT_EQ(seen.to_host(), (std::vector<int>{100, 90, 80, 70, 60, 50, 40, 30, 20, 10}));
}

/// The teams sync among themselves while the kernel uses barrier 1, and the next free one, itself.
__global__ void beside_teams(int rounds, int* wrong) {
  using halves = wl::basic_partition<2, 2, 2>;
  using full = wl::named_barrier<1, 128>;
  using empty = wl::named_barrier<halves::next_barrier, 128>;
  static_assert(halves::next_barrier == 4);
  __shared__ int value;
  halves::run(
      [&](halves::team<0> team) {
        for (int round = 0; round < rounds; ++round) {
          jitter(round);
          const int sum = wl::reduce(team, round, wl::plus{});
          if (team.thread_rank() == 63) value = sum;
          full::arrive();
          empty::sync();
        }
      },
      [&](halves::team<1> team) {
        for (int round = 0; round < rounds; ++round) {
          full::sync();
          jitter(round);
          if (wl::any(team, value != 64 * round)) atomicAdd(wrong, 1);
          empty::arrive();
        }
      });
}

TEST_F(Barrier, NamedBarriersCoexistWithTeams) {
  const wl::buffer<int> wrong(1);
  run(blocks(1, 128), beside_teams, repetitions(1000), wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
