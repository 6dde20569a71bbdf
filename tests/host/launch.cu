#include <thread>

#include "support/test.cuh"

namespace {

using Launch = gpu_test;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using big_ring = wl::pipeline<4, roles, wl::tile<float, 128, 64>>;

auto on(const char* device, const wl::config& how, wl::kernel_facts kernel = {90, 32}) {
  return [=] { wl::detail::check_launch(wl::facts(device), kernel, wl::detail::settings_of(how)); };
}

TEST(LaunchRules, ARingTooLargeSaysHowManyStagesFit) {
  EXPECT_NO_THROW(on("A100", wl::config().shared<big_ring>())());
  EXPECT_TRUE(refuses(on("sm_86", wl::config().shared<big_ring>()),
                      {"room for 101376", "3 of the 4 stages fit"}));
  EXPECT_TRUE(refuses(on("sm_75", wl::config().shared<big_ring>()), {"1 of the 4 stages fit"}));
}

TEST(LaunchRules, NameTheValueTheLimitAndARemedy) {
  EXPECT_TRUE(refuses(on("H100", blocks(0, 32)), {"grid is (0,1,1)"}));
  EXPECT_TRUE(refuses(on("H100", wl::config().grid({1, 70000})), {"70000", "65535"}));
  EXPECT_TRUE(refuses([] { wl::config().grid((int64_t{1} << 32) + 1); }, {"4294967297"}));
  EXPECT_TRUE(refuses([] { wl::config().grid(-1); }, {"grid is -1"}));
  EXPECT_TRUE(refuses(on("H100", blocks(1, {32, 33})), {"(32,33,1)", "1024"}));
  EXPECT_TRUE(refuses(on("H100", blocks(1, 512), {90, 200, 256}),
                      {"512 threads", "allows 256", "__launch_bounds__"}));
  EXPECT_TRUE(
      refuses(on("H100", blocks(1, 64).shared<big_ring>()), {"64 threads", "roles have 160"}));
  EXPECT_TRUE(refuses(on("H100", blocks(1, 32).priority(3)), {"priority is 3", "-5"}));
  EXPECT_TRUE(
      refuses([] { wl::detail::check_stream_device(1, 0); }, {"GPU 1", "cudaSetDevice(1)"}));
}

TEST(LaunchRules, AnEvenGridTakesNoMoreRoundsThanAFullOne) {
  const auto grid = [](int64_t items, int multiple, int64_t capacity, int cluster) {
    return wl::detail::filled_grid(
        wl::detail::settings_of(wl::config().fill_evenly(items, multiple)), capacity, cluster);
  };
  EXPECT_EQ(grid(512, 1, 132, 1), 128);
  EXPECT_EQ(grid(133, 1, 132, 1), 67);
  EXPECT_EQ(grid(133, 1, 132, 2), 68);
  EXPECT_EQ(grid(14, 2, 7, 1), 6);
  EXPECT_EQ(grid(5, 2, 132, 3), 6);
  EXPECT_EQ(grid(0, 1, 132, 1), 1);
  EXPECT_TRUE(refuses([] { wl::config().fill_evenly(8, 0); }, {"multiple is 0"}));
}

TEST(LaunchRules, Clusters) {
  EXPECT_TRUE(refuses(on("H100", blocks(10, 32).cluster(4)),
                      {"grid (10,1,1)", "cluster (4,1,1)", "round"}));
  EXPECT_TRUE(refuses(on("H100", blocks(4, 32).cluster(2), {80, 32}), {"compute_80", "sm_90a"}));
  EXPECT_TRUE(refuses(on("A100", blocks(4, 32).cluster(2), {80, 32}), {"A100", "no clusters"}));
  EXPECT_TRUE(refuses(on("H100", blocks(16, 32).cluster(16)), {"limit is 8", "large_cluster"}));
  EXPECT_TRUE(refuses(on("H100", blocks(32, 32).cluster(32).large_cluster()), {"1 to 16"}));
  EXPECT_TRUE(refuses(on("H100", blocks(4, 32).cluster(0)), {"1 to 16"}));
  EXPECT_TRUE(refuses(on("H100", blocks(4, 32).cluster(4), {90, 32, 1024, 0, dim3(2)}),
                      {"__cluster_dims__"}));
  EXPECT_NO_THROW(on("A100", blocks(3, 32).cluster(1), {80, 32})());
}

__global__ void touch_shared(size_t bytes, int* count) {
  char* memory = &wl::dynamic_shared<char>();
  memory[bytes - 1] = 1;
  atomicAdd(count, memory[bytes - 1]);
}

TEST_F(Launch, TwoThreadsAlternateSmallAndLargeSharedMemory) {
  const wl::buffer<int> count(1);
  const int launches = repetitions(500);
  const auto alternate = [&](int first) {
    const stream s;
    for (int i = first; i < first + launches; ++i) {
      const size_t bytes = i % 2 == 0 ? 4 : 65536;
      EXPECT_NO_THROW(wl::launch(wl::config(s).shared(bytes), touch_shared, bytes, count.data()));
    }
    wl::synchronize(s);
  };
  std::thread other(alternate, 1);
  alternate(0);
  other.join();
  EXPECT_EQ(count.to_host()[0], 2 * launches);
}

TEST_F(Launch, AnOptInThatWasUndoneIsMadeAgain) {
  const wl::buffer<int> count(1);
  run(wl::config().shared(65536), touch_shared, 65536, count.data());
  wl::check(cudaFuncSetAttribute(touch_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
  run(wl::config().shared(65536), touch_shared, 65536, count.data());
  EXPECT_EQ(count.to_host()[0], 2);
}

__global__ void with_big_ring(int* count) {
  wl::dynamic_shared<big_ring>().run([](auto&) {},
                                     [&](auto& c) { wl::atomic_add(c.team(), count, 1); });
}

TEST_F(Launch, PrepareServesChevrons) {
  if (wl::facts().shared_per_block < sizeof(big_ring))
    GTEST_SKIP() << "needs 128 KB of shared memory";
  const wl::buffer<int> count(1);
  const auto [grid, block, shared, s] =
      wl::prepare(wl::config().fill_device().shared<big_ring>(), with_big_ring);
  with_big_ring<<<grid, block, shared, s>>>(count.data());
  EXPECT_EQ(count.to_host()[0], 128 * wl::facts().sms);
  EXPECT_TRUE(refuses([] { wl::prepare(wl::config().cooperative(), touch_shared); },
                      {"<<<>>>", "use launch"}));
}

__global__ void count_cluster(unsigned* largest) {
  atomicMax(largest, wl::this_cluster().num_blocks());
}

TEST_F(Launch, ClustersRunOrAreRefusedByWhatTheKernelWasCompiledFor) {
  const wl::buffer<unsigned> largest(1);
  const auto how = wl::config().block(64).fill_device().cluster(4).cluster_scheduling(
      cudaClusterSchedulingPolicySpread);
  if (compiled_arch() < 90) {
    EXPECT_TRUE(refuses([&] { run(how, count_cluster, largest.data()); }, {"no clusters"}));
    EXPECT_EQ(largest.to_host()[0], 0);
    return;
  }
  EXPECT_TRUE(refuses([&] { run(blocks(10, 64).cluster(4), count_cluster, largest.data()); },
                      {"not a multiple"}));
  EXPECT_EQ(largest.to_host()[0], 0);
  EXPECT_EQ(wl::launch(how, count_cluster, largest.data()).grid.x % 4, 0);
  EXPECT_EQ(wl::launch(wl::config(how).fill_device(5), count_cluster, largest.data()).grid.x, 8);
  EXPECT_EQ(largest.to_host()[0], 4);
}

TEST_F(Launch, AStreamOfAnotherDeviceIsRefused) {
  int count = 0;
  wl::check(cudaGetDeviceCount(&count));
  if (count < 2) GTEST_SKIP() << "needs two GPUs";
  wl::check(cudaSetDevice(1));
  const stream other;
  wl::check(cudaSetDevice(0));
  EXPECT_TRUE(refuses([&] { wl::launch(wl::config(other), count_cluster, nullptr); }, {"GPU 1"}));
}

TEST_F(Launch, PriorityAndSynchronisationPolicyReachCuda) {
  const wl::buffer<unsigned> largest(1);
  const int first = wl::facts().greatest_priority;
  const graph g([&](cudaStream_t s) {
    wl::launch(wl::config(s).priority(first), count_cluster, largest.data());
  });
  cudaLaunchAttributeValue value{};
  wl::check(cudaGraphKernelNodeGetAttribute(g.first_node(), cudaLaunchAttributePriority, &value));
  EXPECT_EQ(value.priority, first);
  const stream s;
  wl::set_synchronization_policy(s, cudaSyncPolicyYield);
  wl::check(cudaStreamGetAttribute(s, cudaStreamAttributeSynchronizationPolicy, &value));
  EXPECT_EQ(value.syncPolicy, cudaSyncPolicyYield);
}

__global__ void slow_increment(int* value) {
  wl::allow_next_kernel();
  wl::wait_for_previous_kernel();
  const int seen = *value;
  delay(20'000);
  *value = seen + 1;
}

TEST_F(Launch, DependentKernelsStillSeeEachOthersWrites) {
  const wl::buffer<int> value(1);
  const auto enqueue = [&](cudaStream_t s) {
    for (int i = 0; i < 20; ++i)
      wl::launch(wl::config(s).dependent(), slow_increment, value.data());
  };
  enqueue(nullptr);
  wl::synchronize();
  graph(enqueue).replay(2);
  EXPECT_EQ(value.to_host()[0], 60);
}

TEST(Error, CarriesTheCodeAndTheCause) {
  try {
    wl::check(cudaErrorMemoryAllocation, "growing the table");
    FAIL() << "nothing was thrown";
  } catch (const wl::error& e) {
    EXPECT_EQ(e.code(), cudaErrorMemoryAllocation);
    EXPECT_STREQ(e.what(),
                 "warpline: growing the table failed: out of memory (cudaErrorMemoryAllocation)");
  }
}

}  // namespace
