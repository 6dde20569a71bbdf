// A CSR matrix times a vector, written from the manual. Blocks take equally many entries, whatever
// their rows, and sum each row's run as a segment.
#include <cmath>

#include "support/guarded.cuh"

namespace {

using NewcomerSparseVector = gpu_test;

constexpr int warps = 4;
constexpr int each = 4;
constexpr int per_block = 32 * warps * each;

struct csr {
  int rows;
  int entries;
  const int* offsets;
  const int* columns;
  const float* values;
};

/// y += a x.
__global__ void multiply(csr a, const float* x, float* y) {
  const auto team = wl::block_team<warps>();
  const int first = blockIdx.x * per_block;
  const auto rows = wl::segment_numbers<each>(team, a.offsets, a.rows, first);
  const auto products = wl::make_items<each>(team, a.entries - first, [&](int at) {
    return a.values[first + at] * x[a.columns[first + at]];
  });
  const auto starts = wl::segment_starts(team, rows);
  const auto sums = wl::segmented_reduce(team, products, starts, wl::plus{});
  for (int i = 0; i < each; ++i) {
    if (starts[i]) atomicAdd(y + rows[i], sums[i]);
  }
}

/// Small whole numbers sum exactly in any order, so one lost entry of a long row shows.
std::vector<float> numbers(size_t count, bool whole, unsigned seed) {
  auto values = random_floats(count, -4, 4, seed);
  if (whole) std::for_each(values.begin(), values.end(), [](float& v) { v = std::round(v); });
  return values;
}

void check_with(const std::vector<int>& lengths, int width, bool whole) {
  const int rows = lengths.size();
  std::vector<int> offsets(rows + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  const int entries = offsets.back();
  SCOPED_TRACE(testing::Message() << rows << " rows, " << entries << " entries, whole " << whole);
  const auto columns = random_ints(entries, 0, width - 1, entries);
  const auto values = numbers(entries, whole, 2);
  const auto x = numbers(width, whole, 3);
  const auto y = numbers(rows, whole, 4);

  const guarded<int> device_offsets(offsets, 0);
  const guarded<int> device_columns(columns, whole ? 0 : 3);
  const guarded<float> device_values(values, whole ? 1 : 0);
  const guarded<float> device_x(x, 0);
  const guarded<float> device_y(y, 0);
  const csr a{rows, entries, device_offsets.data(), device_columns.data(), device_values.data()};
  run(blocks(std::max(1, wl::ceil_div(entries, per_block)), 32 * warps), multiply, a,
      device_x.data(), device_y.data());

  const auto got = device_y.to_host();
  for (int row = 0; row < rows; ++row) {
    double want = y[row];
    double magnitude = std::abs(want);
    for (int i = offsets[row]; i < offsets[row + 1]; ++i) {
      const double product = double{values[i]} * x[columns[i]];
      want += product;
      magnitude += std::abs(product);
    }
    ASSERT_NEAR(got[row], want, whole ? 0 : 2e-6 * magnitude) << "row " << row;
  }
}

void check(const std::vector<int>& lengths, int width = 1009) {
  for (const bool whole : {true, false}) check_with(lengths, width, whole);
}

TEST_F(NewcomerSparseVector, ShortRows) {
  for (const int longest : {1, 3, 40, 700}) check(random_ints(997, 0, longest, longest));
}

TEST_F(NewcomerSparseVector, EmptyRows) {
  check({0});
  check({0, 0, 0});
  std::vector<int> lengths(20000);
  lengths[5000] = 1;
  lengths[5001] = per_block;
  lengths[15000] = 3;
  check(lengths);
}

TEST_F(NewcomerSparseVector, VeryLongRows) {
  check({300007});
  check({0, 1, 200001, 0, 0, 2, 70000, 0});
}

TEST_F(NewcomerSparseVector, RowsThatEndWithAThreadWarpOrBlock) {
  for (const int length : {each, 32 * each, per_block}) {
    for (const int more : {-1, 0, 1}) check(std::vector<int>(9, length + more));
  }
}

TEST_F(NewcomerSparseVector, OneColumn) { check(random_ints(2000, 0, 1), 1); }

}  // namespace
