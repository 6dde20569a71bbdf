// Kernels that each misuse a barrier, lock, flag or collective in one way.
#include "checked/mistake.cuh"

namespace {

using device_mutex = wl::mutex<wl::scope::device>;
__device__ device_mutex lock;
__device__ wl::flag<wl::scope::device> ready;
__device__ wl::grid_barrier grid_barrier;

__global__ void returns_before_arriving(int* line) {
  __shared__ wl::barrier bar;
  bar.init(cg::this_thread_block());
  if (blockIdx.x == 3 && threadIdx.x >= 100) return;
  const auto token = bar.arrive();
  BLAMED, bar.wait(token);
}

TEST_F(Mistake, AMissingArriveUnderChevrons) {
  expect_report(
      [](int* line) { returns_before_arriving<<<4, 128>>>(line); },
      "barrier wait timed out after 0.2 s.*block \\(3,0,0\\).*100 of 128 participants arrived");
}

__global__ void counts_too_many(int* line) {
  __shared__ wl::barrier bar;
  bar.init(cg::this_thread_block(), 96);
  BLAMED, bar.arrive_and_wait();
}

TEST_F(Mistake, AWrongParticipantCountInAGraph) {
  expect_report(
      [](int* line) {
        graph([&](cudaStream_t s) {
          wl::launch(blocks(1, 64).stream(s), counts_too_many, line);
        }).replay();
      },
      "64 of 96 participants arrived");
}

__global__ void counts_none(int* line) {
  __shared__ wl::barrier bar;
  BLAMED, bar.init(cg::this_thread_block(), blockDim.x / 64);
}

TEST_F(Mistake, NoParticipants) {
  expect_report(launching(blocks(1, 32), counts_none), "1 to 1048575 participants, not 0");
}

__global__ void returns_with_the_lock(int* line) {
  for (int round = 0; round < 2; ++round) {
    BLAMED, lock.lock();
    if (blockIdx.x == 2) return;
    lock.unlock();
    delay(1'000'000);
  }
}

TEST_F(Mistake, ALockNeverReleased) {
  expect_report(launching(blocks(4, 1), returns_with_the_lock),
                "mutex wait timed out.*the holder of ticket [0-9] never unlocked");
}

__global__ void unlocks_twice(int* line) {
  lock.lock();
  lock.unlock();
  BLAMED, lock.unlock();
}

TEST_F(Mistake, AnExtraUnlock) {
  expect_report(launching(blocks(1, 1), unlocks_twice), "a mutex that is not locked");
}

__global__ void awaits_one_too_far(int* line) {
  if (blockIdx.x == 0) ready.publish(cg::this_thread_block(), 4);
  BLAMED, ready.await(cg::this_thread_block(), 5);
}

TEST_F(Mistake, AFlagOffByOne) {
  expect_report(launching(blocks(2, 64), awaits_one_too_far),
                "flag wait timed out.*awaited 5, but the last value published is 4");
}

__global__ void one_block_skips(int* line) {
  auto bar = grid_barrier.open(cg::this_grid());
  bar.sync();
  if (blockIdx.x == 5) return;
  BLAMED, bar.sync();
}

TEST_F(Mistake, ABlockSkipsTheGridBarrier) {
  expect_report(launching(blocks(8, 64).cooperative(), one_block_skips),
                "grid barrier wait timed out.*7 of 8 blocks arrived");
}

TEST_F(Mistake, AGridBarrierWithoutACooperativeLaunch) {
  expect_report(launching(blocks(8, 64), one_block_skips), "needs a cooperative launch");
}

__global__ void outgrows_its_workspace(int* line, wl::grid_scratch<int>* scratch) {
  BLAMED, scratch->reduce_to_last_block(1, wl::plus{});
}

TEST_F(Mistake, AWorkspaceTooSmall) {
  expect_report(
      [](int* line) {
        const wl::workspace<wl::grid_scratch<int>> scratch(4);
        run(blocks(9, 32), outgrows_its_workspace, line, scratch.get());
      },
      "9 blocks but its workspace was made for 4");
}

__global__ void reaches_past_the_cluster(int* line) {
  __shared__ int cell;
  const wl::peers peers(wl::this_cluster());
  BLAMED, peers.at(wl::this_cluster().block_rank() + 1, cell) = 1;
}

TEST_F(Mistake, APeerThatDoesNotExist) {
  expect_report(launching(blocks(2, 1), reaches_past_the_cluster),
                "block 1 is not in a cluster of 1");
}

__device__ float4 table[64];

__global__ void promises_too_much(int* line) {
  __shared__ float4 to[8];
  const auto block = cg::this_thread_block();
  BLAMED, wl::copy_async<wl::width<16>>(block, &to[0].x, &table[0].y, 16);
}

TEST_F(Mistake, AMisalignedCopy) {
  expect_report(launching(blocks(1, 32), promises_too_much),
                "width 16 needs both pointers aligned");
}

}  // namespace
