// Every schedule is a range, and a static one can be dealt out to teams.
#include "support/test.cuh"

namespace {

using Schedules = gpu_test;
using tile = wl::tile<int, 8, 4>;

/// Each warp takes its share of the block's tiles of two schedules over one matrix.
template <int Blocks>
__global__ void deal(const __grid_constant__ wl::source<tile> in, int* marks, int* sizes) {
  const int rows = static_cast<int>(in.extent(0));
  const int columns = static_cast<int>(in.extent(1));
  const auto visit = [&](const auto& schedule, int weight, int* size) {
    if (threadIdx.x % 32 != 0) return;
    for (const auto at : wl::every_nth(schedule, static_cast<int>(blockDim.x / 32),
                                       static_cast<int>(threadIdx.x / 32))) {
      if (at[0] < rows) atomicAdd(&marks[(at[0] * columns) + at[1]], weight);
      atomicAdd(size, -1);
    }
    if (threadIdx.x == 0) atomicAdd(size, static_cast<int>(schedule.size()));
  };
  visit(wl::tiles_of_block(in), 1, sizes + (2 * blockIdx.x));
  visit(wl::banded_tiles<8, 4, Blocks>(rows, columns), 10, sizes + (2 * blockIdx.x) + 1);
}

TEST_F(Schedules, EveryNthDealsEachTileOnceAndSizeCountsThem) {
  std::mt19937 engine(1);
  for (int round = 0; round < 40; ++round) {
    const int rows = 1 + static_cast<int>(engine() % (round % 2 == 0 ? 5000 : 30));
    const int columns = 4 * (1 + static_cast<int>(engine() % 9));
    const int grid = 2 * (1 + static_cast<int>(engine() % 20));
    const int warps = 1 + static_cast<int>(engine() % 5);
    const wl::buffer<int> marks(size_t{1} * rows * columns);
    const wl::buffer<int> sizes(size_t{2} * grid);
    run(blocks(grid, 32 * warps), round % 3 == 0 ? deal<1> : deal<2>,
        wl::make_source<tile>(marks.data(), rows, columns, columns), marks.data(), sizes.data());
    std::vector<int> want(marks.size());
    for (size_t i = 0; i < want.size(); ++i) want[i] = i / columns % 8 == 0 && i % 4 == 0 ? 11 : 0;
    ASSERT_TRUE(same_elements(marks.to_host(), want)) << "round " << round;
    ASSERT_EQ(sizes.to_host(), std::vector(sizes.size(), 0)) << "round " << round;
  }
}

}  // namespace
