// Sums on their way to an operand's type: in registers, in a tile, in an array, and into a product.
#include "support/formats.cuh"
#include "support/guarded.cuh"

namespace {

using Conversions = tensor_test;

constexpr int rows = 128;
constexpr int columns = 64;
constexpr int ways = 7;

/// By the toolkit's conversions, or by arithmetic in double.
template <class T>
T nearest(double x) {
  if constexpr (std::is_integral_v<T>) {
    using limits = std::numeric_limits<T>;
    return static_cast<T>(
        std::isnan(x) ? 0 : std::clamp<double>(std::rint(x), limits::min(), limits::max()));
  } else if constexpr (std::is_same_v<T, wl::tf32>) {
    const double step = std::isnormal(x) ? std::ldexp(1, std::ilogb(x) - 10) : 1;
    return cuda::std::bit_cast<T>(static_cast<float>(std::rint(x / step) * step));
  } else {
    return static_cast<T>(x);
  }
}

/// Writes `in` to each of `ways` matrices by another route. Some stop short of the edges.
template <class T, class Sum>
__global__ void by_every_route(const Sum* in, T* out, int valid_rows, int valid_columns) {
  using fragment = wl::warpgroup_fragment<rows, columns, Sum>;
  using packed = wl::packed_fragment<T, fragment>;
  union tiles {
    wl::swizzled_tile<T, 64, rows, columns> plain;
    wl::swizzled_tile<T, 128, columns, rows> flipped;
  };
  auto& shared = wl::dynamic_shared<tiles>();
  const auto team = wl::block_team<4>();
  const auto way = [&](int i) { return out + (i * rows * columns); };
  const auto sums = wl::load_fragment<fragment>(team, in, rows, columns, columns);
  auto values = wl::pack<T>(fragment(team));
  values.repack(sums);

  values.store(way(0), rows, columns, columns);
  values.store(way(1), valid_rows, valid_columns, columns);
  wl::store_fragment(way(2), valid_rows, valid_columns, columns, sums);
  team.sync();
  packed(team, way(0), valid_rows, valid_columns, columns).store(way(3), rows, columns, columns);

  wl::pack<T>(sums).store(shared.plain);
  team.sync();
  wl::for_each(team, rows * columns,
               [&](int i) { way(4)[i] = shared.plain(i / columns, i % columns); });
  values = packed(team, shared.plain);
  team.sync();
  values.store(wl::transposed(shared.flipped));
  team.sync();
  wl::for_each(team, rows * columns,
               [&](int i) { way(5)[i] = shared.flipped(i % columns, i / columns); });

  constexpr int together = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  const auto made = packed::from_registers(team, [&](wl::cell at) {
    return *reinterpret_cast<const wl::vec<T, together>*>(way(0) + (at.row * columns) + at.column);
  });
  for (int i = 0; i < 2; ++i)
    wl::column_piece<32>(made, i).store(way(6) + (32 * i), rows, 32, columns);
}

template <class T, class Sum>
void check_routes() {
  constexpr int valid_rows = 77;
  constexpr int valid_columns = 39;
  const auto drawn = random_floats(size_t{rows} * columns, -1, 1);
  std::vector<Sum> in(drawn.size());
  for (size_t i = 0; i < in.size(); ++i)
    in[i] = static_cast<Sum>(std::ldexp(drawn[i], static_cast<int>(i % 29) - 11));
  if constexpr (std::is_same_v<Sum, float>) {
    const float awkward[] = {INFINITY, -INFINITY, NAN,  0.5F, 1.5F, 2.5F, 127.5F, -128.5F,
                             464,      61440,     2049, 2051, 17,   19,   -0.0F};
    std::copy(std::begin(awkward), std::end(awkward), in.begin());
  }
  const guarded<T> out(ways * in.size(), 0);
  run(blocks(1, 128).shared((in.size() * sizeof(T)) + 1024), by_every_route<T, Sum>,
      wl::buffer<Sum>(in).data(), out.data(), valid_rows, valid_columns);
  const auto got = out.to_host();
  for (size_t i = 0; i < got.size(); ++i) {
    const size_t way = i / in.size();
    const size_t at = i % in.size();
    T want = nearest<T>(in[at]);
    if (way >= 1 && way <= 3 && (at / columns >= valid_rows || at % columns >= valid_columns))
      want = way == 3 ? nearest<T>(0) : guarded<T>::pattern();
    const bool both_nan =
        std::isnan(wl::convert<float>(want)) && std::isnan(wl::convert<float>(got[i]));
    ASSERT_TRUE(both_nan || same_bits(got[i], want))
        << "way " << way << " made " << wl::convert<float>(got[i]) << " of " << in[at] << " at "
        << at;
  }
}

TEST_F(Conversions, ToTf32) { check_routes<wl::tf32, float>(); }
TEST_F(Conversions, ToE4m3) { check_routes<e4m3, float>(); }
TEST_F(Conversions, ToE5m2) { check_routes<e5m2, float>(); }
TEST_F(Conversions, ToInt8) { check_routes<int8_t, float>(); }
TEST_F(Conversions, IntegersToUint8) { check_routes<uint8_t, int>(); }
TEST_F(Conversions, IntegersToHalf) { check_routes<__half, int>(); }
TEST_F(Conversions, Doubles) { check_routes<double, double>(); }

template <class T, class Sum>
__global__ void round_once(Sum x, T* out) {
  const wl::warp_fragment<16, 16, Sum> f(wl::block_team<1>(), x);
  wl::store_fragment(out, 1, 1, 16, f);
  wl::pack<T>(f).store(out + 16, 1, 1, 16);
}

template <class T, class Sum>
void expect_rounded(Sum x, float want) {
  const wl::buffer<T> out(32);
  run(blocks(1, 32), round_once<T, Sum>, x, out.data());
  const auto got = converted<float>(out.to_host());
  EXPECT_TRUE(got[0] == want && got[16] == want) << x << " gave " << got[0] << " and " << got[16];
}

TEST_F(Conversions, WhatAFloatWouldMakeATieRoundsAway) {
  expect_rounded<int8_t>(0.5000000001, 1);
  expect_rounded<wl::tf32>(-2049.0000001, -2050);
  expect_rounded<bfloat>((1 << 30) + (1 << 22) + 1, 0x1p30F + 0x1p23F);
}

/// (A * B^T) * B^T, with the first result as an operand in registers, and its column sums.
template <class T>
__global__ void twice(const int* a, const int* b, int* c, int* totals) {
  using fragment = wl::warpgroup_fragment<64, 32, typename wl::mma_traits<T>::sum>;
  __shared__ wl::swizzled_tile<T, 32, 64, 32> left;
  __shared__ wl::swizzled_tile<T, 32, 32, 32> right;
  __shared__ wl::column_scratch<fragment> scratch;
  const auto team = wl::block_team<4>();
  wl::for_each(team, left.size, [&](int i) { left(i / 32, i % 32) = wl::convert<T>(a[i]); });
  wl::for_each(team, right.size, [&](int i) { right(i / 32, i % 32) = wl::convert<T>(b[i]); });
  wl::sync_for_mma(team);
  wl::accumulator<fragment> sum(team);
  sum.add(left, wl::transposed(right));
  sum.set(wl::pack<T>(sum.wait()), wl::transposed(right));
  const fragment result = sum.wait();
  wl::store_fragment(c, 64, 32, 32, result);
  const auto of_columns = wl::reduce_columns(team, result, wl::plus{}, scratch);
  result.each([&](auto, wl::cell at) {
    if (at.row == 0) totals[at.column] = static_cast<int>(of_columns[at]);
  });
}

template <class T>
void check_chain() {
  const auto a = random_ints(size_t{64} * 32, -2, 2, 1);
  const auto b = random_ints(size_t{32} * 32, -2, 2, 2);
  std::vector<int> first;
  for (const float x : exact_product(a, b, 32))
    first.push_back(static_cast<int>(wl::convert<float>(nearest<T>(x))));
  const auto want = converted<int>(exact_product(first, b, 32));
  std::vector<int> want_totals(32);
  for (size_t i = 0; i < want.size(); ++i) want_totals[i % 32] += want[i];
  const wl::buffer<int> c(want.size());
  const wl::buffer<int> totals(32);
  run(blocks(1, 128), twice<T>, wl::buffer<int>(a).data(), wl::buffer<int>(b).data(), c.data(),
      totals.data());
  EXPECT_TRUE(same_elements(c.to_host(), want)) << __PRETTY_FUNCTION__;
  EXPECT_EQ(totals.to_host(), want_totals) << __PRETTY_FUNCTION__;
}

TEST_F(Conversions, AResultIsTheNextOperand) {
  check_chain<wl::tf32>();
  check_chain<e4m3>();
  check_chain<int8_t>();
  check_chain<double>();
}

TEST(Tf32, RoundsToNearestWithTiesToEven) {
  for (const float x : random_bits<float>(100000, 1)) {
    if (std::isnormal(x)) ASSERT_TRUE(same_bits(wl::tf32(x), nearest<wl::tf32>(x))) << x;
  }
  EXPECT_EQ(wl::tf32(2049), 2048);
  EXPECT_EQ(wl::tf32(2051), 2052);
  EXPECT_EQ(wl::tf32(-INFINITY), -INFINITY);
  for (const unsigned nan : {0x7f800001U, 0xffffffffU})
    EXPECT_TRUE(std::isnan(float{wl::tf32(cuda::std::bit_cast<float>(nan))}));
}

}  // namespace
