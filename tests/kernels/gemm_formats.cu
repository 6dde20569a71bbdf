// The GEMM in tf32, integers, doubles and fp8, with scales and with a sparse B.
#include "support/scaled_products.cuh"

namespace {

using namespace products;
using library::among;
using library::kind;
using library::tile;
using GemmFormats = hopper_sized_test;

// One tile of each kind, since every format compiles its own kernels.
using small = tile<kind::split, 32, 64, 2>;
using usual = among<tile<kind::persistent, 128, 128>, small, tile<kind::multistage, 32, 64>>;
using wide = among<tile<kind::persistent, 128, 256>, small, tile<kind::multistage, 64, 128>>;
using of_blocks = among<tile<kind::persistent, 128, 256>, small, tile<kind::split, 128, 128>,
                        tile<kind::multistage, 64, 128>>;
using swapped = among<tile<kind::split, 64, 128>, tile<kind::multistage, 32, 64>>;

struct as_it_is {
  __device__ float operator()(float x, library::place) const { return x; }
};

std::vector<sizes> grouped() {
  return {{300, 136, 520, 1, 0, 1, {0, 1, 130, 130, 277}}, {70, 331, 129, 0.5F, 1, 1, {33, 70}}};
}
std::vector<sizes> batched() { return {{130, 136, 520, 1, 0, 3}, {5, 331, 129, 0.5F, 1, 2}}; }

template <class Trial, class... Options>
void check(Trial& t, const Options&... options) {
  t.expect();
  t.check_every_method(options...);
}

TEST_F(GemmFormats, Tf32) {
  for (const sizes& size : shapes(4, 1)) {
    trial<wl::tf32, float> t(size);
    check(t, usual{});
  }
}

TEST_F(GemmFormats, IntegersWithABias) {
  for (sizes size : shapes(4, 2)) {
    size.alpha *= 4;
    dressed_trial<uint8_t, int, int8_t> t(size);
    const auto bias = random_ints(size.n, -(1 << 30), 1 << 30);  // More bits than a float has.
    const wl::buffer<int> on_gpu(bias);
    t.expect([&](double x, library::place at) { return x + bias[at.column]; });
    t.check_every_method(usual{}, library::bias{on_gpu.data()});
  }
}

TEST_F(GemmFormats, IntegersScaledBackToEightBits) {
  for (const sizes& size : shapes(3, 3)) {
    dressed_trial<int8_t, int8_t> t(size);
    const auto scales = t.scales(true, true);
    t.expect([](double x, library::place) { return std::clamp(std::rint(x), -128.0, 127.0); });
    t.check_every_method(usual{}, scales);
  }
}

TEST_F(GemmFormats, Doubles) {
  for (const sizes& size : shapes(4, 4)) {
    trial<double> t(size);
    check(t, usual{});
  }
}

TEST_F(GemmFormats, DoublesTransposedAndGated) {
  for (const sizes& size : shapes(2, 5)) {
    trial<double, double, order::mn_major, order::mn_major> t(size);
    t.expect(unchanged, silu);
    t.absolute = 1e-9;
    t.check_every_method(among<small, tile<kind::multistage, 32, 64>>{},
                         library::gated{t.up.data()});
  }
}

TEST_F(GemmFormats, Fp8WithScales) {
  for (const sizes& size : shapes(4, 6)) {
    dressed_trial<e5m2, bfloat, e4m3> t(size);
    check(t, usual{}, t.scales(size.m % 2 == 0, size.n % 2 == 1));
  }
}

TEST_F(GemmFormats, AnAlphaOfZeroIgnoresTheScales) {
  dressed_trial<e5m2, bfloat, e4m3> t({130, 136, 64, 0, 2});
  const guarded<float> nan(1, 0);
  check(t, usual{},
        library::scales{library::per_tensor(nan.data()), library::per_tensor(nan.data())});
}

TEST_F(GemmFormats, Fp8WithFastSumsInBatches) {
  for (const sizes& size : batched()) {
    dressed_trial<e4m3, __half> t(size);
    check(t, usual{}, t.scales(size.m % 2 == 0, true), library::fast_sums{}, t.batches());
  }
}

TEST_F(GemmFormats, BlockScales) {
  for (const sizes& size : shapes(6, 7)) {
    dressed_trial<e4m3, bfloat> t(size);
    check(t, of_blocks{}, t.block_scales());
  }
}

TEST_F(GemmFormats, BlockScalesInGatedGroups) {
  for (const sizes& size : grouped()) {
    dressed_trial<e4m3, float> t(size);
    const auto scales = t.block_scales();
    t.expect(unchanged, unchanged);
    t.check_every_method(wide{}, scales, t.groups(), library::gated{t.up.data(), as_it_is{}});
  }
}

TEST_F(GemmFormats, Sparse) {
  for (const sizes& size : shapes(6, 8)) {
    dressed_trial<bfloat, bfloat> t(size);
    check(t, swapped{}, t.sparse());
  }
}

TEST_F(GemmFormats, SparseWithATransposedA) {
  for (const int k : {256, 257}) {  // C leaves through an even stage, and through an odd one.
    dressed_trial<__half, __half, __half, order::mn_major> t({35, 150, k});
    check(t, among<small, tile<kind::multistage, 32, 64>>{}, t.sparse());
  }
}

TEST_F(GemmFormats, SparseIntegersInGatedGroups) {
  for (const sizes& size : grouped()) {
    dressed_trial<int8_t, float> t(size);
    const auto sparse = t.sparse();
    const auto scales = t.scales(true, true);
    t.expect(unchanged, unchanged);
    t.check_every_method(swapped{}, sparse, scales, t.groups(),
                         library::gated{t.up.data(), as_it_is{}});
    library::multiply(t.p, nullptr, swapped{}, sparse, scales,
                      library::groups{0, nullptr, t.b.stride},
                      library::gated{t.up.data(), as_it_is{}});
  }
}

TEST_F(GemmFormats, SparseFp8WithBlockScalesInBatches) {
  for (const sizes& size : batched()) {
    dressed_trial<e4m3, float> t(size);
    const auto sparse = t.sparse();
    const auto scales = t.block_scales();
    const auto run = [&] { check(t, swapped{}, sparse, scales, t.batches()); };
    if (has_sparse<e4m3>()) {
      run();
    } else {
      EXPECT_TRUE(refuses(run, {"sparse fp8", "sm_89"}));
    }
  }
}

/// The largest error of any method, relative to the sum of the products' sizes. The reference
/// multiplies `seen(x)` for each element.
template <class T, class Out, class Stored, class Seen, class... Options>
double worst_error(const std::vector<Stored>& both, int k, Seen seen, const Options&... options) {
  constexpr int side = 16;
  const wl::buffer<Stored> in(both);
  const wl::buffer<Out> c(side * side);
  const auto* const a = reinterpret_cast<const T*>(in.data());
  const library::problem<T, Out> p{side, side, k, a, k, a + (side * k), k, c.data(), side};
  double worst = 0;
  for (const auto& way : library::methods(p, nullptr, options..., library::same_bits_for_any_m{})) {
    library::multiply(p, nullptr, options..., way);
    const auto got = c.to_host();
    for (int i = 0; i < side * side; ++i) {
      long double sum = 0;
      long double size = 0;
      for (int j = 0; j < k; ++j) {
        const long double x = static_cast<long double>(seen(both[(i / side * k) + j])) *
                              seen(both[((side + (i % side)) * k) + j]);
        sum += x;
        size += std::abs(x);
      }
      const auto error = static_cast<double>(std::abs(got[i] - sum) / size);
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  return worst;
}

TEST_F(GemmFormats, FloatsAreRoundedToTf32AndNotTruncated) {
  auto values = random_floats(size_t{32} * 32, 0, 1);
  for (float& x : values)
    x = cuda::std::bit_cast<float>(cuda::std::bit_cast<unsigned>(x) | 1);  // No ties.
  const auto rounded = [](float x) { return float{wl::tf32(x)}; };
  EXPECT_LT((worst_error<wl::tf32, float>(values, 32, rounded, usual{})), 2e-6);
}

TEST_F(GemmFormats, DoublesKeepAllTheirBits) {
  auto values = converted<double>(random_floats(size_t{32} * 200, -1, 1));
  for (double& x : values) x /= 3;
  EXPECT_LT((worst_error<double, double>(values, 200, [](double x) { return x; }, usual{})), 1e-15);
}

TEST_F(GemmFormats, PromotedFp8SumsStayWithinATenthOfAPercent) {
  constexpr int k = 16384;
  const auto values = converted<e4m3>(random_floats(size_t{32} * k, 0, 4));
  using tiles = among<small, tile<kind::multistage, 32, 64>>;
  const double promoted = worst_error<e4m3, float>(values, k, wl::convert<float, e4m3>, tiles{});
  const double fast =
      worst_error<e4m3, float>(values, k, wl::convert<float, e4m3>, tiles{}, library::fast_sums{});
  EXPECT_LT(promoted, 1e-3);
  std::cout << "errors: " << promoted << " promoted, " << fast << " with fast_sums\n";
}

TEST_F(GemmFormats, BadSideInputsAreRefusedByName) {
  dressed_trial<e4m3, bfloat> t({40, 136, 256});
  const auto good = t.block_scales();
  const auto refused = [&](library::block_scales bad, std::initializer_list<std::string> words) {
    return refuses([&] { library::multiply(t.p, nullptr, of_blocks{}, bad); }, words);
  };
  EXPECT_TRUE(refused({nullptr, 40, good.b}, {"block_scales.a", "null"}));
  EXPECT_TRUE(refused({good.a, 39, good.b}, {"block_scales.a", "pitch of 39"}));
  EXPECT_TRUE(
      refused({good.a, 40, reinterpret_cast<const float*>(t.p.c)}, {"block_scales.b", "overlap"}));

  dressed_trial<e5m2, bfloat, e4m3> u({40, 136, 256});
  const library::scales half_given{library::per_tensor(good.a), library::per_row(nullptr)};
  EXPECT_TRUE(
      refuses([&] { library::multiply(u.p, nullptr, usual{}, half_given); }, {"scales.b", "null"}));

  dressed_trial<bfloat, bfloat> v({40, 136, 256});
  const library::sparse moved{v.sparse().pattern + 1};
  EXPECT_TRUE(refuses([&] { library::multiply(v.p, nullptr, swapped{}, moved); },
                      {"sparse.pattern", "16 bytes"}));
}

}  // namespace
