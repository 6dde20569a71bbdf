// One ring between one producer and one consumer role.
#include "support/test.cuh"

namespace {

using Pipeline = gpu_test;
using roles = wl::roles<wl::producer<1>, wl::consumer<2>>;
using line = wl::tile<int, 64>;

/// Tile i holds i everywhere.
wl::buffer<int> numbered_lines(int count) {
  std::vector<int> data(static_cast<size_t>(count) * line::size);
  for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<int>(i / line::size);
  return wl::buffer<int>(data);
}

/// Reads `items` times `per_item` tiles, counting the right ones, then returns.
template <int Stages, class Roles, class Source>
__global__ void read_numbered(const __grid_constant__ Source in, int items, int per_item,
                              int* right) {
  using ring = wl::pipeline<Stages, Roles, line>;
  poisoned(wl::dynamic_shared<ring>())
      .run(
          [&](typename ring::producer& p) {
            for (auto at : wl::tiles_of_block(in)) p.load(in, at);
          },
          [&](typename ring::consumer& c) {
            int number = 0;
            int count = 0;
            for (int item = 0; item < items; ++item) {
              for (auto& stage : c.stages(per_item)) {
                // One late lane: its warp must not release the stage without it.
                if (c.team().thread_rank() == 63 && number % 4 == 0) delay(1500);
                count += stage.tile()(c.team().thread_rank() % line::size) == number++ ? 1 : 0;
              }
            }
            wl::atomic_add(c.team(), right, count);
          });
}

template <int Stages, class Roles = roles, class... Options>
void expect_numbered(int tiles, int items, int per_item, int readers = 64) {
  const auto in = numbered_lines(tiles);
  const wl::buffer<int> right(1);
  run(wl::config().shared<wl::pipeline<Stages, Roles, line>>(),
      read_numbered<Stages, Roles, wl::source<line, Options...>>,
      wl::make_source<line, Options...>(in.data(), in.size()), items, per_item, right.data());
  EXPECT_EQ(right.to_host()[0], readers * items * per_item);
}

TEST_F(Pipeline, ASlowConsumerNeverSeesARefilledStage) {
  const int tiles = repetitions(100'000);
  expect_numbered<2>(tiles, 1, tiles);
}

TEST_F(Pipeline, ASlowConsumerNeverSeesARefilledStageOnCpAsync) {
  const int tiles = repetitions(100'000);
  expect_numbered<2, roles, wl::via_cp_async>(tiles, 1, tiles);
}

TEST_F(Pipeline, PhasesCarryOverBetweenWorkItems) { expect_numbered<3>(14, 2, 7); }

TEST_F(Pipeline, OneStageAndNoTiles) {
  expect_numbered<1>(9, 1, 9);
  expect_numbered<3>(0, 0, 0);
}

/// Block b streams b tiles to a consumer that starts late, and so finds the ring full.
template <int Stages>
__global__ void read_to_the_end(const __grid_constant__ wl::source<line> in, int* right) {
  poisoned(wl::dynamic_shared<wl::pipeline<Stages, roles, line>>())
      .run(
          [&](auto& p) {
            for (unsigned i = 0; i < blockIdx.x; ++i) p.load(in, i * line::size);
          },
          [&](auto& c) {
            int number = 0;
            for (auto& stage : c.stages()) {
              if (number % 7 == 0) delay(20'000);
              const bool same = stage.tile()(c.team().thread_rank()) == number++;
              atomicAdd(right + blockIdx.x, same ? 1 : 1000);
            }
          });
}

template <int Stages>
void expect_every_end() {
  constexpr int streams = 3 * Stages;
  const auto in = numbered_lines(streams);
  const wl::buffer<int> right(streams);
  run(wl::config().grid(streams).shared<wl::pipeline<Stages, roles, line>>(),
      read_to_the_end<Stages>, wl::make_source<line>(in.data(), in.size()), right.data());
  std::vector<int> want(streams);
  for (int b = 0; b < streams; ++b) want[b] = 64 * b;
  EXPECT_EQ(right.to_host(), want) << Stages << " stages";
}

TEST_F(Pipeline, ADeepRingMayEndAtAnyStage) {
  expect_every_end<13>();
  expect_every_end<16>();
}

TEST_F(Pipeline, AConsumerMayLeaveEarly) { expect_numbered<3>(50, 1, 4); }

using wide = wl::roles<wl::producer<3>, wl::consumer<4, wl::teams<3>>>;

TEST_F(Pipeline, SeveralTeamsEachReadEveryStage) { expect_numbered<4, wide>(40, 2, 20, 384); }

TEST_F(Pipeline, SeveralTeamsEachReadEveryStageOnCpAsync) {
  expect_numbered<4, wide, wl::via_cp_async>(40, 2, 20, 384);
}

struct parcel {
  int number;
  int lanes[32];
};

/// The producer computes, and its last lane is late. The consumer keeps one stage behind it.
__global__ void compute_and_hold(int count, int* sums) {
  using ring = wl::pipeline<3, roles, parcel>;
  __shared__ ring shared;
  // The second run shows that the first leaves the ring fit for use.
  for (int pass = 0; pass < 2; ++pass) {
    poisoned(shared).run(
        [&](ring::producer& p) {
          for (int i = 0; i < count; ++i) {
            auto slot = p.acquire();
            const auto lane = static_cast<int>(p.team().thread_rank());
            if (lane == 31) delay(2000);
            if (lane == 31) slot->number = i;
            slot->lanes[lane] = lane + i;
          }
        },
        [&](ring::consumer& c) {
          c.drop(2);
          ring::stage previous = c.next();
          for (auto& stage : c.stages()) {
            jitter(stage->number);
            if (c.team().thread_rank() == 40) {
              for (const int v : previous->lanes) sums[stage->number] += v - (stage->number - 1);
            }
            previous = static_cast<ring::stage&&>(stage);
          }
        });
  }
}

TEST_F(Pipeline, AComputingProducersLateLaneIsAwaited) {
  const wl::buffer<int> sums(20);
  run(blocks(1, roles::threads), compute_and_hold, 20, sums.data());
  std::vector<int> want(20, 2 * 496);
  want[0] = want[1] = want[2] = 0;
  EXPECT_EQ(sums.to_host(), want);
}

template <class Tile>
__global__ void gather_rows(const float* table, const int* rows, int tiles, float* out) {
  poisoned(wl::dynamic_shared<wl::pipeline<2, roles, Tile>>())
      .run(
          [&](auto& p) {
            for (int t = 0; t < tiles; ++t) {
              p.acquire().gather([&](int r) {
                const int row = rows[(t * Tile::extent(0)) + r];
                return row < 0 ? nullptr : table + (row * Tile::extent(1));
              });
            }
          },
          [&](auto& c) {
            auto* to = reinterpret_cast<wl::vec<float>*>(out);
            for (auto& stage : c.stages()) {
              wl::for_each(c.team(), Tile::vectors, [&](int i) { to[i] = stage.tile().vector(i); });
              to += Tile::vectors;
            }
          });
}

template <class Tile>
void expect_gather() {
  constexpr size_t width = Tile::extent(1);
  const auto data = random_floats(20 * width, 1, 2);
  const auto rows = random_ints(7 * Tile::extent(0), -3, 19);
  std::vector<float> want(rows.size() * width);
  for (size_t i = 0; i < want.size(); ++i)
    want[i] = rows[i / width] < 0 ? 0 : data[(rows[i / width] * width) + (i % width)];
  const wl::buffer<float> table(data);
  const wl::buffer<int> device_rows(rows);
  const wl::buffer<float> out(want.size());
  run(wl::config().shared<wl::pipeline<2, roles, Tile>>(), gather_rows<Tile>, table.data(),
      device_rows.data(), 7, out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

TEST_F(Pipeline, GathersRowsAndZeroesMissingOnes) { expect_gather<wl::tile<float, 40, 96>>(); }

TEST_F(Pipeline, GathersShortAndSwizzledRowsOnCpAsync) {
  expect_gather<wl::tile<float, 5, 12>>();
  expect_gather<wl::swizzled_tile<float, 128, 8, 64>>();
}

/// Copies every tile of the sink from the source, through a ring of two stages.
template <class Tile>
__global__ void copy_array(const __grid_constant__ wl::source<Tile> in,
                           const __grid_constant__ wl::sink<Tile> out) {
  poisoned(wl::dynamic_shared<wl::pipeline<2, roles, Tile>>())
      .run(
          [&](auto& p) {
            for (auto at : wl::tiles_of_block(out)) p.load(in, at);
          },
          [&](auto& c) {
            for (auto at : wl::tiles_of_block(out)) {
              const auto stage = c.next();
              wl::store_async(c.team(), out, at, stage.tile());
              wl::wait_stores_read(c.team());
            }
          });
}

template <class Tile>
void copy(const wl::source<Tile>& in, const wl::sink<Tile>& out) {
  run(wl::config().shared<wl::pipeline<2, roles, Tile>>().fill_device(out.tiles()),
      copy_array<Tile>, in, out);
}

using sheet = wl::tile<unsigned, 32, 64>;

__global__ void fill_or_compare(unsigned* data, size_t count, bool compare, int* wrong) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    if (!compare) data[i] = mix(i);
    if (data[i] != mix(i)) atomicAdd(wrong, 1);
  });
}

TEST_F(Pipeline, TwoStagesCopy256MiBExactly) {
  const int64_t rows = light() ? 40 : 16384;
  const wl::buffer<unsigned> in(rows * 4096);
  const wl::buffer<unsigned> out(in.size());
  const wl::buffer<int> wrong(1);
  run(blocks(256, 256), fill_or_compare, in.data(), in.size(), false, wrong.data());
  copy(wl::make_source<sheet>(in.data(), rows, 4096, 4096),
       wl::make_sink<sheet>(out.data(), rows, 4096, 4096));
  run(blocks(256, 256), fill_or_compare, out.data(), out.size(), true, wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(Pipeline, AnEmptySourceStoresZerosAndAnEmptySinkNothing) {
  for (const auto& [rows, columns] : {std::pair{0, 64}, {5, 0}}) {
    const wl::buffer<unsigned> out(std::vector<unsigned>(size_t{100} * 72, 1));
    const auto in = wl::make_source<sheet>(nullptr, rows, columns, 64);
    EXPECT_EQ(in.tiles(), 0);
    copy(in, wl::make_sink<sheet>(out.data(), rows, columns, 64));
    EXPECT_EQ(out.to_host(), std::vector<unsigned>(out.size(), 1));
    copy(in, wl::make_sink<sheet>(out.data(), 100, 72, 72));
    EXPECT_EQ(out.to_host(), std::vector<unsigned>(out.size(), 0));
  }
}

TEST_F(Pipeline, RankOneReachesPast2To31) {
  using bytes = wl::tile<unsigned char, 16384>;
  constexpr int64_t count = (int64_t{1} << 31) + 20'001;
  size_t free = 0;
  size_t total = 0;
  wl::check(cudaMemGetInfo(&free, &total));
  if (light() || free < 3 * count) GTEST_SKIP() << "needs 6 GiB and no sanitizer";
  const wl::buffer<unsigned char> in(count);
  const wl::buffer<unsigned char> out(count);
  const auto end = random_bits<unsigned char>(40'000, 1);
  std::vector<unsigned char> got(end.size());
  wl::check(
      cudaMemcpy(in.data() + count - end.size(), end.data(), end.size(), cudaMemcpyHostToDevice));
  copy(wl::make_source<bytes>(in.data(), count), wl::make_sink<bytes>(out.data(), count));
  wl::check(
      cudaMemcpy(got.data(), out.data() + count - end.size(), end.size(), cudaMemcpyDeviceToHost));
  EXPECT_TRUE(same_elements(got, end));
}

/// Reads back through ordinary loads what it has just stored.
__global__ void store_then_read(const __grid_constant__ wl::sink<sheet> out,
                                const volatile unsigned* data, int rounds, int* wrong) {
  __shared__ sheet tile;
  const auto block = cg::this_thread_block();
  for (int round = 1; round <= rounds; ++round) {
    jitter(round);
    wl::for_each(block, sheet::size, [&](int i) { tile.data()[i] = round; });
    wl::store_async(block, out, {0, 0}, tile);
    wl::wait_stores(block);
    if (data[sheet::size - 1 - threadIdx.x] != static_cast<unsigned>(round)) atomicAdd(wrong, 1);
  }
}

TEST_F(Pipeline, TheFullWaitMakesAStoreVisible) {
  const wl::buffer<unsigned> out(sheet::size);
  const wl::buffer<int> wrong(1);
  run(blocks(1, 128), store_then_read, wl::make_sink<sheet>(out.data(), 32, 64, 64), out.data(),
      repetitions(2000), wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
