// The rules for sources and sinks, which are checked before any call to CUDA.
#include <cuda/std/mdspan>

#include "support/test.cuh"

namespace {

using Source = gpu_test;
using tile = wl::tile<__half, 8, 64>;
alignas(16) __half somewhere[16];

auto source_of(const __half* data, int64_t rows, int64_t columns, int64_t pitch) {
  return [=] { wl::make_source<tile>(data, rows, columns, pitch); };
}

TEST(SourceRules, NameTheFieldTheValueAndTheRule) {
  EXPECT_TRUE(refuses(source_of(somewhere, 4, 1001, 1001),
                      {"pitch is 1001 elements (2002 bytes)", "multiple of 16", "any_alignment"}));
  EXPECT_TRUE(
      refuses(source_of(somewhere + 1, 4, 8, 8), {"data is 2 bytes past", "any_alignment"}));
  EXPECT_TRUE(refuses(source_of(nullptr, 4, 8, 8), {"data is null"}));
  EXPECT_TRUE(refuses(source_of(somewhere, -1, 8, 8), {"extent 0 is -1"}));
  EXPECT_TRUE(refuses(source_of(somewhere, 2, int64_t{1} << 31, int64_t{1} << 31),
                      {"extent 1 is 2147483648"}));
  EXPECT_TRUE(refuses(source_of(somewhere, 4, 16, 8), {"pitch is 8", "a row of 16"}));
  EXPECT_TRUE(refuses(source_of(somewhere, 4, 16, -16), {"pitch is -16"}));
  EXPECT_TRUE(refuses(source_of(somewhere, 4, 16, int64_t{1} << 39), {"below 2^40"}));
  EXPECT_TRUE(refuses([] { wl::make_sink<tile>(somewhere, 4, 16, 0); }, {"pitch is 0"}));
  EXPECT_TRUE(
      refuses([] { wl::make_source<wl::tile<__half, 2, 2, 8>>(somewhere, {{3, 3, 8}, {100, 8}}); },
              {"stride 0 is 100"}));
}

TEST(SourceRules, AnyAlignmentTakesAnOddPitchAndBase) {
  const auto in = wl::make_source<tile, wl::any_alignment>(somewhere + 1, 9, 1001, 1001);
  EXPECT_EQ(in.extent(1), 1001);
  EXPECT_EQ(in.tiles(), 2 * 16);
}

using matrix = cuda::std::dextents<int, 2>;

TEST(SourceRules, AnMdspanMustHaveContiguousRows) {
  const cuda::std::mdspan<__half, matrix, cuda::std::layout_left> by_columns(somewhere, 2, 8);
  EXPECT_TRUE(refuses([&] { wl::make_source<tile>(by_columns); }, {"last stride is 2"}));
  EXPECT_TRUE(refuses([] { wl::make_sink<tile>(cuda::std::mdspan(somewhere + 0, 2, 7)); },
                      {"pitch is 7 elements"}));
}

template <class Tile>
__global__ void copy_tiles(const __grid_constant__ wl::source<Tile> in,
                           const __grid_constant__ wl::sink<Tile> out) {
  const auto block = cg::this_thread_block();
  __shared__ wl::multistage<2, Tile> loop;
  loop.run(block, in, [&](const Tile& t, auto at) {
    wl::store_async(block, out, at, t);
    wl::wait_stores(block);
  });
}

TEST_F(Source, AnMdspanGivesItsExtentsAndStrides) {
  using brick = wl::tile<int, 2, 4, 8>;
  using extents = cuda::std::dextents<int64_t, 3>;
  const auto data = random_ints(1000, 1, 999);
  const wl::buffer<int> in(data);
  const wl::buffer<int> out(size_t{3} * 5 * 12);
  const cuda::std::layout_stride::mapping<extents> apart(extents(3, 5, 12),
                                                         cuda::std::array<int64_t, 3>{16, 100, 1});
  const cuda::std::mdspan<const int, extents, cuda::std::layout_stride> from(in.data(), apart);
  const cuda::std::mdspan<int, cuda::std::extents<int, 3, 5, 12>> to(out.data());
  run(blocks(2, 64), copy_tiles<brick>, wl::make_source<brick>(from), wl::make_sink<brick>(to));
  std::vector<int> want(out.size());
  for (size_t i = 0; i < want.size(); ++i)
    want[i] = data[(i / 60 * 16) + (i / 12 % 5 * 100) + (i % 12)];
  EXPECT_EQ(out.to_host(), want);
}

TEST_F(Source, APaddedPitchPassesInBothForms) {
  const wl::buffer<__half> data(size_t{9} * 1008);
  EXPECT_EQ(wl::make_source<tile>(data.data(), 9, 1001, 1008).tiles(), 32);
  EXPECT_EQ((wl::make_source<tile, wl::any_alignment>(data.data(), 9, 1001, 1008).tiles()), 32);
  EXPECT_EQ(wl::make_source<tile>(data.data(), 1, 1001, 1001).tiles(), 16);
  EXPECT_EQ(wl::make_source<tile>(data.data(), 9, 1001, 0).tiles(), 32);
}

}  // namespace
