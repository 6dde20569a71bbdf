// The bias and the residual that a persistent tile reads ahead, and the activation between them.
#include "support/products.cuh"

namespace {

using bfloat = __nv_bfloat16;
namespace library = wl::kernels::gemm;
using library::kind;
using library::order;
using library::place;
using library::tile;
using GemmAddends = tensor_test;

template <int Rows, int Columns>
using only = library::among<tile<kind::persistent, Rows, Columns>, tile<kind::multistage, 16, 64>>;

/// K ends before, within and after the steps that read ahead. In the last, blocks have several
/// tiles.
std::vector<products::sizes> addend_shapes() {
  std::vector<products::sizes> all{{1, 1, 8},      {130, 257, 64, 1, 2}, {300, 512, 0},
                                   {77, 545, 330}, {256, 520, 450, 2},   {129, 288, 600, 1, -1}};
  if (!light()) all.push_back({2100, 2600, 530});
  return all;
}

double gelu_of(double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }

TEST_F(GemmAddends, AResidualOfAnyAlignmentAfterABiasAndGelu) {
  for (const products::sizes& size : addend_shapes()) {
    products::trial<bfloat> t(size);
    const products::matrices<bfloat> bias(1, 1, size.n, order::k_major, 5);
    for (const auto& [first, pitch] :
         {std::pair{0, (size.n + 1) & ~1}, {1, size.n | 1}, {1, 4000}}) {
      const int count = first + ((size.m - 1) * pitch) + size.n;
      const products::matrices<__half> more(1, 1, count, order::k_major, 6);
      t.expect([&, from = first, step = pitch](double x, place at) {
        return gelu_of(x + bias.values[at.column]) +
               more.values[from + (at.row * step) + at.column];
      });
      t.check_every_method(only<128, 256>{}, library::bias{bias.data()}, library::gelu{},
                           library::residual{more.data() + first, pitch});
      if (size.m > 1000) break;
    }
  }
}

TEST_F(GemmAddends, TheLaterOfTwoFloatBiasesInATileOfTwoSlabs) {
  for (const products::sizes& size : addend_shapes()) {
    products::trial<__half> t(size);
    const products::matrices<float> bias(1, 1, size.n + 1, order::k_major, 5);
    for (const int first : {0, 1}) {
      t.expect([&](double x, place at) {
        return gelu_of(x + bias.values[1 - first + at.column]) + bias.values[first + at.column];
      });
      t.check_every_method(only<256, 128>{}, library::bias{bias.data() + 1 - first},
                           library::gelu{}, library::bias{bias.data() + first});
      if (size.m > 1000) break;
    }
  }
}

TEST_F(GemmAddends, ABiasAloneAndAfterAGate) {
  for (const products::sizes& size : addend_shapes()) {
    products::trial<bfloat> t(size);
    const products::matrices<bfloat> bias(1, 1, size.n + 1, order::k_major, 5);
    const int first = size.m % 2;
    const auto biased = [&](double x, place at) { return x + bias.values[first + at.column]; };
    t.expect(biased);
    t.check_every_method(only<256, 128>{}, library::bias{bias.data() + first});
    t.expect(biased, products::silu);
    t.check_every_method(only<128, 224>{}, library::gated{t.up.data()},
                         library::bias{bias.data() + first});
  }
}

__global__ void apply_gelu(float* x, int count) {
  wl::for_each(cg::this_grid(), count, [&](int i) { x[i] = library::gelu{}(x[i], {}); });
}

TEST_F(GemmAddends, GeluHasAFloatsPrecisionEverywhere) {
  std::vector<float> in = random_floats(100000, -20, 20, 1);
  for (int exponent = -120; exponent < 128; ++exponent)
    in.insert(in.end(), {std::ldexp(1.0F, exponent), -std::ldexp(1.0F, exponent)});
  in.insert(in.end(), {INFINITY, NAN});
  const wl::buffer<float> x(in);
  wl::launch(wl::config().block(256).fill_device(), apply_gelu, x.data(),
             static_cast<int>(in.size()));
  const std::vector<float> got = x.to_host();
  for (size_t i = 0; i + 2 < in.size(); ++i) {
    const double want = gelu_of(in[i]);
    ASSERT_NEAR(got[i], want, std::min(2e-7, 1e-6 * std::fabs(in[i])) + (2e-7 * std::fabs(want)))
        << in[i];
  }
  EXPECT_EQ(got[in.size() - 2], INFINITY);
  EXPECT_TRUE(std::isnan(got.back()));
}

}  // namespace
