// Counts of every integer type, up to their limits.
#include <limits>

#include "support/test.cuh"

namespace {

using Counts = gpu_test;
using sum = unsigned long long;

template <class Index, class Group>
__device__ void visit(const Group& group, Index count, sum* totals) {
  sum calls = 0;
  sum indices = 0;
  wl::for_each(group, count, [&](Index& i) {
    ++calls;
    indices += static_cast<sum>(i);
  });
  atomicAdd(totals, calls);
  atomicAdd(totals + 1, indices);
}

template <class Index>
__global__ void visit_by(int kind, Index count, sum* totals) {
  if (kind == 0) visit(cg::this_grid(), count, totals);
  if (kind == 1) visit(cg::this_thread_block(), count, totals);
  if (kind == 2) visit(wl::block_team<32>(), count, totals);
}

template <class Index>
void expect_each_once() {
  using limits = std::numeric_limits<Index>;
  // A 64-bit count goes just past the limit of 32 bits.
  const auto most =
      static_cast<Index>(std::min<sum>(limits::max(), light() ? 70'000 : (sum{1} << 32) + 5));
  for (const Index count :
       {limits::min(), Index{0}, Index{1}, static_cast<Index>(most - 1), most}) {
    for (int kind = 0; kind < 3; ++kind) {
      const wl::buffer<sum> totals(2);
      run(blocks(kind == 0 ? 70 : 1, 1024), visit_by<Index>, kind, count, totals.data());
      const sum n = count > 0 ? count : 0;
      const sum indices = n % 2 == 0 ? n / 2 * (n - 1) : (n - 1) / 2 * n;
      EXPECT_EQ(totals.to_host(), (std::vector{n, indices}))
          << +count << " in " << sizeof(Index) << " bytes, group " << kind;
    }
  }
}

template <class... Indices>
void expect_each_once_for() {
  (expect_each_once<Indices>(), ...);
}

TEST_F(Counts, ForEachVisitsEveryIndexOnce) {
  expect_each_once_for<int8_t, uint8_t, int16_t, uint16_t, int, unsigned, int64_t, uint64_t>();
}

template <class Index>
__global__ void count_items(Index count, sum* totals) {
  __shared__ wl::multistage<3, Index> loop;
  loop.run(
      cg::this_thread_block(), count, [](auto& slot, Index i) { slot.tile() = i; },
      [&](const Index& filled, Index i) { *totals += filled == i ? 1 : 1000; });
}

TEST_F(Counts, AMultiStageLoopRunsToTheLimitOfItsIndex) {
  const wl::buffer<sum> totals(1);
  run(blocks(1, 1), count_items<int8_t>, int8_t{127}, totals.data());
  run(blocks(1, 1), count_items<uint8_t>, uint8_t{255}, totals.data());
  run(blocks(1, 1), count_items<int>, std::numeric_limits<int>::min(), totals.data());
  EXPECT_EQ(totals.to_host()[0], 127 + 255);
}

__global__ void counts_beyond_the_group(int* out) {
  out[0] = wl::reduce(wl::first_n(cg::this_thread_block(), ~size_t{0}), 1, wl::plus{});
  out[1] = wl::reduce(wl::first_n(cg::this_thread_block(), -3), 1, wl::plus{});
  wl::prefetch(cg::this_thread_block(), out, out[1] - 1);  // Negative, so it ends at once.
}

TEST_F(Counts, HugeAndNegativeCountsOfAGroup) {
  const wl::buffer<int> out(2);
  run(blocks(1, 96), counts_beyond_the_group, out.data());
  EXPECT_EQ(out.to_host(), (std::vector{96, 0}));
}

template <class T, class Size>
void expect_ceilings() {
  using wide = __int128;
  for (const T n :
       {std::numeric_limits<T>::min(), T{0}, T{1}, T{100}, std::numeric_limits<T>::max()}) {
    for (const Size size : {Size{1}, Size{7}, std::numeric_limits<Size>::max()}) {
      const wide want = (wide{n} / size) + (wide{n} % size > 0 ? 1 : 0);
      // No count is negative, so the case of one beside a size that no `T` holds is left open.
      if (wide{n} + 1 > 0 || wide{size} <= wide{std::numeric_limits<T>::max()})
        EXPECT_TRUE(wl::ceil_div(n, size) == want) << +n << " by " << +size;
    }
  }
}

template <class... Types>
void expect_ceilings_of() {
  ((expect_ceilings<Types, uint8_t>(), expect_ceilings<Types, int>(),
    expect_ceilings<Types, uint64_t>()),
   ...);
}

TEST(CountRules, CeilDivNeverOverflows) {
  expect_ceilings_of<int8_t, uint8_t, int16_t, int, unsigned, int64_t, uint64_t>();
}

TEST(CountRules, ALookBacksSizeNeverWraps) {
  using chain = wl::look_back<double>;
  EXPECT_EQ(chain::bytes(-100), chain::bytes(0));
  EXPECT_GE(chain::bytes(int64_t{1} << 32), size_t{16} << 32);
  EXPECT_EQ(chain::bytes(int64_t{1} << 61), ~size_t{0});
}

}  // namespace
