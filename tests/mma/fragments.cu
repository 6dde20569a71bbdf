// Fragments of floats in memory, transposed stores, and reductions across warps and teams.
#include "support/guarded.cuh"
#include "support/matrices.cuh"

namespace {

using FloatFragments = gpu_test;

template <class Fragment>
__global__ void copies(const float* in, float* same, float* flipped, __half* rounded, int rows,
                       int columns, int64_t pitch) {
  const auto group = wl::block_team<Fragment::warps>();
  const auto f = wl::load_fragment<Fragment>(group, in, rows, columns, pitch);
  wl::store_fragment(same, rows, columns, pitch, f);
  wl::store_transposed(flipped, columns, rows, pitch, f);
  wl::store_transposed(rounded, columns, rows, pitch, f);
  // What lay past the edges must have loaded as zero.
  f.each([&](float x, wl::cell at) {
    if ((at.row >= rows || at.column >= columns) && x != 0) same[0] = NAN;
  });
}

template <class Fragment>
void check_arrays() {
  for (const auto& [rows, columns, pitch, offset] :
       {std::array{Fragment::rows, Fragment::columns, 136, 0},
        {Fragment::rows - 3, Fragment::columns, 136, 1},
        {9, Fragment::columns, 131, 0},
        {Fragment::rows, 13, 130, 2},
        {0, 5, 130, 0}}) {
    const size_t size = size_t{136} * 136;
    const std::vector<float> values = random_floats(size, -9, 9);
    const guarded<float> in(values, offset);
    const guarded<float> same(size, offset);
    const guarded<float> flipped(size, offset);
    const guarded<__half> rounded(size, offset);
    run(blocks(1, 32 * Fragment::warps), copies<Fragment>, in.data(), same.data(), flipped.data(),
        rounded.data(), rows, columns, pitch);
    std::vector<float> want(size, guarded<float>::pattern());
    std::vector<float> want_flipped = want;
    std::vector<__half> want_rounded(size, guarded<__half>::pattern());
    for (int i = 0; i < rows * columns; ++i) {
      const int at = (i / columns * pitch) + (i % columns);
      const int across = (i % columns * pitch) + (i / columns);
      want[at] = want_flipped[across] = values[at];
      want_rounded[across] = __float2half(values[at]);
    }
    EXPECT_TRUE(same_elements(same.to_host(), want));
    EXPECT_TRUE(same_elements(flipped.to_host(), want_flipped));
    EXPECT_TRUE(same_elements(rounded.to_host(), want_rounded));
  }
}

TEST_F(FloatFragments, MoveToAndFromArraysOfAnyAlignment) {
  check_arrays<wl::warp_fragment<32, 24>>();
  check_arrays<wl::warpgroup_fragment<128, 40>>();
}

/// Through a tile of floats and back, and then transposed into one of floats and one of halves.
template <class Fragment, int Swizzle>
__global__ void through_tiles(const float* in, float* flipped, float* rounded) {
  constexpr int rows = Fragment::rows;
  constexpr int columns = Fragment::columns;
  __shared__ wl::swizzled_tile<float, Swizzle, 72, 96> floats;
  __shared__ wl::swizzled_tile<__half, Swizzle, 64, 128> halves;
  const auto group = wl::block_team<Fragment::warps>();
  wl::store_fragment(poisoned(floats), 3, 6,
                     wl::load_fragment<Fragment>(group, in, rows, columns, columns));
  __syncthreads();
  const auto f = wl::load_fragment<Fragment>(group, floats, 3, 6);
  __syncthreads();
  wl::store_transposed(floats, 5, 2, f);
  wl::pack<__half>(f).store(wl::transposed(wl::submatrix<columns, rows>(poisoned(halves), 8, 16)));
  __syncthreads();
  wl::for_each(group, rows * columns, [&](int i) {
    flipped[i] = floats(5 + (i % columns), 2 + (i / columns));
    rounded[i] = __half2float(halves(8 + (i % columns), 16 + (i / columns)));
  });
}

template <class Fragment, int Swizzle>
void check_tiles() {
  const auto values =
      converted<float>(random_ints(Fragment::rows * Fragment::columns, -2000, 2000));
  const wl::buffer<float> in(values);
  const wl::buffer<float> flipped(values.size());
  const wl::buffer<float> rounded(values.size());
  run(blocks(1, 32 * Fragment::warps), through_tiles<Fragment, Swizzle>, in.data(), flipped.data(),
      rounded.data());
  EXPECT_TRUE(same_elements(flipped.to_host(), values));
  EXPECT_TRUE(same_elements(rounded.to_host(), values));
}

TEST_F(FloatFragments, MoveThroughTilesAndTransposed) {
  check_tiles<wl::warp_fragment<32, 24>, 32>();
  check_tiles<wl::warp_fragment<16, 48>, 64>();
  check_tiles<wl::warpgroup_fragment<64, 56>, 128>();
}

constexpr int rounds = 20;

/// Each team writes what it holds of its columns' sums, its rows' maxima and the teams' total.
template <class Fragment, int Teams>
__global__ void reduces(const float* in, float* out) {
  using roles = wl::roles<wl::producer<1>, wl::consumer<Fragment::warps, wl::teams<Teams>>>;
  constexpr int size = Fragment::rows * Fragment::columns;
  __shared__ wl::turns<roles> unused;
  __shared__ wl::column_scratch<Fragment, Teams> columns;
  __shared__ wl::row_scratch<Fragment, Teams> rows;
  __shared__ wl::fragment_scratch<Fragment, Teams> elements;
  wl::together(unused).run(
      [](const auto&) {},
      [&](auto& turn) {
        const auto all = wl::all_teams<roles>();
        for (int round = 0; round < rounds; ++round) {
          const int own = ((round * Teams) + turn.team().index()) * size;
          const auto f = wl::load_fragment<Fragment>(turn.team(), in + own, Fragment::rows,
                                                     Fragment::columns, Fragment::columns);
          jitter(round);
          const auto down = wl::reduce_columns(all, f, wl::plus{}, columns);
          const auto across = wl::reduce_rows(all, f, wl::maximum{}, rows);
          wl::reduce_fragments(all, f, wl::plus{}, elements).each([&](float x, wl::cell at) {
            float* const to = out + (int64_t{3} * (own + (at.row * Fragment::columns) + at.column));
            to[0] = down[at];
            to[1] = across[at.own_row];
            to[2] = x;
          });
        }
      });
}

template <class Fragment, int Teams>
void check_reductions() {
  constexpr int width = Fragment::columns;
  constexpr int size = Fragment::rows * width;
  const auto values = converted<float>(random_ints(size_t{rounds} * Teams * size, -999, -1));
  std::vector<float> want;
  for (int i = 0; i < rounds * Teams * size; ++i) {
    const auto first = values.begin() + (i / (Teams * size) * Teams * size);
    std::array<float, 3> expected{0, -INFINITY, 0};
    for (int row = 0; row < Teams * Fragment::rows; ++row)
      expected[0] += first[(row * width) + (i % width)];
    for (int team = 0; team < Teams; ++team) {
      const auto row = first + ((team * size) + (i % size / width * width));
      expected[1] = std::max(expected[1], *std::max_element(row, row + width));
      expected[2] += row[i % width];
    }
    want.insert(want.end(), expected.begin(), expected.end());
  }
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(want.size());
  run(blocks(1, 32 * ((Teams * Fragment::warps) + 1)), reduces<Fragment, Teams>, in.data(),
      out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

TEST_F(FloatFragments, ReduceAcrossTeams) {
  check_reductions<wl::warpgroup_fragment<64, 24>, 3>();
  check_reductions<wl::warpgroup_fragment<128, 8>, 1>();
  check_reductions<wl::warp_fragment<32, 16>, 5>();
}

__global__ void least_of_columns(const float* in, float* out) {
  const auto f = wl::load_fragment<wl::warp_fragment<48, 24>>(wl::block_team<1>(), in, 48, 24, 24);
  const auto least = wl::reduce_columns(f, wl::minimum{});
  f.each([&](float, wl::cell at) { out[(at.row * 24) + at.column] = least[at]; });
}

TEST_F(FloatFragments, AWarpReducesItsColumnsWithoutScratch) {
  const std::vector<float> values = random_floats(size_t{48} * 24, 1, 9);
  std::vector<float> want(24, INFINITY);
  for (size_t i = 0; i < values.size(); ++i) want[i % 24] = std::min(want[i % 24], values[i]);
  while (want.size() < values.size()) want.push_back(want[want.size() - 24]);
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(values.size());
  run(blocks(1, 32), least_of_columns, in.data(), out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

using split = wl::split_k<32, 48>;

/// Sums `steps` matrices of 32 x 48 for each tile. The left 32 columns are put as they are, and the
/// rest from their transpose.
__global__ void sums_in_parts(const float* in, int steps, int rows, split parts, float* out) {
  __shared__ split::sums memory;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int tile = static_cast<int>(blockIdx.x);
  const wl::step_range own = split::steps(steps);
  const auto sum = [&](int row, int column) {
    float x = 0;
    for (int step = own.first; step < own.first + own.count; ++step)
      x += in[(((tile * steps) + step) * 32 * 48) + (row * 48) + column];
    return x;
  };
  wl::warp_fragment<32, 32> left(warp);
  wl::warp_fragment<16, 32> right(warp);
  left.each([&](float& x, wl::cell at) { x = sum(at.row, at.column); });
  right.each([&](float& x, wl::cell at) { x = sum(at.column, 32 + at.row); });
  jitter(steps);
  const auto meeting = parts.meet(poisoned(memory), rows);
  jitter(rows);
  if (warp.meta_group_rank() == 0) meeting.put(0, 0, left);
  if (warp.meta_group_rank() == 2) meeting.put_transposed(0, 32, right);
  meeting.finish([&](int row, int column, wl::vec<float> totals) {
    for (int i = 0; i < 4; ++i) atomicAdd(&out[(((tile * 32) + row) * 48) + column + i], totals[i]);
  });
}

TEST_F(FloatFragments, SplitSumsMeetInTheOrderOfTheirParts) {
  constexpr int tiles = 40;
  constexpr int size = 32 * 48;
  const wl::buffer<split::sums> scratch(size_t{tiles} * 11);
  const wl::buffer<unsigned> arrivals(tiles);  // Zeroed only once.
  for (const auto& [parts, steps, rows] : {std::array{1, 3, 32},
                                           {2, 5, 1},
                                           {3, 7, 31},
                                           {7, 4, 9},
                                           {8, 19, 40},
                                           {11, 11, 32},
                                           {4, 4, 0}}) {
    const std::vector<float> values = random_floats(size_t{tiles} * steps * size, -1, 1);
    std::vector<float> want(size_t{tiles} * size);
    for (int i = 0; i < tiles * size; ++i) {
      for (int part = 0, step = 0; part < parts && i % size / 48 < rows; ++part) {
        float own = 0;
        for (int left = (steps + parts - 1 - part) / parts; left > 0; --left)
          own += values[(((i / size * steps) + step++) * size) + (i % size)];
        want[i] += own;
      }
    }
    const wl::buffer<float> in(values);
    for (const bool in_scratch : {false, true}) {
      if (!in_scratch && parts > (compiled_arch() >= 90 ? 8 : 1)) continue;
      const wl::buffer<float> out(want.size());
      run(blocks(1, 96)
              .grid(dim3(tiles, 1, parts))
              .cluster(
                  dim3(parts <= 4 && compiled_arch() >= 90 ? 2 : 1, 1, in_scratch ? 1 : parts)),
          sums_in_parts, in.data(), steps, rows,
          in_scratch ? split(scratch.data(), arrivals.data()) : split(), out.data());
      EXPECT_TRUE(same_elements(out.to_host(), want)) << parts << (in_scratch ? " in scratch" : "");
    }
  }
}

}  // namespace
