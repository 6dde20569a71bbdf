// Calls on the whole block inside a role, calls that do not match up, and waits that are long but
// no hang.
#include "checked/mistake.cuh"

namespace {

using tile = wl::tile<float, 256>;
using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;

constexpr int block_calls = 16;

__global__ void calls_on_the_block(int* line, int call, const __grid_constant__ wl::sink<tile> out,
                                   const float* in, wl::work_queue* queue) {
  __shared__ wl::turns<roles> order;
  __shared__ wl::store_ring<1, tile> ring;
  [[maybe_unused]] __shared__ wl::multistage<1, tile> loop;
  __shared__ tile own;
  __shared__ wl::barrier bar;
  __shared__ wl::flag<wl::scope::block> flag;
  __shared__ wl::mutex<wl::scope::block> mutex;
  const auto block = cg::this_thread_block();
  const auto everyone = wl::block_team<5>();
  wl::together(order).run([](auto) {},
                          [&](auto&) {
                            if (call == 0) BLAMED, wl::copy_async(block, own.data(), in, 256);
                            if (call == 1) BLAMED, wl::wait_copies(block);
                            if (call == 2) BLAMED, wl::store_async(block, out, 0, own);
                            if (call == 3) BLAMED, wl::wait_stores(block);
                            if (call == 4) BLAMED, wl::wait_stores_read(block);
                            if (call == 5) BLAMED, ring.open(block);
                            if (call == 6) BLAMED, bar.init(block);
                            if (call == 7) BLAMED, bar.destroy(block);
                            if (call == 8) BLAMED, flag.publish(block, 1);
                            if (call == 9) BLAMED, flag.await(block, 1);
                            if (call == 10) BLAMED, (void)wl::lock_guard(block, mutex);
                            if (call == 11) BLAMED, wl::sync_for_mma(block);
                            if (call == 12) BLAMED, wl::block_team<5>();
                            if (call == 13) BLAMED, wl::reduce(everyone, 1, wl::plus{});
                            if (call == 14) BLAMED, queue->items(block, 1);
                            if (call == 15)
                              BLAMED, loop.run(block, 0, [](auto&, int) {}, [](auto&, int) {});
                          });
}

class BlockCall : public Mistake, public testing::WithParamInterface<int> {};

TEST_P(BlockCall, InsideARole) {
  expect_report(
      [call = GetParam()](int* line) {
        const wl::buffer<float> data(256);
        const wl::workspace<wl::work_queue> queue;
        run(wl::config().roles<roles>(), calls_on_the_block, line, call,
            wl::make_sink<tile>(data.data(), 256), data.data(), queue.get());
      },
      "inside a role");
}

INSTANTIATE_TEST_SUITE_P(Mistake, BlockCall, testing::Range(0, block_calls));

__global__ void partitions_meet(int* line) {
  wl::partition<4, 4>::run([](auto team) {
    if (threadIdx.x < 32) __nanosleep(1'000'000);
    team.sync();
  });
  if (threadIdx.x >= 128) delay(100'000);
  wl::partition<6, 2>::run([&](auto team) { BLAMED, team.sync(); });
}

TEST_F(Mistake, TwoPartitionsMeetAtABarrier) {
  expect_report(launching(blocks(1, 256), partitions_meet), "4 and 6 warps use barrier 1 at once");
}

__global__ void closes_between_arrive_and_wait(int* sums) {
  __shared__ wl::cluster_scratch<int> scratch;
  const auto cluster = wl::this_cluster();
  for (int round = 0; round < 3; ++round) {
    {
      auto opened = scratch.open(cluster);
      sums[cluster.thread_rank()] += wl::reduce(cluster, 1, wl::plus{}, opened);
      cluster.arrive();
    }
    cluster.wait();
  }
}

TEST_F(Mistake, ClosingAClusterScratchInASplitBarrierIsNone) {
  if (compiled_arch() < 90) GTEST_SKIP() << "needs clusters";
  const wl::buffer<int> sums(128);
  run(blocks(2, 64).cluster(2), closes_between_arrive_and_wait, sums.data());
  EXPECT_EQ(sums.to_host(), std::vector(128, 3 * 128));
}

__global__ void one_call_too_many(int* line) {
  __shared__ wl::cluster_scratch<int> scratch;
  auto opened = scratch.open(wl::this_cluster());
  for (unsigned i = 0; i < 2 + blockIdx.x; ++i)
    BLAMED, wl::reduce(wl::this_cluster(), 1, wl::plus{}, opened);
}

TEST_F(Mistake, ABlockOfAClusterExitsACallEarly) {
  if (compiled_arch() < 90) GTEST_SKIP() << "needs clusters";
  expect_report(launching(blocks(2, 64).cluster(2), one_call_too_many),
                "not all 2 blocks made call 3");
}

__global__ void opens_twice(int* line) {
  __shared__ wl::cluster_scratch<int> scratch;
  const auto outer = scratch.open(wl::this_cluster());
  BLAMED, scratch.open(wl::this_cluster());
}

TEST_F(Mistake, AClusterScratchOpenedTwice) {
  expect_report(launching(blocks(1, 64), opens_twice), "opened while it is open");
}

__device__ wl::work_queue shared_queue;

__global__ void every_warp_draws(int* line) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  for (const unsigned item : (BLAMED, shared_queue.items(warp, 10'000)))
    delay(static_cast<int>(item % 8));
}

TEST_F(Mistake, EveryWarpDrawsAsIfItWereTheBlock) {
  expect_report(launching(blocks(8, 256), every_warp_draws), "use items_per_group");
}

__device__ wl::flag<wl::scope::device> never_published;

__global__ void hangs_at(int step) {
  if (step == 3) never_published.await(1);
}

TEST_F(Mistake, AHangSurfacesInALaterLaunch) {
  expect_report(
      [](int*) {
        for (int step = 0; step < 100'000; ++step) wl::launch(blocks(1, 32), hangs_at, step);
      },
      "flag wait timed out.*then ");
}

/// Stages flow for three times the limit while a team, or a whole role, only waits for the end.
template <class... Options>
__global__ void flows_past_an_idle_team(int stages, int* read) {
  using three = wl::roles<wl::producer<1>, wl::consumer<1, wl::teams<2>>, wl::consumer<1>>;
  __shared__ wl::pipeline<2, three, int, Options...> busy;
  __shared__ wl::pipeline<2, three, int, wl::read_by<2>> idle;
  wl::together(busy, idle)
      .run(
          [&](auto& p, auto&) {
            for (int i = 0; i < stages; ++i) auto slot = p.acquire();
          },
          [&](auto& c) {
            if (c.team().index() == 1) return;
            if constexpr ((std::is_same_v<Options, wl::in_turns> || ...)) c.take_turn();
            for ([[maybe_unused]] auto& stage : c.stages()) {
              __nanosleep(1'000'000);
              if (c.team().thread_rank() == 0) atomicAdd(read, 1);
            }
          },
          [](auto& c) { c.more(); });
}

TEST_F(Mistake, ALongWaitIsNoneWhileStagesFlow) {
  wl::enable_checks(std::chrono::milliseconds(100));
  const wl::buffer<int> read(1);
  const unsigned cluster = compiled_arch() >= 90 ? 2 : 1;
  run(blocks(1, 128), flows_past_an_idle_team<>, 300, read.data());
  run(blocks(1, 128), flows_past_an_idle_team<wl::in_turns>, 300, read.data());
  run(blocks(2, 128).cluster(cluster), flows_past_an_idle_team<wl::multicast<2>>, 300, read.data());
  EXPECT_EQ(read.to_host()[0], 4 * 300);
}

/// By the clock and not by a count of sleeps, which stretches when other processes share the GPU.
__device__ void sleep_for(unsigned ms) {
  const uint64_t end = cuda::ptx::get_sreg_globaltimer() + (uint64_t{ms} * 1'000'000);
  while (cuda::ptx::get_sreg_globaltimer() < end) __nanosleep(100'000);
}

/// The second block takes over twice the limit to drain a ring that the first has long left.
__global__ void drains_slowly(int* read) {
  using two = wl::roles<wl::producer<1>, wl::consumer<1>>;
  __shared__ wl::pipeline<8, two, int, wl::multicast<2>> ring;
  ring.run(
      [](auto& p) {
        for (int i = 0; i < 8; ++i) auto slot = p.acquire();
      },
      [&](auto& c) {
        for ([[maybe_unused]] auto& stage : c.stages()) {
          sleep_for(50 * blockIdx.x);
          if (c.team().thread_rank() == 0) atomicAdd(read, 1);
        }
      });
}

TEST_F(Mistake, ALongWaitIsNoneWhileAPeerReleasesStages) {
  if (compiled_arch() < 90) GTEST_SKIP() << "needs clusters";
  wl::enable_checks(std::chrono::milliseconds(150));
  const wl::buffer<int> read(1);
  run(blocks(2, 64).cluster(2), drains_slowly, read.data());
  EXPECT_EQ(read.to_host()[0], 16);
}

}  // namespace
