// Kernels that each misuse a collective of items in one way.
#include "checked/mistake.cuh"

namespace {

__global__ void scatters_past_the_end(int* line) {
  const auto block = cg::this_thread_block();
  wl::items<int, 1> ranks{{static_cast<int>(threadIdx.x) + 1}};
  ranks.keep_first(10);
  BLAMED, ranks = wl::scatter(block, ranks, ranks);
}

TEST_F(Mistake, ARankPastTheSequence) {
  expect_report(launching(blocks(1, 64), scatters_past_the_end),
                "rank 10 is not in a sequence of 10");
}

__global__ void outgrows_its_scratch(int* line) {
  __shared__ wl::items_scratch<int, 1, 64> scratch;
  int key = 0;
  BLAMED, wl::sort(cg::this_thread_block(), key, wl::ascending{}, scratch);
}

TEST_F(Mistake, AnItemsScratchForASmallerBlock) {
  expect_report(launching(blocks(1, 96), outgrows_its_scratch),
                "96 threads but its items_scratch is for 64");
}

}  // namespace
