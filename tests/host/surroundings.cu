// What the host does beside green contexts, captures, other threads and earlier kernels.
#include <optional>
#include <thread>

#include "support/green_context.cuh"

namespace {

using Surroundings = gpu_test;

__global__ void nothing() {}

TEST_F(Surroundings, AFullGridFitsAGreenContext) {
  const green_context part(16);
  const auto full = [](cudaStream_t s) {
    return wl::launch(wl::config(s).block(1024).fill_device().cooperative(), nothing).grid.x;
  };
  const unsigned per_sm = wl::facts().threads_per_sm / 1024;
  EXPECT_EQ(full(nullptr), per_sm * wl::facts().sms);
  EXPECT_EQ(full(part.stream()), per_sm * part.sms());
  part.as_current([&] {
    EXPECT_EQ(full(nullptr), per_sm * part.sms());
    const wl::device_guard same_gpu(0);
    EXPECT_EQ(wl::sms_of(nullptr), part.sms());
  });

  cudaGraph_t captured = nullptr;
  wl::check(cudaStreamBeginCapture(part.stream(), cudaStreamCaptureModeGlobal));
  EXPECT_EQ(full(part.stream()), per_sm * part.sms());
  wl::check(cudaStreamEndCapture(part.stream(), &captured));
  wl::check(cudaGraphDestroy(captured));
  wl::synchronize();
}

TEST_F(Surroundings, AFreshThreadIsLeftWithoutAContext) {
  const int sms = wl::facts().sms;
  std::thread([&] {
    const auto context = [] {
      CUcontext current = nullptr;
      green_context::call<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent", &current);
      return current;
    };
    EXPECT_EQ(wl::facts(0).sms, sms);
    EXPECT_EQ(wl::detail::query_device(0, false).sms, sms);
    EXPECT_EQ(context(), nullptr);
    {
      const wl::device_guard on(0);
      EXPECT_NE(context(), nullptr);
    }
    EXPECT_EQ(context(), nullptr);
    EXPECT_TRUE(refuses([] { const wl::device_guard on(999); }, {"GPU 999"}));
  }).join();
}

TEST_F(Surroundings, TheRangeOfPrioritiesWithoutAContextIsTheRealOne) {
  const wl::device_facts assumed = wl::detail::query_device(0, false);
  int least = 1;
  int greatest = 1;
  wl::check(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  EXPECT_EQ(std::pair(assumed.least_priority, assumed.greatest_priority),
            std::pair(least, greatest));
}

TEST_F(Surroundings, EndingAReservationLeavesAnotherThreadsCapture) {
  const wl::buffer<char> table(1 << 20);
  for (const auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
                          cudaStreamCaptureModeRelaxed}) {
    std::optional<wl::l2_reservation> l2(
        std::in_place, std::vector<wl::l2_request>{{table.data(), table.bytes()}});
    const stream s;
    cudaGraph_t captured = nullptr;
    wl::check(cudaStreamBeginCapture(s, mode));
    wl::launch(wl::config(s), nothing);
    std::thread([&] { l2.reset(); }).join();
    ASSERT_EQ(cudaStreamEndCapture(s, &captured), cudaSuccess) << "mode " << mode;
    wl::check(cudaGraphDestroy(captured));
  }
}

__global__ void writes_late(int* data, int value) {
  wl::allow_next_kernel();
  delay(400'000);
  data[threadIdx.x] = value;
}

__global__ void reads_restricted(const int* __restrict__ weights, const int* __restrict__ in,
                                 int* __restrict__ out) {
  __shared__ int staged[256];
  staged[threadIdx.x] = weights[threadIdx.x];
  __syncthreads();
  wl::wait_for_previous_kernel();
  out[threadIdx.x] = in[threadIdx.x] + staged[255 - threadIdx.x];
}

TEST_F(Surroundings, ARestrictedPointerIsReadAfterTheDependentWait) {
  const wl::buffer<int> zeros(256);
  const wl::buffer<int> data(256);
  const wl::buffer<int> out(256);
  const stream s;
  for (int round = 1; round <= 10; ++round) {
    wl::launch(blocks(1, 256).stream(s), writes_late, data.data(), round);
    wl::launch(blocks(1, 256).stream(s).dependent(), reads_restricted, zeros.data(), data.data(),
               out.data());
    ASSERT_TRUE(same_elements(out.to_host(), std::vector(256, round)));
  }
}

template <int Producer, int Consumer>
using budgets = wl::roles<wl::producer<1, wl::registers<Producer>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<Consumer>>>;
using ring = wl::pipeline<2, budgets<24, 240>, wl::tile<float, 64>>;

struct fixed_point {
  fixed_point() = default;
  template <class Number>
  __device__ fixed_point(const Number& x)  // NOLINT(google-explicit-constructor)
      : bits(static_cast<int>(x * 256)) {}
  int bits;
};

struct nested {
  fixed_point levels[2];
  float table[5000];
  wl::barrier bar;
  __half scale;
  struct {
    int count;
    ring rings[2];
  } inner;
};

auto with_registers(const wl::config& how, int registers) {
  return [=] {
    wl::detail::check_launch(wl::facts("H100"), {90, registers}, wl::detail::settings_of(how));
  };
}

TEST(BudgetRules, ARingDeepInAStructIsChecked) {
  EXPECT_NO_THROW(with_registers(blocks(1, 384).shared<nested>(), 168)());
  EXPECT_TRUE(refuses(with_registers(blocks(1, 384).shared<nested>(), 80),
                      {"80 registers", "__launch_bounds__(384, 1)"}));
  // This block cannot be running the ring.
  EXPECT_NO_THROW(with_registers(blocks(1, 128).shared<nested>(), 80)());
}

TEST(BudgetRules, RolesGivenAfterALaunchAreAnotherKernels) {
  wl::config how;
  wl::detail::settings_of(how.roles<budgets<24, 240>>());
  how.roles<wl::roles<wl::producer<4>, wl::consumer<8>>>();
  EXPECT_NO_THROW(with_registers(how, 16)());
}

TEST(BudgetRules, EverySetOfRolesIsChecked) {
  using small = budgets<24, 200>;
  EXPECT_NO_THROW(with_registers(wl::config().roles<small>(), 144)());
  EXPECT_TRUE(refuses(with_registers(wl::config().roles<budgets<24, 240>>().roles<small>(), 144),
                      {"144 registers"}));
  EXPECT_TRUE(refuses(with_registers(wl::config().roles<small>().roles<budgets<168, 168>>(), 168),
                      {"leaves 144", "168"}));
}

TEST_F(Surroundings, BuffersOfBoolAndOfTypesWithoutADefaultConstructor) {
  const std::vector<bool> bits{true, false, true};
  EXPECT_EQ(wl::buffer<bool>(bits).to_host(), bits);
  struct edge {
    explicit edge(int n) : to(n) {}
    int to;
  };
  EXPECT_EQ(wl::buffer<edge>(std::vector{edge(4), edge(9)}).to_host()[1].to, 9);
}

}  // namespace
