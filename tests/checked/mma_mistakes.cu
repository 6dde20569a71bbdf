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

__global__ void stores_at_an_odd_pitch(int* line) {
  __shared__ wl::vec<__half> array[64];
  const auto values = wl::pack<__half>(wl::warp_fragment<16, 8>(wl::block_team<1>()));
  BLAMED, values.store(array[0].begin(), 16, 8, 9);
}

TEST_F(Mistake, AFragmentStoredAtAnOddPitch) {
  expect_report(launching(blocks(1, 32), stores_at_an_odd_pitch),
                "here 9 elements, must be multiples of 16 bytes");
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
