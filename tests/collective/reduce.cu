// The ways in which block reductions are known to go wrong.
#include "support/scopes.cuh"

namespace {

using Reduce = gpu_test;

template <class T, class Op>
__global__ void reduce_block(T* values, Op op) {
  const auto block = cg::this_thread_block();
  T& mine = values[block.thread_rank()];
  mine = wl::reduce(block, mine, op);
}

/// Also checks that every thread gets the same bits.
template <class T, class Op>
T reduced(const std::vector<T>& in, Op op, dim3 block = 0) {
  const wl::buffer<T> values(in);
  run(blocks(1, block.x == 0 ? dim3(in.size()) : block), reduce_block<T, Op>, values.data(), op);
  const auto out = values.to_host();
  EXPECT_TRUE(same_elements(out, std::vector<T>(in.size(), out[0])));
  return out[0];
}

TEST_F(Reduce, PartialWarpsHaveNoPadding) {
  EXPECT_EQ(reduced(std::vector<float>(129, 1), wl::plus{}), 129);
  EXPECT_EQ(reduced(std::vector<float>(180, 1), wl::plus{}), 180);
  EXPECT_EQ(reduced<float>({-1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11}, wl::maximum{}), -1);
}

/// Twice, so that the second call finds the memory of the first.
template <class Group>
__device__ bool sums_its_ranks(const Group& group) {
  const auto n = static_cast<int>(group.num_threads());
  const auto rank = static_cast<int>(group.thread_rank());
  bool right = true;
  for (int shift = -3; shift < 5; shift += 4) {
    const int x = rank + shift;
    const int want = (n * (n - 1) / 2) + (n * shift);
    right &= wl::reduce(group, x, wl::plus{}) == want;
    right &= wl::reduce(group, static_cast<float>(x), wl::plus{}) == static_cast<float>(want);
    right &= wl::reduce(group, static_cast<double>(x), wl::plus{}) == want;
    right &= wl::reduce(group, x, wl::maximum{}) == n - 1 + shift;
  }
  return right;
}

__global__ void __launch_bounds__(1024) sum_block_ranks(int* wrong) {
  if (!sums_its_ranks(cg::this_thread_block())) atomicMax(wrong, static_cast<int>(blockDim.x));
}

TEST_F(Reduce, EveryBlockSize) {
  const wl::buffer<int> wrong(1);
  for (int threads = 1; threads <= 1024; threads += light() ? 101 : 1)
    wl::launch(blocks(1, threads), sum_block_ranks, wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0) << "the largest size that failed";
}

template <int Warps, int Teams>
__global__ void __launch_bounds__(1024) sum_team_ranks(int* wrong) {
  jitter(0);
  if (!sums_its_ranks(wl::team<Warps, 0, 1, Teams>(threadIdx.x / 32))) atomicAdd(wrong, 1);
}

TEST_F(Reduce, EqualTeamsAtOnce) {
  const wl::buffer<int> wrong(1);
  run(blocks(8, 192), sum_team_ranks<3, 2>, wrong.data());
  run(blocks(8, 512), sum_team_ranks<4, 4>, wrong.data());
  run(blocks(8, 960), sum_team_ranks<2, 15>, wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(Reduce, TwoDimensionalBlock) {
  std::vector<int> ranks(256);
  std::iota(ranks.begin(), ranks.end(), 0);
  EXPECT_EQ(reduced(ranks, wl::plus{}, dim3(16, 16)), 32640);
}

TEST_F(Reduce, NanInAnyLaneAndTies) {
  std::vector<float> in = {1, NAN, 3};
  for (int turn = 0; turn < 3; ++turn) {
    std::rotate(in.begin(), in.begin() + 1, in.end());
    EXPECT_TRUE(std::isnan(reduced(in, wl::maximum{})));
    EXPECT_EQ(reduced(in, wl::maximum_number{}), 3);
  }
  EXPECT_EQ(reduced<wl::indexed<float>>({{1, 0}, {5, 1}, {5, 2}, {3, 3}}, wl::arg_maximum{}).index,
            1);
}

TEST_F(Reduce, RandomFloatsGiveTheSameBitsEverywhereEveryTime) {
  for (const size_t threads : {64, 200, 256, 800}) {
    const auto in = random_floats(threads, -1, 1);
    const float sum = reduced(in, wl::plus{});
    EXPECT_NEAR(sum, std::accumulate(in.begin(), in.end(), 0.0), 1e-4);
    EXPECT_EQ(sum, reduced(in, wl::plus{}));
  }
  std::vector<double> nans(64);
  for (size_t i = 0; i < nans.size(); ++i) nans[i] = std::nan(std::to_string(i + 1).c_str());
  EXPECT_TRUE(std::isnan(reduced(nans, wl::plus{})));
}

/// Max, then sum, of rank + round; returns how many were wrong.
template <class Group, class... Scratch>
__device__ int max_then_sum(const Group& group, int round, Scratch&... scratch) {
  const auto n = static_cast<int>(group.num_threads());
  const auto x = static_cast<float>(group.thread_rank() + round);
  jitter(2 * round);
  const float top = wl::reduce(group, x, wl::maximum{}, scratch...);
  const float low = wl::reduce(group, -x, wl::minimum{}, scratch...);
  const float sum = wl::reduce(group, x, wl::plus{}, scratch...);
  jitter((2 * round) + 1);
  const float twice = wl::reduce(group, 2 * x, wl::plus{}, scratch...);
  const int want = (n * (n - 1) / 2) + (n * round);
  return top != static_cast<float>(n - 1 + round) || low != -top ||
                 sum != static_cast<float>(want) || twice != 2 * sum
             ? 1
             : 0;
}

template <bool OwnScratch>
__global__ void back_to_back(int rounds, int* wrong) {
  __shared__ wl::scratch<float> scratch;
  const auto round_of = [&](const auto& group, int round) {
    atomicAdd(wrong, OwnScratch ? max_then_sum(group, round, scratch) : max_then_sum(group, round));
  };
  for (int round = 0; round < rounds; ++round) {
    round_of(cg::this_thread_block(), round);
    wl::partition<3, 5>::run([&](auto team) { round_of(team, round); });
  }
}

TEST_F(Reduce, ScratchIsSafeBackToBackAcrossBlockAndTeams) {
  const wl::buffer<int> wrong(1);
  run(blocks(1, 256), back_to_back<false>, repetitions(10'000), wrong.data());
  run(blocks(1, 256), back_to_back<true>, repetitions(10'000), wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

template <class Op>
struct call_first_n {
  int count;
  template <class Group, class T>
  __device__ T operator()(const Group& group, const T& x) const {
    return wl::reduce(wl::first_n(group, count), x, Op{});
  }
};

TEST_F(Reduce, ValidCountIgnoresTheRest) {
  for (const int count : {1, 3, 33, 100, 5000}) {
    auto numbers = random_floats(1024, -9, -1);
    expect_at_every_level(
        numbers, call_first_n<wl::maximum>{count}, [&](const std::vector<float>& values, size_t) {
          return fold(values, count, [](float a, float b) { return std::max(a, b); });
        });
    expect_at_every_level(
        random_affines(1024), call_first_n<compose>{count},
        [&](const std::vector<affine>& values, size_t) { return fold(values, count, compose{}); });
  }
  expect_at_every_level(std::vector<float>(1024, NAN), call_first_n<wl::maximum>{0},
                        [](const auto&, size_t) { return -INFINITY; });
}

TEST_F(Reduce, OnlineSoftmax) {
  auto in = random_floats(300, -30, 30);
  in[7] = in[8] = -INFINITY;
  std::vector<wl::softmax_state> states(320);
  std::transform(in.begin(), in.end(), states.begin(), wl::softmax_state::of);
  const auto got = reduced(states, wl::online_softmax{});
  const double top = *std::max_element(in.begin(), in.end());
  double sum = 0;
  for (const float x : in) sum += std::exp(x - top);
  EXPECT_EQ(got.max, top);
  EXPECT_NEAR(got.sum, sum, 1e-5 * sum);
}

TEST_F(Reduce, WelfordSurvivesALargeMean) {
  std::vector<wl::moments<>> in(96);
  for (int i = 0; i < 64; ++i) in[i] = wl::moments<>::of(static_cast<float>(10000 + (i % 4)));
  const auto got = reduced(in, wl::welford{});
  EXPECT_EQ(got.count, 64);
  EXPECT_FLOAT_EQ(got.mean, 10001.5);
  EXPECT_FLOAT_EQ(got.variance(), 1.25);
}

}  // namespace
