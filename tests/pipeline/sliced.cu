// Sources whose sharing is chosen at run time, and prefetches of tiles.
#include "support/guarded.cuh"

namespace {

using Sliced = gpu_test;
using tile = wl::swizzled_tile<int, 64, 1, 64, 32>;  // Two panels.
struct stage {
  tile x, y;
};
using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;
using ring = wl::pipeline<3, roles, stage, wl::sliced>;
using source = wl::source<tile, wl::sliced>;
constexpr int steps = 11;
constexpr int rows = 150;
constexpr int columns = (32 * steps) - 4;

/// Block (x, y, z) reads `used` rows of matrix z from row 40 x, and 64 from row 30 y.
__global__ void sums_shared_tiles(const __grid_constant__ source by_x,
                                  const __grid_constant__ source by_y, int sharers, int used,
                                  unsigned* out) {
  wl::dynamic_shared<ring>().run(
      sharers,
      [&](auto& producer) {
        wl::cursor next(by_x, {blockIdx.z, 40 * blockIdx.x, 0});
        for (int step = 0; step < steps; ++step) {
          wl::prefetch(producer.team(), by_y, {blockIdx.z, 30 * blockIdx.y, 32 * (step + 1)});
          jitter(step + (7 * blockIdx.y));
          auto slot = producer.acquire();
          slot.load(&stage::x, next);
          slot.load(&stage::y, by_y, {blockIdx.z, 30 * blockIdx.y, 32 * step},
                    wl::cache_hint::evict_first());
        }
      },
      [&](auto& consumer) {
        unsigned sum = 0;
        unsigned step = 0;
        for (auto& s : consumer.stages()) {
          jitter(++step + (5 * blockIdx.y));
          wl::for_each(consumer.team(), 64 * 32, [&](int i) {
            if (i / 32 < used) sum += mix(s->x(0, i / 32, i % 32) + i + step);
            sum += mix(s->y(0, i / 32, i % 32) - i - step);
          });
        }
        atomicAdd(&out[blockIdx.x + (4 * (blockIdx.y + (4 * blockIdx.z)))], sum);
      });
}

TEST_F(Sliced, BlocksShareTilesAlongBothSidesOfACluster) {
  const std::vector<int> values = random_bits<int>(size_t{2} * rows * columns, 1);
  const guarded<int> in(values, 0);
  const auto shape = wl::shape<3>::packed({2, rows, columns});
  const auto at = [&](int matrix, int row, int column) -> unsigned {
    return row < rows && column < columns ? values[(((matrix * rows) + row) * columns) + column]
                                          : 0;
  };
  for (const auto& [x, y, z, used] : {std::array{1, 1, 1, 64},
                                      {1, 1, 1, 9},
                                      {2, 1, 1, 40},
                                      {1, 4, 2, 33},
                                      {2, 4, 1, 8},
                                      {4, 2, 1, 57},
                                      {2, 2, 2, 20},
                                      {1, 1, 2, 1}}) {
    if (x * y * z > 1 && compiled_arch() < 90) continue;
    const wl::buffer<unsigned> out(32);
    run(wl::config().shared<ring>().grid(dim3(4, 4, 2)).cluster(dim3(x, y, z)), sums_shared_tiles,
        wl::make_source<tile, wl::sliced>(in.data(), shape, {y, x, used}),
        wl::make_source<tile, wl::sliced>(in.data(), shape, {x, 1}), x * y, used, out.data());
    std::vector<unsigned> want(32);
    for (int block = 0; block < 32; ++block) {
      for (int step = 1; step <= steps; ++step) {
        for (int i = 0; i < 64 * 32; ++i) {
          const int column = (32 * (step - 1)) + (i % 32);
          if (i / 32 < used)
            want[block] += 2 * mix(at(block / 16, (block % 4 * 40) + (i / 32), column) + i + step);
          want[block] +=
              2 * mix(at(block / 16, (block / 4 % 4 * 30) + (i / 32), column) - i - step);
        }
      }
    }
    EXPECT_TRUE(same_elements(out.to_host(), want)) << x << " x " << y << " x " << z;
  }
}

__global__ void stores_first_rows(const __grid_constant__ wl::sink<tile, wl::sliced> out) {
  __shared__ wl::store_ring<1, tile> memory;
  const auto block = cg::this_thread_block();
  auto writer = memory.open(block);
  for (int column = 0; column < 64; column += 32) {
    tile& own = writer.acquire();
    wl::for_each(block, 64 * 32,
                 [&](int i) { own(0, i / 32, i % 32) = (i / 32 * 100) + column + (i % 32); });
    writer.store(out, {0, 5, column});
  }
  writer.close();
}

TEST_F(Sliced, ASinkStoresOnlyTheFirstRows) {
  // 62 columns end within a vector, which TMA cannot store.
  for (const auto& [kept, height, width] : {std::array{8, 80, 64}, {40, 80, 62}, {64, 30, 60}}) {
    const guarded<int> out(size_t{80} * 64, 0);
    run(blocks(1, 96), stores_first_rows,
        wl::make_sink<tile, wl::sliced>(out.data(), {{1, height, width}, {0, 64}}, kept));
    std::vector<int> want(size_t{80} * 64, guarded<int>::pattern());
    for (int i = 0; i < std::min(kept, height - 5) * width; ++i)
      want[((5 + (i / width)) * 64) + (i % width)] = (i / width * 100) + (i % width);
    EXPECT_TRUE(same_elements(out.to_host(), want)) << kept;
  }
  EXPECT_TRUE(
      refuses([] { wl::make_sink<tile, wl::sliced>(nullptr, wl::shape<3>{}, 12); }, {"12 rows"}));
}

TEST_F(Sliced, RefusesASlicingThatTheTileCannotHold) {
  const wl::buffer<int> in(64);
  const auto with = [&](wl::slicing cut) {
    return [&, cut] {
      wl::make_source<tile, wl::sliced>(in.data(), wl::shape<3>::packed({1, 2, 32}), cut);
    };
  };
  EXPECT_TRUE(refuses(with({3}), {"blocks is 3"}));
  EXPECT_TRUE(refuses(with({2, 0}), {"apart is 0"}));
  EXPECT_TRUE(refuses(with({16}), {"64 rows cannot hold 64 in 16"}));
  EXPECT_TRUE(refuses(with({1, 1, 65}), {"cannot hold 65"}));
  EXPECT_TRUE(refuses(with({1, 1, -8}), {"cannot hold -8"}));
}

template <class Source>
__global__ void prefetches_around(const __grid_constant__ Source in, int* data) {
  for (const int offset : {-(1 << 30), -24, 0, 8, 1 << 30}) {
    wl::coord<Source::rank> at;
    for (int d = 0; d < Source::rank; ++d) at[d] = offset;
    wl::prefetch(cg::this_thread_block(), in, at);
  }
  data[threadIdx.x] += 1;
}

// A prefetch has no result of its own, but one outside its array must not end the kernel.
TEST_F(Sliced, PrefetchesOfTilesMayLieAnywhereAndChangeNothing) {
  const guarded<int> data(std::vector(100, 5), 0);
  const auto prefetch = [&](auto in) {
    run(blocks(1, 100), prefetches_around<decltype(in)>, in, data.data());
  };
  prefetch(wl::make_source<wl::tile<int, 64>>(data.data(), 100));
  prefetch(wl::make_source<wl::halo_tile<int, 1, 8, 16>>(data.data(), 5, 18, 20));
  prefetch(wl::make_source<wl::tile<int, 8, 16>, wl::any_alignment>(data.data() + 1, 9, 11, 11));
  prefetch(wl::make_source<tile, wl::via_cp_async>(data.data(), wl::shape<3>::packed({2, 4, 12})));
  prefetch(wl::make_source<tile>(nullptr, wl::shape<3>::packed({0, 4, 12})));
  EXPECT_EQ(data.to_host(), std::vector(100, 10));
}

}  // namespace
