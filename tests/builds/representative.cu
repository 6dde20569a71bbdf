// One use of each kind of primitive and kernel, to be built with each unusual flag. Every test runs
// on the whole GPU and on a green context's stream. The data are small whole numbers, so that
// approximate arithmetic has no excuse.
#include <warpline/kernels/attention.cuh>
#include <warpline/kernels/gemm.cuh>
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include <warpline/kernels/row_norms.cuh>

#include "support/green_context.cuh"
#include "support/matrices.cuh"

namespace {

namespace attention = wl::kernels::attention;
namespace gemm = wl::kernels::gemm;
namespace histogram = wl::kernels::histogram;
namespace prefix_sum = wl::kernels::prefix_sum;
namespace row_norms = wl::kernels::row_norms;

class Build : public gpu_test, public testing::WithParamInterface<bool> {
 protected:
  cudaStream_t queue() {
    if (GetParam() && !part_) part_.emplace(16);
    return part_ ? part_->stream() : nullptr;
  }

  template <class T>
  std::vector<T> result(const wl::buffer<T>& out) {
    wl::synchronize(queue());
    return out.to_host();
  }

 private:
  std::optional<green_context> part_;
};

INSTANTIATE_TEST_SUITE_P(On, Build, testing::Bool(),
                         [](const auto& info) { return info.param ? "GreenContext" : "WholeGpu"; });

__global__ void __launch_bounds__(64) extremes(const float* in, float* cell, unsigned* out) {
  const auto block = cg::this_thread_block();
  const wl::indexed<float> x{in[threadIdx.x], static_cast<int>(threadIdx.x)};
  out[0] = wl::reduce(block, x, wl::arg_minimum{}).index;
  out[1] = wl::reduce(block, x, wl::arg_maximum{}).index;
  out[2] = __float_as_uint(wl::reduce(block, x.value, wl::minimum{}));
  out[3] = __float_as_uint(wl::reduce(block, x.value, wl::maximum_number{}));
  out[4] = __float_as_uint(wl::minimum_number{}(in[0], in[20]));
  wl::atomic_min(cell, x.value);
  const auto level = wl::moments<float>::of(1234.567F);
  out[5] = __float_as_uint(
      wl::reduce(block, threadIdx.x % 3 == 0 && threadIdx.x > 20 ? level : wl::moments<float>{},
                 wl::welford{})
          .squares);
}

TEST_P(Build, ExtremesKeepSubnormals) {
  std::vector<unsigned> bits(64, 500);
  bits[20] = 7;
  bits[40] = 9000;
  const wl::buffer<unsigned> in(bits);
  const wl::buffer<unsigned> cell(std::vector{0x7f800000U});
  const wl::buffer<unsigned> out(6);
  wl::launch(blocks(1, 64).stream(queue()), extremes, reinterpret_cast<float*>(in.data()),
             reinterpret_cast<float*>(cell.data()), out.data());
  EXPECT_EQ(result(out), (std::vector<unsigned>{20, 40, 7, 9000, 7, 0}));
  EXPECT_EQ(result(cell)[0], 7);
}

__global__ void __launch_bounds__(64) order_items(const float* in, int count, float* out, int* at) {
  const auto block = cg::this_thread_block();
  auto keys = wl::load_items<2>(block, in, count);
  at[count] = wl::top_k<2>(block, keys)[1].index;
  const auto digits = keys.map([](float key) { return wl::radix_key(key); });
  wl::store_items(block, at, wl::rank_by_digit<8>(block, digits));
  wl::sort(block, keys);
  wl::store_items(block, out, keys);
}

TEST_P(Build, SortsTellSubnormalsApart) {
  std::vector<int> bits(101);
  for (int i = 0; i < 101; ++i) bits[i] = i * 37 % 101;
  const wl::buffer<int> in(bits);
  const wl::buffer<int> out(101);
  const wl::buffer<int> at(102);
  wl::launch(blocks(1, 64).stream(queue()), order_items, reinterpret_cast<float*>(in.data()), 101,
             reinterpret_cast<float*>(out.data()), at.data());
  bits.push_back(static_cast<int>(std::find(bits.begin(), bits.end(), 99) - bits.begin()));
  EXPECT_EQ(result(at), bits);
  bits.pop_back();
  std::sort(bits.begin(), bits.end());
  EXPECT_EQ(result(out), bits);
}

using tile = wl::tile<int, 32, 64>;
using budgets = wl::roles<wl::producer<1, wl::registers<24>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<240>>>;
using ring = wl::pipeline<3, budgets, tile>;

__global__ void __launch_bounds__(budgets::threads, 1)
    ring_then_grid(const __grid_constant__ wl::source<tile> in, wl::grid_scratch<int>* scratch,
                   int* out) {
  int sum = 0;
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        for (auto& stage : c.stages())
          wl::for_each(c.team(), tile::size, [&](int i) { sum += stage->data()[i]; });
      });
  auto opened = scratch->open(cg::this_grid());
  *out = wl::reduce(cg::this_grid(), sum, wl::plus{}, opened);
}

