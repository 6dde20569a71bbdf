#include "support/test.cuh"

namespace {

using Multistage = gpu_test;
using tile = wl::tile<int, 1024>;

template <int Stages, class Source>
__global__ void copy_through(const __grid_constant__ Source in, int* out) {
  const auto block = cg::this_thread_block();
  poisoned(wl::dynamic_shared<wl::multistage<Stages, tile>>())
      .run(block, in, [&](const tile& t, wl::coord<1> at) {
        jitter(at[0]);
        wl::for_each(block, tile::size,
                     [&](int i) { out[at[0] + tile::size - 1 - i] = t(tile::size - 1 - i); });
      });
}

template <int Stages, class... Options>
void expect_copy(int count, int grid = 1) {
  auto data = random_ints(count, 1, 1 << 30);
  const wl::buffer<int> in(data);
  data.resize(static_cast<size_t>(wl::ceil_div(count, tile::size)) * tile::size, 0);
  const wl::buffer<int> out(std::vector<int>(data.size(), -1));
  run(blocks(grid, 100).shared<wl::multistage<Stages, tile>>(),
      copy_through<Stages, wl::source<tile, Options...>>,
      wl::make_source<tile, Options...>(in.data(), count), out.data());
  EXPECT_TRUE(same_elements(out.to_host(), data)) << Stages << " stages, " << count << " elements";
}

template <int... Stages>
void expect_every_count() {
  for (const int more : {-99, -1, 0, 1, 20}) {
    (expect_copy<Stages>(std::max(Stages + more, 0) * tile::size), ...);
    (expect_copy<Stages, wl::via_cp_async>(std::max(Stages + more, 0) * tile::size), ...);
  }
  (expect_copy<Stages>(tile::size), ...);
  (expect_copy<Stages, wl::via_cp_async>(tile::size), ...);
}

TEST_F(Multistage, AnyNumberOfTilesAroundTheStageCount) { expect_every_count<1, 2, 3, 4, 5>(); }

TEST_F(Multistage, TailsReadAsZeros) {
  expect_copy<2>(1000);
  expect_copy<3>(50'001, 7);
  expect_copy<3>(2049, 7);
}

using panel = wl::swizzled_tile<int, 64, 16, 32>;

struct operands {
  panel a;
  panel b;
  int row[8];
};

/// The loop of an Ampere GEMM: two cursors whose copies go out in four parts between the steps.
template <int Stages, class Source>
__global__ void dot_rows(const __grid_constant__ Source a, const __grid_constant__ Source b,
                         const int* bias, int* out) {
  const auto team = wl::block_team<2>();
  wl::cursor next_a(a, {0, 0});
  wl::cursor next_b(b, {16, 0});
  int sum = 0;
  poisoned(wl::dynamic_shared<wl::multistage<Stages, operands>>())
      .run(
          team, static_cast<int>(a.tiles(1)), wl::in_parts<4>{},
          [&](auto& slot, int i) {
            slot.load(&operands::a, next_a);
            slot.load(&operands::b, next_b);
            slot.copy(slot->row, bias + (8 * i), 8);
          },
          [&](const operands& stage, int i, int part) {
            jitter(i + part);
            const unsigned r = team.thread_rank() % 16;
            for (int k = 8 * part; k < 8 * (part + 1); ++k)
              sum += (stage.a(r, k) * stage.b(r, k)) + stage.row[k % 8];
          });
  out[team.thread_rank()] = sum;
}

template <int Stages, class... Options>
void expect_dots() {
  constexpr int columns = 212;
  const auto data = random_ints(size_t{32} * columns, -9, 9);
  const wl::buffer<int> in(data);
  const wl::buffer<int> out(64);
  const auto source = wl::make_source<panel, Options...>(in.data(), 32, columns, columns);
  run(blocks(1, 64).shared<wl::multistage<Stages, operands>>(),
      dot_rows<Stages, wl::source<panel, Options...>>, source, source, in.data(), out.data());
  std::vector<int> want(64, 4 * std::accumulate(data.begin(), data.begin() + 56, 0));
  for (int t = 0; t < 64; ++t) {
    for (int k = 0; k < columns; ++k)
      want[t] += data[(t % 16 * columns) + k] * data[((16 + (t % 16)) * columns) + k];
  }
  EXPECT_EQ(out.to_host(), want);
}

TEST_F(Multistage, CursorsIssueInParts) {
  expect_dots<1>();
  expect_dots<2, wl::via_cp_async>();
  expect_dots<3>();
}

struct panels {
  panel at[3];
  panel first_again;
};

template <int Parts, class Source>
__global__ void three_a_step(const __grid_constant__ Source in, int steps, int* out) {
  const auto team = wl::block_team<2>();
  wl::cursor next(in, {0, 0});
  poisoned(wl::dynamic_shared<wl::multistage<3, panels>>())
      .run(
          team, steps, wl::in_parts<Parts>{},
          [&](auto& slot, int) {
            auto copy = next;
            slot.load(&panels::first_again, copy);
            for (panel& to : slot->at) slot.load(to, next);
          },
          [&](const panels& stage, int i, int part) {
            if (part != 0) return;
            wl::for_each(team, 16 * 96, [&](int e) {
              out[(e / 96 * 96 * steps) + (96 * i) + (e % 96)] =
                  stage.at[e % 96 / 32](e / 96, e % 32) +
                  (stage.first_again(e / 96, e % 32) ^ stage.at[0](e / 96, e % 32));
            });
          });
}

template <int Parts, class... Options>
void expect_three_a_step(int rows, int columns) {
  const int steps = wl::ceil_div(columns, 96);
  const auto data = random_ints(static_cast<size_t>(rows) * columns, 1, 1 << 30);
  const wl::buffer<int> in(data);
  std::vector<int> want(size_t{16} * 96 * steps);
  for (size_t i = 0; i < data.size(); ++i)
    want[(i / columns * 96 * steps) + (i % columns)] = data[i];
  const wl::buffer<int> out(want.size());
  run(blocks(1, 64).shared<wl::multistage<3, panels>>(),
      three_a_step<Parts, wl::source<panel, Options...>>,
      wl::make_source<panel, Options...>(in.data(), rows, columns, columns), steps, out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want))
      << Parts << " parts, " << rows << " x " << columns;
}

TEST_F(Multistage, ACursorMayGiveSeveralTilesAStep) {
  for (const int rows : {16, 11}) {
    for (const int columns : {576, 524}) {
      expect_three_a_step<2, wl::via_cp_async>(rows, columns);
      expect_three_a_step<3, wl::via_cp_async>(rows, columns);
      expect_three_a_step<3>(rows, columns);
    }
  }
}

}  // namespace
