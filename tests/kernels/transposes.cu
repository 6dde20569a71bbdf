// Transposes of drawn shapes, pitches and offsets, which reach every method and every kind of edge.
#include <warpline/kernels/transpose.cuh>
#include "support/guarded.cuh"

namespace {

namespace transpose = wl::kernels::transpose;

using DrawnTranspose = gpu_test;

struct placement {
  int rows;
  int columns;
  int in_gap;
  int out_gap;
  int from;
  int to;
};

template <class T>
void expect_transposed(const placement& p) {
  const int in_pitch = p.columns + p.in_gap;
  const int out_pitch = p.rows + p.out_gap;
  // The input ends with its allocation, so that memcheck sees a read past it.
  std::vector<T> values(p.from + (p.rows * in_pitch) - p.in_gap);
  for (unsigned i = 0; i < values.size(); ++i)
    values[i] = static_cast<T>((uint64_t{i} << 32) | mix(i));
  std::vector<T> want(p.columns * out_pitch, guarded<T>::pattern());
  for (int y = 0; y < p.rows; ++y) {
    for (int x = 0; x < p.columns; ++x)
      want[(x * out_pitch) + y] = values[p.from + (y * in_pitch) + x];
  }
  const wl::buffer<T> in(values);
  SCOPED_TRACE(testing::Message() << p.rows << " x " << p.columns << " of " << sizeof(T)
                                  << " bytes, gaps " << p.in_gap << " and " << p.out_gap
                                  << ", offsets " << p.from << " and " << p.to);
  const guarded<T> out(want.size(), p.to);
  transpose::transpose(in.data() + p.from, in_pitch, out.data(), out_pitch, p.rows, p.columns,
                       nullptr);
  EXPECT_TRUE(out.to_host() == want);

  // Narrow elements get sheared tiles only in matrices that would make this test slow.
  if (sizeof(T) > 2 || p.rows <= 32 || p.columns <= 32) return;
  const guarded<T> again(want.size(), p.to);
  transpose::detail::transpose_sheared<T>(
      {in.data() + p.from, in_pitch, again.data(), out_pitch, p.rows, p.columns}, nullptr);
  EXPECT_TRUE(again.to_host() == want);
}

void expect_all_sizes_transposed(const placement& p) {
  expect_transposed<uint8_t>(p);
  expect_transposed<uint16_t>(p);
  expect_transposed<unsigned>(p);
  expect_transposed<uint64_t>(p);
}

TEST_F(DrawnTranspose, AnyPitchAndOffset) {
  std::mt19937 engine(1);
  for (int round = 0; round < repetitions(120); ++round) {
    // Multiples of a larger unit give the cases that are partly or wholly aligned.
    const int unit = 1 << (round % 2 * (round / 2 % 6));
    const auto draw = [&](int below) { return static_cast<int>(engine() % below) / unit * unit; };
    expect_all_sizes_transposed(
        {unit + draw(400), unit + draw(300), draw(40), draw(40), draw(40), draw(40)});
  }
}

TEST_F(DrawnTranspose, RowsAroundTheEndOfATile) {
  for (int rows = 95; rows < 95 + repetitions(40); ++rows)
    expect_all_sizes_transposed({rows, 34 + rows, 0, 0, 0, rows % 3});
}

TEST_F(DrawnTranspose, FewRowsOrFewColumns) {
  for (int few = 1; few <= repetitions(66); ++few) {
    const int many = (20'000 / few) + 1;
    expect_all_sizes_transposed({many, few, few % 3, few % 2, 1, few});
    expect_all_sizes_transposed({few, many, few % 2, few % 3, few, 1});
  }
}

TEST_F(DrawnTranspose, SeveralBandsOfTiles) {
  if (light()) GTEST_SKIP() << "too large";
  expect_all_sizes_transposed({33'001, 131, 0, 0, 0, 0});
}

}  // namespace
