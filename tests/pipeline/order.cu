// Order among teams, blocks and tiles: rotations, a cluster's end, and bands.
#include "support/test.cuh"

namespace {

using Order = gpu_test;

using trio = wl::roles<wl::producer<1, wl::registers<32>>,
                       wl::consumer<4, wl::teams<3>, wl::registers<160>>>;

/// Runs twice, so that a turn left over from the first run would show. Each turn appends its team's
/// index to `log`.
__global__ void __launch_bounds__(trio::threads, 1) rotate(int turns, int* log, int* producers) {
  __shared__ wl::rotation<trio> order;
  __shared__ int length;
  if (threadIdx.x == 0) length = 0;
  for (int pass = 0; pass < 2; ++pass) {
    wl::together(order).run([&](const auto&) { atomicAdd(producers, 1); },
                            [&](auto& turn) {
                              for (int i = 0; i < turns; ++i) {
                                jitter(i);
                                turn.take();
                                if (turn.team().thread_rank() == 37U * i % 128) {
                                  const int at = length;
                                  delay(200);
                                  log[at] = turn.team().index();
                                  length = at + 1;
                                }
                                turn.pass();
                              }
                            });
  }
}

TEST_F(Order, ARotationGoesRoundItsTeamsBesideAPaddedProducer) {
  EXPECT_EQ(trio::threads, 512);
  EXPECT_EQ(wl::rotation<trio>::next_barrier, trio::next_barrier + 3);
  for (const int turns : {0, 1, repetitions(500)}) {
    std::vector<int> want(size_t{6} * turns);
    for (size_t i = 0; i < want.size(); ++i) want[i] = static_cast<int>(i % 3);
    const wl::buffer<int> log(want.size());
    const wl::buffer<int> producers(1);
    run(wl::config().roles<trio>(), rotate, turns, log.data(), producers.data());
    EXPECT_TRUE(same_elements(log.to_host(), want));
    EXPECT_EQ(producers.to_host()[0], 2 * 32);
  }
}

using shared_tile = wl::tile<int, 8, 32>;
using pair_ring =
    wl::pipeline<4, wl::roles<wl::producer<1>, wl::consumer<1>>, shared_tile, wl::multicast<2>>;

/// Block 1 releases its stages a millisecond late. Block 0 reuses its ring's bytes at once, and
/// counts the words that change afterwards.
__global__ void release_late(const __grid_constant__ wl::source<shared_tile, wl::multicast<2>> in,
                             int* changed) {
  __shared__ pair_ring ring;
  ring.run(
      [&](pair_ring::producer& p) {
        for (int i = 0; i < 3; ++i) p.load(in, {0, 0});
      },
      [](pair_ring::consumer& c) {
        if (blockIdx.x == 1) delay(2'000'000);
        c.drop(3);
      });
  const auto* const words = reinterpret_cast<volatile unsigned*>(&poisoned(ring));
  delay(4'000'000);
  wl::for_each(cg::this_thread_block(), sizeof(ring) / 4, [&](size_t i) {
    if (words[i] != 0xdeadbeef) atomicAdd(changed, 1);
  });
}

TEST_F(Order, ARunOutlastsItsPeersLastRelease) {
  if (compiled_arch() < 90) GTEST_SKIP() << "clusters need sm_90";
  const wl::buffer<int> data(shared_tile::size);
  const wl::buffer<int> changed(1);
  run(wl::config().grid(2).cluster(2).roles<pair_ring>(), release_late,
      wl::make_source<shared_tile, wl::multicast<2>>(data.data(), 8, 32, 32), changed.data());
  EXPECT_EQ(changed.to_host()[0], 0);
}

/// Notes for each tile of 100 x 7 the round in which it was taken, and the block's parity.
template <int Blocks>
__global__ void take_tiles(int rows, int columns, int* visits, int* rounds) {
  const wl::banded_tiles<100, 7, Blocks> tiles(rows, columns);
  for (int i = 0; tiles.has(i); ++i) {
    const auto at = tiles[i];
    const int index = (at[0] / 100 * wl::ceil_div(columns, 7)) + (at[1] / 7);
    atomicAdd(&visits[index],
              at[0] / 100 % Blocks == static_cast<int>(blockIdx.x % Blocks) ? 1 : 100);
    rounds[index] = i;
  }
}

template <int Blocks>
void expect_every_tile_once(int rows, int columns, int grid) {
  SCOPED_TRACE(testing::Message() << rows << " x " << columns << " on " << grid);
  const size_t across = wl::ceil_div(columns, 7);
  const size_t count = wl::banded_tiles<100, 7, Blocks>::count(rows, columns);
  ASSERT_EQ(count, wl::ceil_div(rows, 100 * Blocks) * Blocks * across);
  const wl::buffer<int> visits(count);
  const wl::buffer<int> rounds(count);
  run(blocks(grid, 1), take_tiles<Blocks>, rows, columns, visits.data(), rounds.data());
  EXPECT_TRUE(same_elements(visits.to_host(), std::vector(count, 1)));
  const std::vector<int> when = rounds.to_host();
  for (size_t i = 0; i < count; ++i) {
    if (i / across % Blocks != 0)
      ASSERT_EQ(when[i], when[i - across]) << "a cluster is out of step";
  }
  // The first round goes down, not across.
  if (rows >= 600 && count > 0 && grid == 6) EXPECT_EQ(when[5 * across], 0);
}

TEST_F(Order, BandsCoverEveryTileOnce) {
  for (const int rows : {0, 1, 300, 2100, 2201, 9999}) {
    for (const int columns : {0, 1, 75}) {
      expect_every_tile_once<1>(rows, columns, 6);
      expect_every_tile_once<2>(rows, columns, 6);
      expect_every_tile_once<3>(rows, columns, 132);
    }
  }
}

}  // namespace
