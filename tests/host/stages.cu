// Stage counts that follow the GPU's shared memory, and limits below the GPU's own.
#include "support/test.cuh"

namespace {

using Stages = gpu_test;
constexpr size_t kib = 1024;

using tile = wl::tile<int, 5 * 1024>;  // 20 KB
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
template <int Count>
using ring = wl::pipeline<Count, roles, tile>;

TEST(StagesThatFit, CountTheBarriersAndThePadding) {
  static_assert(wl::stages_that_fit<ring>(227 * kib) == 11);
  EXPECT_EQ(wl::stages_that_fit<ring>(100 * kib), 4);
  EXPECT_EQ(wl::stages_that_fit<ring>(wl::dynamic_shared_bytes<ring<5>>), 5);
  EXPECT_EQ(wl::stages_that_fit<ring>(20 * kib), 0);
  EXPECT_EQ((wl::stages_that_fit<ring, 3>(227 * kib)), 3);
}

TEST(SharedLimit, RefusesKilobytesForBytes) {
  EXPECT_TRUE(refuses([] { const wl::shared_limit limit(99); }, {"99 bytes", "in bytes"}));
  EXPECT_TRUE(refuses([] { const wl::shared_limit limit(48 * kib); }, {"below the 65536"}));
}

template <int Count>
__global__ void add_up(const __grid_constant__ wl::source<tile> in, int* out) {
  wl::dynamic_shared<ring<Count>>().run(
      [&](auto& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](auto& c) {
        int sum = 0;
        for (auto& stage : c.stages())
          wl::for_each(c.team(), tile::size, [&](int i) { sum += stage.tile()(i); });
        wl::atomic_add(c.team(), out, sum);
      });
}

TEST_F(Stages, OneSourceRunsWithinEveryChipsSharedMemory) {
  const auto data = random_ints(200'001, 0, 99);
  const wl::buffer<int> in(data);
  const size_t own = wl::facts().shared_per_block;
  for (const auto& [chip, want] :
       {std::pair{"sm_90", 11}, {"sm_80", 8}, {"sm_86", 4}, {"sm_75", 3}}) {
    if (wl::facts(chip).shared_per_block > own) continue;
    const wl::shared_limit limit(wl::facts(chip).shared_per_block);
    const wl::buffer<int> out(1);
    const int chosen = wl::with_most_stages<ring>([&](auto stages) {
      run(wl::config().grid(2).shared<ring<stages>>(), add_up<stages>,
          wl::make_source<tile>(in.data(), 200'001), out.data());
      return stages.value;
    });
    EXPECT_EQ(chosen, want) << chip;
    EXPECT_EQ(out.to_host()[0], std::accumulate(data.begin(), data.end(), 0)) << chip;
  }
  EXPECT_EQ(wl::facts().shared_per_block, own);
}

TEST_F(Stages, ALimitRefusesWhatASmallerChipWould) {
  if (wl::facts().shared_per_block < 99 * kib) GTEST_SKIP() << "no chip is smaller than this one";
  const auto how = wl::config().shared<ring<4>>();
  const auto nothing = wl::make_source<tile>(nullptr, 0);
  const wl::buffer<int> out(1);
  {
    const wl::shared_limit outer(64 * kib);
    {
      const wl::shared_limit inner(99 * kib);
      run(how, add_up<4>, nothing, out.data());
    }
    EXPECT_FALSE(wl::can_launch(how, add_up<4>));
    EXPECT_TRUE(refuses([&] { run(how, add_up<4>, nothing, out.data()); },
                        {"shared_limit", "3 of the 4 stages fit"}));
  }
  EXPECT_TRUE(wl::can_launch(how, add_up<4>));
}

}  // namespace
