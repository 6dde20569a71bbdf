// The kernels that make a GEMM's operands: quantising by blocks, and compressing 2:4 sparsity.
#include <warpline/kernels/quantize.cuh>
#include <warpline/kernels/sparsity.cuh>

#include "support/formats.cuh"
#include "support/guarded.cuh"

namespace {

namespace quantize = wl::kernels::quantize;
namespace sparsity = wl::kernels::sparsity;
using Quantize = gpu_test;
using Sparsity = gpu_test;

/// `block_rows` is 1 or 128. A value is within `relative` of itself, and `absolute` of its scale.
template <class In, class Out>
void check_quantized(int rows, int columns, int block_rows, float largest, float relative,
                     float absolute) {
  SCOPED_TRACE(testing::Message() << rows << " x " << columns << " in blocks of " << block_rows);
  const int pitch = 16 * (wl::ceil_div(columns, 16) + 1);
  const int down = wl::ceil_div(rows, block_rows);
  const int across = wl::ceil_div(columns, 128);
  const auto block_of = [&](int i) {
    const int row = i / pitch;
    return block_rows == 1 ? (i % pitch / 128 * (rows + 1)) + row
                           : (row / 128 * across) + (i % pitch / 128);
  };
  std::vector<In> in(static_cast<size_t>(rows) * pitch, guarded<In>::pattern());
  const auto drawn = random_floats(in.size(), -1, 1, rows);
  std::vector<float> tops(block_rows == 1 ? across * (rows + 1) : down * across, NAN);
  for (int i = 0; i < rows * pitch; ++i) {
    if (i % pitch >= columns) continue;
    in[i] = wl::convert<In>(drawn[i] *
                            static_cast<float>((block_of(i) + 1) % 5 * 30));  // Some are all zero.
    tops[block_of(i)] = std::fmax(tops[block_of(i)], std::abs(wl::convert<float>(in[i])));
  }
  const wl::buffer<In> on_gpu(in);
  const guarded<Out> out(in.size(), 0);
  const guarded<float> scales(tops.size(), 1);
  const quantize::problem<In, Out> p{rows, columns, on_gpu.data(), pitch, out.data(), pitch};
  graph([&](cudaStream_t s) {
    if (block_rows == 1) quantize::activations(p, scales.data(), rows + 1, s);
    if (block_rows > 1) quantize::weights(p, scales.data(), s);
  }).replay();

  const auto got = out.to_host();
  const auto got_scales = scales.to_host();
  for (size_t i = 0; i < tops.size(); ++i)
    ASSERT_TRUE(std::isnan(tops[i]) ? std::isnan(got_scales[i])
                                    : got_scales[i] == std::max(tops[i], 1e-30F) / largest)
        << i;
  for (int i = 0; i < rows * pitch; ++i) {
    if (i % pitch >= columns) {
      ASSERT_TRUE(same_bits(got[i], guarded<Out>::pattern())) << i;
      continue;
    }
    const auto x = wl::convert<float>(in[i]);
    const float scale = got_scales[block_of(i)];
    ASSERT_NEAR(wl::convert<float>(got[i]) * scale, x,
                1.001 * std::max(relative * std::abs(x), absolute * scale))
        << i;
  }
}

TEST_F(Quantize, ByBlocksOfAnyShape) {
  for (const auto& [rows, columns] : {std::pair(1, 1), {33, 128}, {130, 391}, {257, 1030}}) {
    for (const int block_rows : {1, 128}) {
      check_quantized<bfloat, e4m3>(rows, columns, block_rows, 448, 0x1p-4F, 0x1p-10F);
      check_quantized<float, e5m2>(rows, columns, block_rows, 57344, 0x1p-3F, 0x1p-17F);
      check_quantized<__half, int8_t>(rows, columns, block_rows, 127, 0, 0.5F);
    }
  }
}

TEST_F(Quantize, WhatIsNotFiniteStaysSo) {
  std::vector<float> in(32, 1);
  in[3] = NAN;
  in[20] = INFINITY;
  const wl::buffer<e4m3> out(32);
  const wl::buffer<float> scales(2);
  quantize::activations<float, e4m3>({2, 16, wl::buffer<float>(in).data(), 16, out.data(), 16},
                                     scales.data(), 2, nullptr);
  const auto got = converted<float>(out.to_host());
  EXPECT_TRUE(std::isnan(got[3]) && std::isnan(got[20]));
  EXPECT_EQ(got[4], 448);
  EXPECT_EQ(scales.to_host()[1], INFINITY);
}

TEST(QuantizeArguments, AreRefusedByName) {
  alignas(16) static float memory[1024];
  auto* const out = reinterpret_cast<e4m3*>(memory + 512);
  const auto call = [&](quantize::problem<float, e4m3> p, float* scales, int pitch) {
    return [=] { quantize::activations(p, scales, pitch, nullptr); };
  };
  EXPECT_TRUE(refuses(call({4, 20, memory, 20, out, 20}, memory + 900, 4), {"out", "pitch of 20"}));
  EXPECT_TRUE(refuses(call({4, 20, memory + 1, 20, out, 32}, memory + 900, 4), {"in", "aligned"}));
  EXPECT_TRUE(
      refuses(call({4, 20, memory, 20, out, 32}, memory + 900, 3), {"scales", "pitch of 3"}));
  EXPECT_TRUE(refuses(call({4, 20, memory, 20, out, 32}, memory, 4), {"in and scales overlap"}));
  call({0, 20, nullptr, 20, nullptr, 32}, nullptr, 0)();
}

template <class T>
struct compression {
  compression(const std::vector<int>& given, int rows, int columns)
      : dense(converted<T>(given), 1),
        values(rows * wl::sparse_columns(columns), 1),
        pattern(wl::pattern_words(rows, columns), 0),
        p{rows,          columns, dense.data(), columns, values.data(), wl::sparse_columns(columns),
          pattern.data()} {}

