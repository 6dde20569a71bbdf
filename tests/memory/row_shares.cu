// A row share names the same columns for every element size.
#include "support/test.cuh"

namespace {

using RowShares = gpu_test;

/// `y = x + w`, with the share that `x` was loaded with. Every part has 16 elements.
template <class X, class W>
__global__ void add_rows(const X* x, const W* w, W* y, int length) {
  const auto a = wl::load_row<sizeof(X)>(cg::this_thread_block(), x, length, X{});
  const auto b = wl::load_row<sizeof(W)>(a.share, w, W{});
  wl::row_part<W, sizeof(W)> sum{};
  sum.share = a.share;
  sum.assign([&](int i) { return static_cast<W>(a.column(i) == b.column(i) ? a[i] + b[i] : 0); });
  wl::store_row(y, sum);
}

template <class X, class W>
void expect_rows() {
  const auto x = random_bits<X>(600, 1);
  const auto w = random_bits<W>(600, 2);
  const auto untouched = random_bits<W>(600, 3);
  const wl::buffer<X> xs(x);
  const wl::buffer<W> ws(w);
  for (const int length : {1, 46, 481}) {
    for (const auto& [x_at, w_at] : {std::pair{0, 0}, {3, 3}, {1, 6}, {0, 5}}) {
      const wl::buffer<W> ys(untouched);
      run(blocks(1, 32), add_rows<X, W>, xs.data() + x_at, ws.data() + w_at, ys.data() + w_at,
          length);
      auto want = untouched;
      for (int i = 0; i < length; ++i) want[w_at + i] = static_cast<W>(x[x_at + i] + w[w_at + i]);
      ASSERT_TRUE(same_elements(ys.to_host(), want))
          << sizeof(X) << " and " << sizeof(W) << " bytes, length " << length << ", offset "
          << w_at;
    }
  }
}

template <class... Types>
void expect_every_mix() {
  ((expect_rows<Types, uint8_t>(), expect_rows<Types, uint16_t>(), expect_rows<Types, uint32_t>(),
    expect_rows<Types, uint64_t>()),
   ...);
}

TEST_F(RowShares, EveryPairOfElementSizes) {
  expect_every_mix<uint8_t, uint16_t, uint32_t, uint64_t>();
}

TEST(RowShareRules, ItBindsAsThreeNames) {
  wl::row_share share{1, 2, 3};
  auto& [first, stride, length] = share;
  first = stride + length;
  const auto [a, b, c] = share;
  EXPECT_EQ(std::tuple(a, b, c), std::tuple(5, 2, 3));
}

}  // namespace
