// The quantizing_rms_norm example against a reference in double.
#include "quantizing_rms_norm/quantizing_rms_norm.cuh"

#include <cmath>

#include "support/guarded.cuh"

namespace {

using QuantizingRmsNorm = gpu_test;
using quantizing_rms_norm::fp8;
using bf16 = __nv_bfloat16;

/// How far each array starts past a 16-byte boundary.
struct offsets {
  int in;
  int residual;
  int weight;
  int out;
};

std::vector<bf16> random_bfloats(size_t count, unsigned seed) {
  const auto floats = random_floats(count, -5, 5, seed);
  return {floats.begin(), floats.end()};
}

/// Row 1 adds up to zeros, and row 2 has a NaN.
template <int MaxColumns>
void expect_quantized(int columns, offsets at) {
  SCOPED_TRACE(testing::Message() << columns << " columns, in at " << at.in);
  constexpr int rows = 11;
  const size_t count = size_t{rows} * columns;
  auto values = random_bfloats(count, 1);
  const auto before = random_bfloats(count, 2);
  for (int i = columns; i < 2 * columns; ++i) values[i] = bf16(-static_cast<float>(before[i]));
  values[(3 * columns) - 1] = bf16(std::nanf(""));
  const auto weights = random_floats(columns, -2, 2, 3);
  const guarded<bf16> in(values, at.in);
  const guarded<bf16> residual(before, at.residual);
  const guarded<float> weight(weights, at.weight);
  const guarded<fp8> out(count, at.out);
  const guarded<float> scales(rows, 1);
  graph([&](cudaStream_t s) {
    quantizing_rms_norm::normalize<MaxColumns>(
        {in.data(), residual.data(), weight.data(), out.data(), scales.data(), rows, columns}, s);
  }).replay();
  const auto sums = residual.to_host();
  const auto got = out.to_host();
  const auto got_scales = scales.to_host();

  for (int row = 0; row < rows; ++row) {
    const int first = row * columns;
    std::vector<double> y(columns);
    double squares = 0;
    double top = 0;
    for (int i = 0; i < columns; ++i) {
      const float sum = bf16(float{before[first + i]} + float{values[first + i]});
      ASSERT_TRUE(std::isnan(sum) || float{sums[first + i]} == sum) << row << ", " << i;
      squares += double{sum} * sum;
      y[i] = double{sum} * weights[i];
      top = std::max(top, std::abs(y[i]));
    }
    const double norm = 1 / std::sqrt((squares / columns) + 1e-6);
    const double scale = std::max(top * norm / 448, 1e-12);
    if (row != 2) {
      ASSERT_NEAR(got_scales[row], scale, 1e-5 * scale) << row;
    }
    for (int i = 0; i < columns; ++i) {
      const double want = y[i] * norm / scale;
      const double half_a_step = std::ldexp(1, std::clamp(std::ilogb(want), -6, 8) - 4);
      const auto x = static_cast<float>(got[first + i]);
      ASSERT_TRUE(row == 2 ? std::isnan(x) : std::abs(x - want) <= 1.001 * half_a_step)
          << row << ", " << i << " is " << x << ", not " << want;
    }
  }
}

TEST_F(QuantizingRmsNorm, AnyWidthAndAlignment) {
  for (const offsets at : {offsets{0, 0, 0, 0}, {3, 7, 1, 2}, {1, 0, 0, 0}, {0, 0, 0, 4}}) {
    for (const int columns : {1, 8, 46, 2881, 4096}) expect_quantized<4096>(columns, at);
    for (const int columns : {16376, 16377}) expect_quantized<16377>(columns, at);
  }
}

TEST_F(QuantizingRmsNorm, RefusesBadArguments) {
  const wl::buffer<bf16> rows(16);
  const wl::buffer<float> floats(9);
  const wl::buffer<fp8> out(8);
  const auto call = [&](bf16* residual, int columns) {
    const quantizing_rms_norm::problem p{rows.data(),       residual, floats.data(), out.data(),
                                         floats.data() + 8, 1,        columns};
    return [p] { quantizing_rms_norm::normalize<4096>(p, nullptr); };
  };
  EXPECT_TRUE(refuses(call(rows.data() + 8, 4097), {"columns is 4097"}));
  EXPECT_TRUE(refuses(call(rows.data() + 7, 8), {"in and residual overlap"}));
}

}  // namespace
