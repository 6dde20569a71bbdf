// Kernels that each misuse the tensor cores or a rotation in one way.
#include "checked/mistake.cuh"

namespace {

using matrix = wl::swizzled_tile<__half, 128, 64, 64>;

__global__ void overhangs_its_tile(int* line) {
  __shared__ matrix tile;
  BLAMED, wl::submatrix<32, 64>(tile, 40);
}

TEST_F(Mistake, ASubmatrixOverhangsItsTile) {
  expect_report(launching(blocks(1, 32), overhangs_its_tile), "a submatrix at \\(40, 0\\) must");
}

__global__ void misplaces_a_pattern(int* line) {
  __shared__ matrix values;
  __shared__ wl::pattern_tile<32, 128> pattern;
  const auto part = wl::submatrix<16, 64>(values, 8);
  BLAMED, wl::sparse(wl::block_team<1>(), part, pattern, 8);
}

TEST_F(Mistake, APatternThatStartsWithinItsSixteenRows) {
  expect_report(launching(blocks(1, 32), misplaces_a_pattern), "a pattern at \\(8, 0\\) must");
}

__global__ void stores_at_an_odd_pitch(int* line) {
  __shared__ wl::vec<__half> array[64];
  const auto values = wl::pack<__half>(wl::warp_fragment<16, 8>(wl::block_team<1>()));
  BLAMED, values.store(array[0].begin(), 16, 8, 9);
}

TEST_F(Mistake, AFragmentStoredAtAnOddPitch) {
  expect_report(launching(blocks(1, 32), stores_at_an_odd_pitch),
                "here 9 elements, must be multiples of 16 bytes");
}

__global__ void stores_floats_past_their_tile(int* line) {
  __shared__ wl::tile<float, 16, 32> tile;
  BLAMED, wl::store_fragment(tile, 0, 26, wl::warp_fragment<16, 8>(wl::block_team<1>()));
}

TEST_F(Mistake, AFragmentOfFloatsOverhangsItsTile) {
  expect_report(launching(blocks(1, 32), stores_floats_past_their_tile),
                "a fragment at \\(0, 26\\) must");
}

__global__ void meets_without_a_cluster(int* line) {
  __shared__ wl::split_k<16, 8>::sums memory;
  BLAMED, static_cast<void>(wl::split_k<16, 8>().meet(memory, 16));
}

TEST_F(Mistake, ASplitWithNeitherClusterNorScratch) {
  expect_report(launching(blocks(1, 32).grid(dim3(1, 1, 2)), meets_without_a_cluster),
                "2 parts without scratch runs in clusters of depth 1");
}

using sliced_ring =
    wl::pipeline<2, wl::roles<wl::producer<1>, wl::consumer<1>>, matrix, wl::sliced>;

__global__ void shares_beyond_its_ring(const __grid_constant__ wl::source<matrix, wl::sliced> in,
                                       int* line) {
  wl::dynamic_shared<sliced_ring>().run(
      1, [&](auto& p) { BLAMED, p.load(in, {0, 0}); }, [](auto&) {});
}

TEST_F(Mistake, ASlicingWiderThanItsRing) {
  if (compiled_arch() < 90) GTEST_SKIP() << "below sm_90 nothing is shared";
  expect_report(
      [](int* line) {
        const auto in = wl::make_source<matrix, wl::sliced>(nullptr, wl::shape<2>{}, {2});
        wl::launch(wl::config().shared<sliced_ring>().grid(2).cluster(2), shares_beyond_its_ring,
                   in, line);
      },
      "reaches past the 1 blocks that share");
}

using pair = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;

__global__ void takes_an_extra_turn(int*) {
  __shared__ wl::rotation<pair> order;
  wl::together(order).run([](const auto&) {},
                          [](auto& turn) {
                            for (int i = 0; i < 2 + turn.team().index(); ++i) {
                              turn.take();
                              turn.pass();
                            }
                          });
}

TEST_F(Mistake, ATeamOfARotationTakesAnExtraTurn) {
  expect_report(launching(wl::config().roles<pair>(), takes_an_extra_turn),
                "team 1 of a rotation took 3 turns, but team 0 took 2");
}

}  // namespace
