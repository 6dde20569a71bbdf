// Results that must be exact, or the same bit for bit, whatever lies beside them.
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>
#include <warpline/kernels/attention.cuh>
#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/transpose.cuh>

#include "support/matrices.cuh"

namespace {

namespace attention = wl::kernels::attention;
namespace compact = wl::kernels::compact;
namespace prefix_sum = wl::kernels::prefix_sum;
namespace row_norms = wl::kernels::row_norms;
namespace transpose = wl::kernels::transpose;

using Exact = gpu_test;
using ExactAttention = tensor_test;
using ExactProducts = hopper_sized_test;
using bfloat = __nv_bfloat16;

template <class T>
struct attended {
  std::vector<T> out;
  std::vector<float> log_sum_exp;
};

/// One head.
template <class T>
attended<T> attend(const std::vector<float>& q, const std::vector<float>& k,
                   const std::vector<float>& v, int size, bool causal, float scale = 0.125F) {
  const int tokens = static_cast<int>(q.size()) / size;
  const wl::buffer<T> qs(converted<T>(q));
  const wl::buffer<T> ks(converted<T>(k));
  const wl::buffer<T> vs(converted<T>(v));
  const wl::buffer<T> out(q.size());
  const wl::buffer<float> logarithms(tokens);
  attention::forward<T>({qs.data(), 0, 0, size}, {ks.data(), 0, 0, size}, {vs.data(), 0, 0, size},
                        {out.data(), 0, 0, size}, logarithms.data(),
                        {1, 1, 1, tokens, tokens, size, causal, scale}, nullptr);
  return {out.to_host(), logarithms.to_host()};
}

/// Each query points at one key so strongly that it gets that key's value. Its score is `magnitude`
/// squared, and every fourth row is an ordinary one between such rows.
template <class T>
void expect_large_scores(int size, float magnitude) {
  constexpr int tokens = 384;
  std::vector<float> q(size_t{tokens} * size);
  std::vector<float> k(q.size());
  std::vector<float> v(q.size());
  const auto key_of = [](int column) { return column * 6 % tokens; };
  for (int column = 0; column < 64; ++column) k[(key_of(column) * size) + column] = magnitude;
  for (int t = 0; t < tokens; ++t) {
    q[(t * size) + (t % 64)] = t % 4 == 0 ? 0 : magnitude * (0.5F + (static_cast<float>(t) / 512));
    std::fill_n(&v[static_cast<size_t>(t) * size], size, static_cast<float>(t % 128));
  }
  const auto got = attend<T>(q, k, v, size, false);
  for (int t = 0; t < tokens; ++t) {
    const float want = t % 4 == 0 ? 63.5F : static_cast<float>(key_of(t % 64) % 128);
    ASSERT_NEAR(wl::convert<float>(got.out[static_cast<size_t>(t) * size]), want, want / 128)
        << "row " << t << " at " << magnitude;
    const double score = 0.125 * wl::convert<double>(wl::convert<T>(q[(t * size) + (t % 64)])) *
                         wl::convert<double>(wl::convert<T>(magnitude));
    const double logarithm = t % 4 == 0 ? std::log(tokens) : score;
    ASSERT_NEAR(got.log_sum_exp[t], logarithm, 1e-5 * logarithm)
        << "row " << t << " at " << magnitude;
  }
}

TEST_F(ExactAttention, WithLargeScores) {
  for (const int size : {64, 128}) {
    for (const float magnitude : {100.0F, 3000.0F, 30000.0F})
      expect_large_scores<__half>(size, magnitude);
    for (const float magnitude : {3e5F, 1e18F}) expect_large_scores<bfloat>(size, magnitude);
  }
}

TEST_F(ExactAttention, WithAScoreNearTheLargestFloat) {
  std::vector<float> q(64);
  std::vector<float> k(64);
  q[0] = 0x1p64F;
  k[0] = 0x1.cp63F;
  const auto got = attend<bfloat>(q, k, std::vector(64, 1.0F), 64, false, 1);
  EXPECT_EQ(wl::convert<float>(got.out[0]), 1);
  EXPECT_FLOAT_EQ(got.log_sum_exp[0], 0x1.cp127F);
}

TEST_F(ExactAttention, WithLargeEqualScoresOfEitherSign) {
  for (const float key : {30000.0F, -30000.0F}) {
    const auto got = attend<__half>(random_floats(size_t{300} * 64, 10000, 30000),
                                    std::vector(size_t{300} * 64, key),
                                    std::vector(size_t{300} * 64, 1.0F), 64, true);
    for (const __half x : got.out) ASSERT_NEAR(wl::convert<float>(x), 1, 0.002);
  }
}

TEST_F(ExactAttention, LaterTokensChangeNoBitUnderACausalMask) {
  for (const int size : {64, 128}) {
    const size_t count = size_t{768} * size;
    const size_t kept = size_t{603} * size;
    std::vector<float> inputs[3];
    for (unsigned i = 0; i < 3; ++i) inputs[i] = random_floats(count, -5, 5, i + 1);
    auto before = attend<bfloat>(inputs[0], inputs[1], inputs[2], size, true).out;
    for (unsigned i = 0; i < 3; ++i)
      std::copy_n(random_floats(count, -5000, 5000, i + 4).begin(), count - kept, &inputs[i][kept]);
    auto after = attend<bfloat>(inputs[0], inputs[1], inputs[2], size, true).out;
    before.resize(kept);
    after.resize(kept);
    EXPECT_TRUE(same_elements(after, before)) << "head size " << size;
  }
}

TEST_F(Exact, LayerNormOfEqualValuesIsTheBias) {
  const std::vector<float> levels{0.1F, 77.7F, 1234.567F, -40000.3F, 3e37F};
  for (const int columns : {3, 255, 768, 20'001, light() ? 30'000 : 300'000}) {
    std::vector<float> x;
    for (const float level : levels) x.insert(x.end(), columns, level);
    const wl::buffer<float> in(x);
    const wl::buffer<float> weight(std::vector(columns, 1.0F));
    const wl::buffer<float> bias(std::vector(columns, 0.5F));
    row_norms::layer_norm<float>({in.data(), columns, in.data(), columns, 5, columns},
                                 weight.data(), bias.data(), 1e-12F, nullptr);
    EXPECT_TRUE(same_elements(in.to_host(), std::vector(x.size(), 0.5F))) << columns << " columns";
  }
}

using problem = gemm::problem<bfloat>;

template <class Visit>
void each_step(Visit visit) {
  using step = void (*)(const problem&, cudaStream_t);
  const step persistent = [](const problem& p, cudaStream_t s) {
    gemm::persistent::multiply(p, s);
  };
  for (const step multiply :
       {step{gemm::multiply<bfloat>}, step{gemm::multistage::multiply<bfloat>},
        step{gemm::specialized::multiply<bfloat>}, persistent,
        step{gemm::ping_pong::multiply<bfloat>}})
    visit(multiply);
}

TEST_F(ExactProducts, EqualRowsOfAAndOfBGiveEqualBits) {
  const int side = light() ? 256 : 3072;
  constexpr int k = 2048;
  const auto repeated = [&](const std::vector<float>& row) {
    std::vector<float> rows;
    for (int r = 0; r < side; ++r) rows.insert(rows.end(), row.begin(), row.end());
    return converted<bfloat>(rows);
  };
  // The second half cancels the first, which leaves only the rounding, and so shows its order.
  auto left = random_floats(k, -1, 1, 1);
  auto right = random_floats(k, -1, 1, 2);
  for (int i = 0; i < k / 2; ++i) {
    left[(k / 2) + i] = left[i * 5 % (k / 2)];
    right[(k / 2) + i] = -right[i * 5 % (k / 2)];
  }
  const wl::buffer<bfloat> a(repeated(left));
  const wl::buffer<bfloat> b(repeated(right));
  const wl::buffer<bfloat> c(static_cast<size_t>(side) * side);
  each_step([&](auto multiply) {
    multiply({side, side, k, a.data(), k, b.data(), k, c.data(), side}, nullptr);
    const auto got = c.to_host();
    EXPECT_TRUE(same_elements(got, std::vector(static_cast<size_t>(side) * side, got.at(0))));
  });
}

TEST_F(ExactProducts, AProductThatDoesNotCountIsNotRead) {
  const auto all = [](float x) { return std::vector(size_t{72} * 72, wl::convert<bfloat>(x)); };
  const wl::buffer<bfloat> poison(all(NAN));
  each_step([&](auto multiply) {
    for (const auto& [k, alpha, beta] :
         {std::tuple{72, 0.0F, 2.0F}, {72, 0.0F, 0.0F}, {0, INFINITY, 2.0F}}) {
      const wl::buffer<bfloat> c(all(3));
      multiply({72, 72, k, poison.data(), 72, poison.data(), 72, c.data(), 72, alpha, beta},
               nullptr);
      EXPECT_TRUE(same_elements(c.to_host(), all(3 * beta))) << "k " << k << ", alpha " << alpha;
    }
  });
}

struct alignas(8) edge {
  __host__ __device__ edge(int a, int b) : from(a), to(b) {}
  int from;
  int to;
};

struct is_no_loop {
  __device__ bool operator()(const edge& e) const { return e.from != e.to; }
};

TEST_F(Exact, ElementsWithoutADefaultConstructor) {
  std::vector<edge> edges;
  std::vector<edge> kept;
  for (int i = 0; i < 6000; ++i) {
    edges.emplace_back(i % 3, i % 5);
    if (i % 3 != i % 5) kept.push_back(edges.back());
  }
  const wl::buffer<edge> in(edges);
  const wl::buffer<edge> out(edges.size());
  const wl::buffer<int64_t> count(1);
  const wl::buffer<char> scratch(compact::scratch_bytes<edge>(6000));
  compact::copy_if(in.data(), 6000, is_no_loop{}, out.data(), count.data(), scratch.data(),
                   scratch.size(), nullptr);
  auto got = out.to_host();
  got.erase(got.begin() + count.to_host()[0], got.end());
  EXPECT_TRUE(same_elements(got, kept));

  transpose::transpose(in.data(), 100, out.data(), 60, 60, 100, nullptr);
  EXPECT_TRUE(same_bits(out.to_host()[(7 * 60) + 2], edges[(2 * 100) + 7]));
}

TEST_F(Exact, APrefixSumOf128BitIntegers) {
  using wide = unsigned __int128;
  for (const int count : {1000, 10'000, 100'000, light() ? 1 : 2'100'000}) {
    auto x = random_bits<wide>(count, 1);
    const wl::buffer<wide> data(x);
    const wl::buffer<char> scratch(prefix_sum::scratch_bytes<wide>(count));
    prefix_sum::inclusive(data.data(), data.data(), count, scratch.data(), scratch.size(), nullptr);
    std::partial_sum(x.begin(), x.end(), x.begin());
    EXPECT_TRUE(data.to_host() == x) << count;
  }
}

TEST(ScratchRules, HugeAndNegativeCountsAreRefused) {
  for (const int64_t count : {int64_t{-1}, std::numeric_limits<int64_t>::max()}) {
    EXPECT_TRUE(refuses([&] { prefix_sum::scratch_bytes<int>(count); },
                        {"count is " + std::to_string(count)}));
    EXPECT_TRUE(refuses([&] { compact::scratch_bytes<int>(count); },
                        {"count is " + std::to_string(count)}));
  }
}

}  // namespace