TEST_P(Build, ARingWithBudgetsAndThenAGridSum) {
  const auto x = random_ints(size_t{1000} * 500, -9, 9);
  const wl::buffer<int> in(x);
  const wl::buffer<int> out(1);
  const wl::workspace<wl::grid_scratch<int>> scratch;
  wl::launch(wl::config(queue()).shared<ring>().fill_device().cooperative(), ring_then_grid,
             wl::make_source<tile>(in.data(), 1000, 500, 500), scratch.get(), out.data());
  EXPECT_EQ(result(out)[0], 2 * std::accumulate(x.begin(), x.end(), 0));
}

TEST_P(Build, Gemm) {
  if (compiled_arch() < 80) GTEST_SKIP() << "needs sm_80";
  constexpr int m = 700;
  constexpr int n = 520;
  constexpr int k = 136;
  const auto a = random_ints(size_t{m} * k, -2, 2, 1);
  const auto b = random_ints(size_t{n} * k, -2, 2, 2);
  const wl::buffer<__half> as(converted<__half>(a));
  const wl::buffer<__half> bs(converted<__half>(b));
  const wl::buffer<__half> c(size_t{m} * n);
  const gemm::problem<__half> p{m, n, k, as.data(), k, bs.data(), k, c.data(), n};
  using gemm::kind;
  const gemm::among<gemm::tile<kind::persistent, 128, 256>, gemm::tile<kind::split, 16, 64, 2>,
                    gemm::tile<kind::multistage, 64, 64>>
      one_of_each;
  const std::vector<float> want = exact_product(a, b, k);
  for (const gemm::method& way : gemm::methods(p, queue(), one_of_each)) {
    wl::check(cudaMemsetAsync(c.data(), 0, c.bytes(), queue()));
    gemm::multiply(p, queue(), one_of_each, way);
    EXPECT_TRUE(same_elements(converted<float>(result(c)), want)) << to_string(way);
  }
}

TEST_P(Build, Attention) {
  if (compiled_arch() < 80) GTEST_SKIP() << "needs sm_80";
  constexpr int tokens = 300;
  std::vector<int> v;
  for (int t = 0; t < tokens; ++t) v.insert(v.end(), 64, 2 * t);
  const wl::buffer<__half> zeros(v.size());
  const wl::buffer<__half> values(converted<__half>(v));
  const wl::buffer<__half> out(v.size());
  const attention::tensor<const __half> equal{zeros.data(), 0, 0, 64};
  attention::forward<__half, 64>(equal, equal, {values.data(), 0, 0, 64}, {out.data(), 0, 0, 64},
                                 nullptr, {1, 1, 1, tokens, tokens, 64, true, 1}, queue());
  for (int& x : v) x /= 2;  // The mean of 0, 2, ... 2t.
  EXPECT_TRUE(same_elements(result(out), converted<__half>(v)));
}

TEST_P(Build, HistogramOnEachSideOfTheSharedMemorysLimit) {
  const auto drawn = random_ints(light() ? 500'000 : size_t{1} << 22, 0, 99'999);
  const wl::buffer<unsigned> keys(converted<unsigned>(drawn));
  const auto count = static_cast<int64_t>(drawn.size());
  const auto room = static_cast<int>(wl::facts().shared_per_block / 4);
  for (const int bins : {room - 1200, room - 1, 100'000}) {
    std::vector<unsigned> want(bins);
    for (const int key : drawn) {
      if (key < bins) ++want[key];
    }
    const wl::buffer<unsigned> counts(bins);
    const wl::buffer<char> scratch(histogram::scratch_bytes(count, bins));
    histogram::count(keys.data(), count, counts.data(), bins, scratch.data(), scratch.size(),
                     queue());
    EXPECT_TRUE(same_elements(result(counts), want)) << bins << " bins";
  }
}

TEST_P(Build, PrefixSum) {
  auto x = random_ints(100'001, -9, 9);
  const wl::buffer<int> data(x);
  const wl::buffer<char> scratch(prefix_sum::scratch_bytes<int>(100'001));
  prefix_sum::inclusive(data.data(), data.data(), 100'001, scratch.data(), scratch.size(), queue());
  std::partial_sum(x.begin(), x.end(), x.begin());
  EXPECT_TRUE(same_elements(result(data), x));
}

TEST_P(Build, SoftmaxOfShortRowsAndOfRowsForACluster) {
  for (const int columns : {256, 131'072}) {
    const wl::buffer<float> x(std::vector(size_t{3} * columns, 5.0F));
    row_norms::softmax<float>({x.data(), columns, x.data(), columns, 3, columns}, queue());
    EXPECT_TRUE(
        same_elements(result(x), std::vector(x.size(), 1.0F / static_cast<float>(columns))));
  }
}

}  // namespace
