#include <optional>
#include <thread>

#include "support/test.cuh"

namespace {

constexpr size_t mib = size_t{1} << 20;
const char* const somewhere = "any address will do";

std::string printed(const wl::l2_plan& plan) { return wl::detail::text(plan); }

TEST(L2Plan, WhatFitsPersistsWhole) {
  const auto plan = wl::plan_l2(wl::facts("A100"), {{somewhere, 20 * mib}});
  EXPECT_EQ(plan.set_aside, 20 * mib);
  EXPECT_EQ(plan.windows[0].hitRatio, 1);
  EXPECT_EQ(plan.shortfall, "");
}

TEST(L2Plan, TheHitRatioIsTheShareThatFits) {
  EXPECT_EQ(wl::plan_l2(wl::facts("A100"), {{somewhere, 40 * mib}}, 20 * mib).windows[0].hitRatio,
            0.5);
  EXPECT_EQ(wl::plan_l2(wl::facts("A100"), {{somewhere, 40 * mib}}).windows[0].hitRatio, 0.75);
  const auto plan = wl::plan_l2(wl::facts("H100"), {{somewhere, 25 * mib}, {somewhere, 100 * mib}});
  EXPECT_EQ(plan.set_aside, 32'768'000);
  EXPECT_EQ(plan.windows[0].hitRatio, 0.25);
  EXPECT_EQ(plan.windows[1].hitRatio, 0.25);
  EXPECT_NE(printed(plan).find("set-aside holds 32768000"), std::string::npos);
}

TEST(L2Plan, GivenRatiosAndPropertiesAreKept) {
  const auto plan = wl::plan_l2(
      wl::facts("A100"),
      {{somewhere, 40 * mib, 0.5F, cudaAccessPropertyPersisting, cudaAccessPropertyNormal},
       {somewhere, 40 * mib},
       {somewhere, 99 * mib, std::nullopt, cudaAccessPropertyStreaming}});
  EXPECT_EQ(plan.windows[0].hitRatio, 0.5);
  EXPECT_EQ(plan.windows[0].missProp, cudaAccessPropertyNormal);
  EXPECT_EQ(plan.windows[1].hitRatio, 0.25);
  EXPECT_EQ(plan.windows[2].hitRatio, 1);
  EXPECT_EQ(plan.windows[2].hitProp, cudaAccessPropertyStreaming);
}

TEST(L2Plan, SaysWhatItDidNotGetAndWhy) {
  auto mps = wl::facts("A100");
  mps.mps = true;
  for (const auto& [device, why] :
       {std::pair{wl::facts("A100 3g.20gb"), "MIG"}, {wl::facts("sm_75"), "sm_80"}, {mps, "MPS"}}) {
    const auto plan = wl::plan_l2(device, {{somewhere, mib}}, device.mps ? 0 : wl::no_l2_limit);
    EXPECT_EQ(plan.set_aside, 0);
    EXPECT_EQ(plan.windows[0].num_bytes, 0);
    EXPECT_NE(printed(plan).find(why), std::string::npos) << plan;
  }
  const auto huge = wl::plan_l2(wl::facts("H100"), {{somewhere, 200 * mib}});
  EXPECT_EQ(huge.windows[0].num_bytes, 128 * mib);
  EXPECT_NE(huge.shortfall.find("covers at most"), std::string::npos);
}

TEST(L2Plan, RefusesBadRequests) {
  const auto plan = [](wl::l2_request r) {
    return [r] { wl::plan_l2(wl::facts("H100"), {{}, r}); };
  };
  EXPECT_TRUE(refuses(plan({nullptr, 8}), {"request 1", "null"}));
  EXPECT_TRUE(refuses(plan({somewhere, 8, 1.5F}), {"hit_ratio 1.5", "between 0 and 1"}));
  EXPECT_TRUE(refuses(plan({somewhere, 8, NAN}), {"hit_ratio"}));
  EXPECT_TRUE(
      refuses(plan({somewhere, 8, 1.0F, cudaAccessPropertyNormal, cudaAccessPropertyPersisting}),
              {"miss property"}));
}

size_t set_aside() {
  size_t bytes = 0;
  wl::check(cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize));
  return bytes;
}

