// Kernels that each break one rule of rows.
#include "checked/mistake.cuh"

namespace {

__device__ wl::vec<float> floats[64];
__device__ wl::vec<int8_t> bytes[64];

__global__ void overflows_by_its_skew(int* line) {
  BLAMED, wl::load_row<1>(cg::this_thread_block(), &floats[0][1], 128, 0);
}

TEST_F(Mistake, ARowIsLongerThanTheGroupHolds) {
  expect_report(launching(blocks(1, 32), overflows_by_its_skew),
                "a row of 128 elements at skew 1 does not fit the 128 that the group holds");
}

__global__ void ends_inside_a_vector(int* line) {
  BLAMED, wl::load_row<1>(cg::this_thread_block(), floats[0].begin(), wl::whole_vectors{46}, 0);
}

TEST_F(Mistake, AWholeRowEndsInsideAVector) {
  expect_report(launching(blocks(1, 32), ends_inside_a_vector),
                "whole_vectors was promised, but a row of 46 elements is no multiple of 4");
}

__global__ void loads_skewed_weights(int* line) {
  const auto x =
      wl::load_row<1>(cg::this_thread_block(), bytes[0].begin(), wl::whole_vectors{48}, 0);
  BLAMED, wl::load_row_as<__half, 2>(x.share, &floats[0][1], __half{});
}

TEST_F(Mistake, AWholeShareLoadsASkewedRow) {
  expect_report(launching(blocks(1, 32), loads_skewed_weights),
                "a row starts 4 bytes past a multiple of 16");
}

__global__ void stores_to_a_skewed_row(int* line) {
  const auto x =
      wl::load_row<1>(cg::this_thread_block(), floats[0].begin(), wl::whole_vectors{48}, 0);
  BLAMED, wl::store_row(&bytes[0][6], x);
}

TEST_F(Mistake, AWholeShareStoresToASkewedRow) {
  expect_report(launching(blocks(1, 32), stores_to_a_skewed_row),
                "a row starts 2 bytes past a multiple of 4");
}

}  // namespace
