#include "support/test.cuh"

namespace {

using Occupancy = gpu_test;
constexpr size_t kib = 1024;

TEST(OccupancyModel, AnA100LimitedBySharedMemory) {
  const auto report = wl::occupancy(wl::facts("A100"), {256, 64, 48 * kib});
  EXPECT_EQ(report.blocks_per_sm, 3);
  EXPECT_EQ(report.warps_per_sm, 24);
  EXPECT_EQ(report.limits, std::vector{wl::resource::shared_memory});
  EXPECT_EQ(report.for_one_more.value_or(wl::block_resources{}).shared, 40 * kib);
  EXPECT_EQ(report.fit_beside({512, 32, 0}), 1);
  EXPECT_EQ(report.fit_beside({512, 40, 0}), 0);
  EXPECT_EQ(report.fit_beside({32, 16, 20 * kib}), 0);
  EXPECT_NE(
      wl::detail::text(report).find("3 blocks and 24 of 64 warps per SM, limited by shared memory"),
      std::string::npos);
}

TEST(OccupancyModel, OtherLimitsAndTheirRemedies) {
  const auto h100 = wl::facts("H100");
  const auto heavy = wl::occupancy(h100, {256, 96, 0});
  EXPECT_TRUE(heavy.limited_by(wl::resource::registers));
  EXPECT_EQ(heavy.for_one_more.value_or(wl::block_resources{}).registers, 80);
  const auto barriers = wl::occupancy(h100, {64, 32, 0, 16});
  EXPECT_EQ(barriers.blocks_per_sm, 4);
  EXPECT_TRUE(barriers.limited_by(wl::resource::barriers));
  EXPECT_EQ(barriers.fit_beside({32, 16, 0}), 0);
  const auto tiny = wl::occupancy(h100, {32, 16, 0});
  EXPECT_EQ(tiny.limits, std::vector{wl::resource::blocks});
  EXPECT_FALSE(tiny.for_one_more);
  EXPECT_EQ(wl::occupancy(wl::facts("sm_86"), {1024, 16, 0})
                .for_one_more.value_or(wl::block_resources{})
                .threads,
            768);
  EXPECT_EQ(wl::occupancy(h100, {32, 16, 300 * kib}).blocks_per_sm, 0);
}

TEST(OccupancyModel, NamesAndBadInput) {
  EXPECT_EQ(wl::facts("A100 7g.80gb").sms, 98);
  EXPECT_TRUE(refuses([] { wl::facts("V100"); }, {"V100", "A100", "sm_90"}));
  EXPECT_TRUE(
      refuses([] { wl::occupancy(wl::facts("A100"), {2000, 32, 0}); }, {"threads is 2000"}));
  EXPECT_TRUE(
      refuses([] { wl::occupancy(wl::facts("A100"), {32, 300, 0}); }, {"registers is 300"}));
}

template <int Live>
__global__ void keep_live(float* data, int rounds) {
  __shared__ float fixed[Live * 9];
  float kept[Live];
  fixed[threadIdx.x] = data[0];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Live; ++i) kept[i] = data[i] + fixed[i];
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < Live; ++i) kept[i] *= kept[(i + 1) % Live];
  }
#pragma unroll
  for (int i = 0; i < Live; ++i) data[i] = kept[i];
}

TEST_F(Occupancy, AgreesWithTheRuntimeOverASweep) {
  for (const auto kernel : {keep_live<4>, keep_live<40>, keep_live<70>, keep_live<150>}) {
    const size_t most = wl::facts().shared_per_block - wl::facts(kernel).static_shared;
    wl::prepare(wl::config().shared(most), kernel);
    for (int threads = 1; threads <= wl::facts(kernel).max_threads; threads += 31) {
      for (size_t shared = 0; shared <= most; shared += 3001) {
        int want = 0;
        wl::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&want, kernel, threads, shared));
        ASSERT_EQ(wl::occupancy(blocks(1, threads).shared(shared), kernel).blocks_per_sm, want)
            << threads << " threads, " << shared << " bytes";
      }
    }
  }
}

TEST_F(Occupancy, TheKnownArchitectureMatchesThisDevice) {
  const auto& here = wl::facts();
  const auto known = wl::detail::known_devices();
  const auto same =
      std::find_if(known.begin(), known.end(), [&](const auto& f) { return f.arch == here.arch; });
  if (same == known.end()) GTEST_SKIP() << "sm_" << here.arch << " is not in the table";
  EXPECT_EQ(same->threads_per_sm, here.threads_per_sm);
  EXPECT_EQ(same->blocks_per_sm, here.blocks_per_sm);
  EXPECT_EQ(same->shared_per_sm, here.shared_per_sm);
  EXPECT_EQ(same->shared_per_block, here.shared_per_block);
}

}  // namespace