class L2 : public gpu_test {
 protected:
  void SetUp() override {
    gpu_test::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (wl::facts().max_set_aside < 20 * mib || wl::facts().mps)
      GTEST_SKIP() << "needs a set-aside of 20 MiB";
    data = std::make_unique<wl::buffer<char>>(40 * mib);
    wl::check(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 2 * mib));
    before = set_aside();
  }

  void TearDown() override {
    if (data) {
      EXPECT_EQ(set_aside(), before);
    }
  }

  wl::l2_reservation reserve(size_t bytes, size_t limit = wl::no_l2_limit) const {
    return wl::l2_reservation({{data->data(), bytes}}, limit);
  }

  std::unique_ptr<wl::buffer<char>> data;
  size_t before = 0;
};

TEST_F(L2, FortyMiBOverTwentyGivesHalf) {
  const auto l2 = reserve(40 * mib, 20 * mib);
  EXPECT_EQ(l2[0].hit_ratio(), 0.5);
  EXPECT_GE(set_aside(), 20 * mib);
  l2.reset();
  EXPECT_TRUE(refuses([&] { l2[1]; }, {"window 1"}));
}

TEST_F(L2, ReservationsShareTheBudgetAndEndInAnyOrder) {
  std::optional first = reserve(40 * mib);
  const float alone = (*first)[0].hit_ratio();
  auto second = reserve(40 * mib);
  EXPECT_FLOAT_EQ((*first)[0].hit_ratio(), alone / 2);
  first.reset();
  EXPECT_FLOAT_EQ(second[0].hit_ratio(), alone);
  second = reserve(10 * mib);
  EXPECT_EQ(second[0].hit_ratio(), 1);
  std::thread([moved = std::move(second)] { EXPECT_EQ(moved[0].bytes(), 10 * mib); }).join();
}

TEST_F(L2, TwoThreadsAndAnExceptionLeaveTheOldLimit) {
  const auto churn = [&] {
    for (int i = 1; i <= 20; ++i) EXPECT_GT(reserve(i * mib)[0].hit_ratio(), 0);
  };
  std::thread other(churn);
  churn();
  other.join();
  EXPECT_TRUE(refuses(
      [&] {
        const auto held = reserve(16 * mib);
        const wl::l2_reservation bad({{nullptr, 1}});
      },
      {"null"}));
}

TEST_F(L2, OneMadeDuringCaptureIsRefused) {
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    const stream s(flags);
    wl::check(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    EXPECT_TRUE(refuses([&] { reserve(16 * mib); }, {"stream capture"}))
        << "stream flags " << flags;
    cudaGraph_t captured = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(s, &captured);
    if (flags == cudaStreamDefault) {
      EXPECT_EQ(ended, cudaSuccess);
    }
    if (ended == cudaSuccess) cudaGraphDestroy(captured);
    cudaGetLastError();
  }
}

__global__ void touch(char* data) { ++data[threadIdx.x]; }

size_t window_bytes(cudaStream_t s) {
  cudaStreamAttrValue value{};
  wl::check(cudaStreamGetAttribute(s, cudaStreamAttributeAccessPolicyWindow, &value));
  return value.accessPolicyWindow.num_bytes;
}

size_t window_bytes(cudaGraphNode_t node) {
  cudaKernelNodeAttrValue value{};
  wl::check(
      cudaGraphKernelNodeGetAttribute(node, cudaKernelNodeAttributeAccessPolicyWindow, &value));
  return value.accessPolicyWindow.num_bytes;
}

TEST_F(L2, WindowsReachAStreamALaunchAndANode) {
  const wl::l2_reservation l2({{data->data(), 8 * mib}, {data->data() + (8 * mib), 4 * mib}});
  const stream s;
  {
    const auto outer = l2[0].apply(s);
    {
      const auto inner = l2[1].apply(s);
      EXPECT_EQ(window_bytes(s), 4 * mib);
    }
    EXPECT_EQ(window_bytes(s), 8 * mib);
  }
  EXPECT_EQ(window_bytes(s), 0);

  const graph g([&](cudaStream_t capturing) {
    wl::launch(wl::config(capturing).block(8).l2_window(l2[0]), touch, data->data());
  });
  EXPECT_EQ(window_bytes(g.first_node()), 8 * mib);
  l2[1].apply(g.first_node());
  EXPECT_EQ(window_bytes(g.first_node()), 4 * mib);
  g.replay(3);
  EXPECT_EQ(data->to_host()[7], 3);

  const graph other(
      [&](cudaStream_t capturing) { wl::check(cudaMemsetAsync(data->data(), 0, 8, capturing)); });
  EXPECT_TRUE(refuses([&] { l2[0].apply(other.first_node()); }, {"kernel node"}));
}

}  // namespace
