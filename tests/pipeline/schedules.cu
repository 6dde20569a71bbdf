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

/// Counts each tile at its first element, and notes its matrix and the end of that one's rows.
template <class Schedule>
__device__ void mark(const Schedule& schedule, int rows, int columns, int stacked, int3* marks) {
  for (const wl::matrix_tile at : schedule) {
    if (threadIdx.x != 45 || at.row >= rows) continue;
    int3& own = marks[(((at.matrix * stacked) + at.row) * columns) + at.column];
    atomicAdd(&own.x, 1);
    atomicMax(&own.y, at.matrix);
    atomicMax(&own.z, at.row_end);
  }
}

template <int Blocks>
__global__ void walk_batch(int matrices, int rows, int columns, int3* marks, int* total) {
  const wl::batched_tiles<8, 4, Blocks> schedule(matrices, rows, columns);
  mark(schedule, rows, columns, rows, marks);
  if (threadIdx.x == 0) atomicAdd(total, static_cast<int>(schedule.size()));
}

__global__ void walk_groups(const int* ends, int groups, int rows, int columns, int3* marks) {
  mark(wl::grouped_tiles<8, 4>(ends, groups, rows, columns), rows, columns, 0, marks);
}

/// Marks the tiles from row `begin` up to `end`, which start `offset` rows down in `marks`.
int expect_tiles(std::vector<int3>& marks, int offset, int columns, int begin, int3 mark) {
  int count = 0;
  for (int row = begin; row < mark.z; row += 8) {
    for (int column = 0; column < columns; column += 4, ++count)
      marks[((offset + row) * columns) + column] = mark;
  }
  return count;
}

struct drawer {
  std::mt19937 engine;
  int operator()(int least, int most) { return std::uniform_int_distribution(least, most)(engine); }
};

TEST_F(Schedules, EachTileOfABatchGoesToItsBlocks) {
  drawer draw{std::mt19937(2)};
  for (int round = 0; round < 30; ++round) {
    const int matrices = draw(0, 4);
    const int rows = draw(0, round % 2 == 0 ? 5000 : 30);
    const int columns = draw(1, 19);
    const int parts = draw(1, 3);
    const wl::buffer<int3> marks(size_t{1} * matrices * rows * columns);
    const wl::buffer<int> total(1);
    run(blocks(1, 64).grid(dim3(2, draw(1, 20), parts)),
        round % 3 == 0 ? walk_batch<1> : walk_batch<2>, matrices, rows, columns, marks.data(),
        total.data());
    std::vector<int3> want(marks.size());
    for (int i = 0; i < matrices; ++i) expect_tiles(want, i * rows, columns, 0, {parts, i, rows});
    ASSERT_TRUE(same_elements(marks.to_host(), want)) << "round " << round;
    const auto count =
        round % 3 == 0 ? wl::batched_tiles<8, 4>::count : wl::batched_tiles<8, 4, 2>::count;
    ASSERT_EQ(total.to_host()[0], parts * count(matrices, rows, columns));
  }
}

__global__ void first_tiles_of_a_wide_row(int* columns) {
  const wl::matrix_tile at = *wl::batched_tiles<16, 32>(1, 1, (1 << 30) + 32).begin();
  columns[blockIdx.x] = at.row + at.column;
}

// A band of these tiles, were it full, would hold over 2^32.
TEST_F(Schedules, ABandMayBeWiderThanItCanCount) {
  const wl::buffer<int> columns(300);
  run(blocks(300, 1), first_tiles_of_a_wide_row, columns.data());
  std::vector<int> want(300);
  for (int i = 0; i < 300; ++i) want[i] = 32 * i;
  EXPECT_EQ(columns.to_host(), want);
}

TEST_F(Schedules, EachTileOfAGroupGoesToItsBlocks) {
  drawer draw{std::mt19937(3)};
  for (const int groups : {0, 1, 2, 31, 32, 33, 64, 65, 200, 1000}) {
    for (int round = 0; round < 6; ++round) {
      const int rows = draw(0, round % 2 == 0 ? 5000 : 30);
      const int columns = draw(1, 19);
      const int parts = draw(1, 3);
      std::vector<int> given = random_ints(groups, -3, rows + 3, draw.engine());
      if (round < 4) std::sort(given.begin(), given.end());  // Otherwise most ends go backwards.
      const wl::buffer<int> ends(given);
      const wl::buffer<int3> marks(size_t{1} * rows * columns);
      run(blocks(1, 64).grid(dim3(draw(1, 300), 1, parts)), walk_groups, ends.data(), groups, rows,
          columns, marks.data());
      std::vector<int3> want(marks.size());
      int count = 0;
      for (int group = 0, begin = 0; group < groups; ++group) {
        const int end = std::clamp(given[group], begin, rows);
        count += expect_tiles(want, 0, columns, std::exchange(begin, end), {parts, group, end});
      }
      ASSERT_TRUE(same_elements(marks.to_host(), want)) << groups << " groups, round " << round;
      ASSERT_LE(count, (wl::grouped_tiles<8, 4>::most(groups, rows, columns)));
    }
  }
}

}  // namespace
