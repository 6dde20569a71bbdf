// Rows that convert as they load and store, and `round_to`, against the formats' definitions.
#include <cuda_fp8.h>

#include <cmath>

#include "support/guarded.cuh"

namespace {

using RowConversions = gpu_test;
using bf16 = __nv_bfloat16;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;
constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T, class Bits>
__host__ __device__ T with_bits(Bits bits) {
  T value;
  memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

/// A floating-point format: its bits of fraction, its least normal exponent, and its largest value.
struct format {
  int fraction;
  int least_exponent;
  double largest;
};

template <class T>
constexpr format format_of() {
  if (std::is_same_v<T, e4m3>) return {3, -6, 448};
  if (std::is_same_v<T, e5m2>) return {2, -14, 57344};
  if (std::is_same_v<T, __half>) return {10, -14, 65504};
  if (std::is_same_v<T, bf16>) return {7, -126, 0x1.fep127};
  return {23, -126, 0x1.fffffep127};
}

/// The value that `x` must have in a `To`.
template <class To>
float nearest(float x) {
  if constexpr (std::is_integral_v<To>) {
    using limits = std::numeric_limits<To>;
    const float whole = std::clamp<float>(std::nearbyint(x), limits::min(), limits::max());
    return std::isnan(x) || whole == 0 ? 0 : whole;
  } else {
    if (std::isnan(x)) return x;
    constexpr format f = format_of<To>();
    const int exponent = std::clamp(std::ilogb(x), f.least_exponent, 128);
    const double step = std::ldexp(1, exponent - f.fraction);
    const double size = std::nearbyint(std::abs(x) / step) * step;
    const double overflow = sizeof(To) == 1 ? f.largest : infinity;
    return std::copysign(static_cast<float>(size > f.largest ? overflow : size), x);
  }
}

template <class T>
bool is(T got, float want) {
  const auto value = static_cast<float>(got);
  return std::isnan(want) ? std::isnan(value) : same_bits(value, want);
}

/// Every value of a narrow type. For float: every bfloat16, which includes the ties of the 8-bit
/// types, and the floats next to each.
template <class T>
std::vector<T> awkward_values() {
  std::vector<T> values;
  for (unsigned bits = 0; bits < (sizeof(T) == 1 ? 256U : 65536U); ++bits) {
    if constexpr (sizeof(T) < 4) {
      values.push_back(with_bits<T>(bits));
    } else {
      for (const unsigned low : {0U, 1U, 0x1000U, 0x3000U, 0x8000U, 0xffffU})
        values.push_back(with_bits<T>((bits << 16) | low));
    }
  }
  return values;
}

/// Converts 256 elements in each block three ways, into three rows of `count`.
template <class To, class From>
__global__ void convert_rows(const From* in, To* out, int count) {
  const auto block = cg::this_thread_block();
  in += blockIdx.x * 256;
  out += blockIdx.x * 256;
  const wl::whole_vectors length{256};
  wl::store_row(out, wl::load_row_as<To, 1>(block, in, length, To{}));
  wl::store_row(out + count, wl::load_row<1>(block, in, length, From{}));
  out[count + count + threadIdx.x] = wl::round_to<To>(in[threadIdx.x]);
}

template <class To, class From>
void expect_conversion(const std::vector<From>& values) {
  if constexpr (!std::is_same_v<To, From>) {
    const auto count = static_cast<int>(values.size());
    const wl::buffer<From> in(values);
    const guarded<To> out(3 * values.size(), 0);
    run(blocks(count / 256, 256), convert_rows<To, From>, in.data(), out.data(), count);
    const auto got = out.to_host();
    for (int i = 0; i < count; ++i) {
      const auto x = static_cast<float>(values[i]);
      const float want = nearest<To>(x);
      const bool right = is(got[i], want) && is(got[count + i], want) &&
                         is(got[count + count + i], want) && is(wl::round_to<To>(values[i]), want);
      ASSERT_TRUE(right) << x << " of " << sizeof(From) << " bytes must become " << want;
      if constexpr (!std::is_integral_v<To>) {
        ASSERT_TRUE(is(wl::convert<To>(values[i]), want)) << x;
      }
    }
  }
}

template <class... Types>
void expect_every_pair() {
  const auto from = [](const auto& values) { (expect_conversion<Types>(values), ...); };
  (from(awkward_values<Types>()), ...);
}

TEST_F(RowConversions, EveryPairOfTypes) {
  expect_every_pair<float, __half, bf16, e4m3, e5m2, int8_t, uint8_t>();
}

struct compare_with_convert {
  unsigned stride;
  int* wrong;

  __device__ void operator()(int64_t i) const {
    const float x = __uint_as_float(static_cast<unsigned>(i) * stride);
    if (wl::round_to<e4m3>(x).__x != wl::convert<e4m3>(x).__x) *wrong = 1;
    if (wl::round_to<e5m2>(x).__x != wl::convert<e5m2>(x).__x) *wrong = 1;
  }
};

TEST_F(RowConversions, EveryFloatGivesTheToolkitsFp8) {
  const unsigned stride = light() ? 65521 : 1;
  const wl::buffer<int> wrong(1);
  on_gpu((int64_t{1} << 32) / stride, compare_with_convert{stride, wrong.data()});
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST(RowConversionRules, OnlyRoundToRoundsToAnInteger) {
  EXPECT_EQ(wl::round_to<int8_t>(2.7F), 3);
  EXPECT_EQ(wl::convert<int8_t>(2.7F), 2);
}

/// out = x * weight. `outside` counts the elements that hold the fill.
template <class Length>
__global__ void weigh(const bf16* in, const float* weight, e4m3* out, int length, int* outside) {
  auto x = wl::load_row_as<float, 4>(cg::this_thread_block(), in, Length{length}, -infinity);
  const auto w = wl::load_row_as<float, 4>(x.share, weight, 1);
  x.assign([&](int i) { return x[i] * w[i]; });
  for (int i = 0; i < x.size; ++i) {
    if (!x.holds(i) && x[i] == -infinity) atomicAdd(outside, 1);
  }
  wl::store_row(out, x);
}

template <class Length>
void expect_weighed(int length, int in_at, int weight_at, int out_at) {
  SCOPED_TRACE(testing::Message() << length << " at " << in_at << ", " << weight_at << ", "
                                  << out_at);
  auto weights = random_floats(length, -40, 40, length);
  std::vector<bf16> values;
  for (const float x : random_floats(length, -12, 12, in_at)) values.emplace_back(x);
  weights[0] = weights[length / 2] = 1;
  values[length / 2] = bf16(std::nanf(""));
  values[0] = bf16(1e6F);
  const guarded<bf16> in(values, in_at);
  const guarded<float> weight(weights, weight_at);
  const guarded<e4m3> out(length, out_at);
  const wl::buffer<int> outside(1);
  const int threads = wl::ceil_div(length + in_at, 16);
  run(blocks(1, threads), weigh<Length>, in.data(), weight.data(), out.data(), length,
      outside.data());
  const auto got = out.to_host();
  for (int i = 0; i < length; ++i)
    ASSERT_TRUE(is(got[i], nearest<e4m3>(static_cast<float>(values[i]) * weights[i]))) << i;
  EXPECT_TRUE(is(got[0], 448));
  EXPECT_TRUE(length == 1 || std::isnan(static_cast<float>(got[length / 2])));
  EXPECT_EQ(outside.to_host()[0], (16 * threads) - length);
}

TEST_F(RowConversions, MixedWidthsEachAtItsOwnOffset) {
  for (const int length : {1, 46, 2881}) {
    for (int i = 0; i < 256; i += light() ? 37 : 1)
      expect_weighed<int>(length, i % 8, i / 8 % 4, (i / 32) + (i & 8));
  }
}

TEST_F(RowConversions, MixedWidthsInWholeVectors) {
  for (const int length : {8, 48, 2888, 4096}) {
    for (const int out_at : {0, 8}) expect_weighed<wl::whole_vectors>(length, 0, 0, out_at);
  }
}

/// Twelve floats in a thread fill no whole number of vectors of either array.
__global__ void halve(const int8_t* in, __half* out, e5m2* also, int length) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  auto x = wl::load_row_as<float, 3>(tile, in, length, 0);
  x.assign([&](int i) { return x[i] / 2; });
  wl::store_row(out, x);
  wl::row_part<e5m2, 1> narrow{};
  narrow.share = x.share;
  narrow.assign([&](int i) { return i < x.size ? x[i % x.size] : 0; });
  wl::store_row(also, narrow);
}

TEST_F(RowConversions, PartsOfLessThanAVector) {
  constexpr int length = 93;
  const auto values = random_bits<int8_t>(length, 1);
  for (int at = 0; at < 16; ++at) {
    const guarded<int8_t> in(values, at);
    const guarded<__half> out(length, at / 2);
    const guarded<e5m2> also(length, at);
    run(blocks(1, 8), halve, in.data(), out.data(), also.data(), length);
    const auto halves = out.to_host();
    const auto bytes = also.to_host();
    for (int i = 0; i < length; ++i) {
      const float want = static_cast<float>(values[i]) / 2;
      ASSERT_TRUE(is(halves[i], want) && is(bytes[i], nearest<e5m2>(want))) << at << ", " << i;
    }
  }
}

}  // namespace