  guarded<T> dense, values;
  guarded<unsigned> pattern;
  sparsity::problem<T> p;
};

template <class T>
void check_expands_again(int rows, int columns) {
  auto dense = whole_numbers<T>(static_cast<size_t>(rows) * columns, rows);
  prune(dense, columns, columns);
  const compression<T> c(dense, rows, columns);
  sparsity::compress_and_wait(c.p, stream());
  const auto values = converted<float>(c.values.to_host());
  const auto pattern = c.pattern.to_host();
  std::vector<int> again(dense.size());
  for (int row = 0; row < 16 * wl::ceil_div(rows, 16); ++row) {
    for (int column = 0; column < 64 * wl::ceil_div(columns, 64); column += 4) {
      const wl::pattern_place at = wl::place_in_pattern<T>(row, column);
      const unsigned bits = pattern[(at.row * wl::pattern_words(1, columns)) + at.column] >> at.bit;
      ASSERT_LT(bits % 4, bits / 4 % 4) << "undefined places at " << row << ", " << column;
      for (int k = 0; k < 2 && row < rows && column < columns; ++k) {
        const auto x = static_cast<int>(values[(row * c.p.values_pitch) + (column / 2) + k]);
        if (x != 0) again.at((row * columns) + column + ((bits >> (2 * k)) % 4)) = x;
      }
    }
  }
  EXPECT_TRUE(same_elements(again, dense)) << rows << " x " << columns;
}

TEST_F(Sparsity, EveryPatternAndRaggedEdges) {
  for (const auto& [rows, columns] : {std::pair(1, 1), {16, 64}, {37, 203}, {100, 66}, {0, 8}}) {
    check_expands_again<bfloat>(rows, columns);
    check_expands_again<e4m3>(rows, columns);
    check_expands_again<uint8_t>(rows, columns);
  }
}

TEST_F(Sparsity, ThreeOfFourAreRefusedWithTheirPlace) {
  constexpr int columns = 203;
  std::vector<int> dense(size_t{40} * columns);
  for (const int at : {(21 * columns) + 200, 39 * columns}) std::fill_n(dense.begin() + at, 3, 1);
  const compression<__half> c(dense, 40, columns);
  EXPECT_TRUE(refuses([&] { sparsity::compress_and_wait(c.p, nullptr); }, {"row 21", "from 200"}));
  for (const __half x : c.values.to_host()) ASSERT_TRUE(same_bits(x, guarded<__half>::pattern()));
  for (const unsigned word : c.pattern.to_host()) ASSERT_EQ(word, ~0U);

  const wl::buffer<int64_t> fault(1);
  graph([&](cudaStream_t s) {
    EXPECT_TRUE(
        refuses([&] { sparsity::compress_and_wait(c.p, s); }, {"in a capture, call compress"}));
    sparsity::compress(c.p, fault.data(), s);
  }).replay();
  EXPECT_EQ(fault.to_host()[0], (21 * columns) + 200);
}

}  // namespace
