// A 2D convolution with zero padding, written from the manual. A producer loads tiles with their
// halos into a ring, and the consumer passes its results to a store ring.
#include <warpline/host/tracer.cuh>

#include "support/guarded.cuh"

namespace {

using NewcomerConvolution = gpu_test;

constexpr int tile_rows = 16;
constexpr int tile_columns = 64;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using result = wl::tile<float, tile_rows, tile_columns>;
using sink = wl::sink<result, wl::any_alignment>;

template <int Radius>
struct filter {
  static constexpr int side = (2 * Radius) + 1;
  using window = wl::halo_tile<float, Radius, tile_rows, tile_columns>;
  using source = wl::source<window, wl::any_alignment>;
  struct storage {
    wl::pipeline<3, roles, window> in;
    wl::store_ring<2, result> out;
  };
  float weights[side * side];
};

template <int Radius>
__global__ void __launch_bounds__(roles::threads, 1)
    convolve(const __grid_constant__ typename filter<Radius>::source in,
             const __grid_constant__ sink out, const __grid_constant__ filter<Radius> f) {
  constexpr int side = filter<Radius>::side;
  auto& shared = wl::dynamic_shared<typename filter<Radius>::storage>();
  shared.in.run(
      [&](auto& producer) {
        for (const auto at : wl::tiles_of_block(in)) producer.load(in, at);
      },
      [&](auto& consumer) {
        auto writer = shared.out.open(consumer.team());
        for (const auto at : wl::tiles_of_block(in)) {
          const auto stage = consumer.next();
          const auto& x = stage.tile();
          result& y = writer.acquire();
          wl::traced("taps", [&] {
            wl::for_each(consumer.team(), result::size, [&](int i) {
              const int row = i / tile_columns;
              const int column = i % tile_columns;
              float sum = 0;
              for (int t = 0; t < side * side; ++t)
                sum += f.weights[t] * x(row + Radius - (t / side), column + Radius - (t % side));
              y(row, column) = sum;
            });
          });
          writer.store(out, at);
        }
      });
}

struct image {
  int rows;
  int columns;
  int pitch;
  int offset = 0;
};

/// Whole numbers sum exactly. The padding of each row is NaN, and must be neither read nor written.
template <int Radius>
void check(const image& m, int grid) {
  SCOPED_TRACE(testing::Message() << m.rows << " x " << m.columns << ", pitch " << m.pitch
                                  << ", offset " << m.offset << ", radius " << Radius);
  using F = filter<Radius>;
  F f{};
  const auto weights = random_ints(F::side * F::side, -9, 9, Radius);
  std::copy(weights.begin(), weights.end(), f.weights);
  const auto pixels = random_ints(m.rows * m.columns, -99, 99, m.columns);
  std::vector<float> padded(m.rows * m.pitch, guarded<float>::pattern());
  auto want = padded;
  for (int row = 0; row < m.rows; ++row) {
    for (int column = 0; column < m.columns; ++column) {
      int sum = 0;
      for (int r = std::max(0, row - Radius); r <= std::min(m.rows - 1, row + Radius); ++r) {
        const int last = std::min(m.columns - 1, column + Radius);
        for (int c = std::max(0, column - Radius); c <= last; ++c) {
          const int tap = ((row - r + Radius) * F::side) + column - c + Radius;
          sum += weights[tap] * pixels[(r * m.columns) + c];
        }
      }
      padded[(row * m.pitch) + column] = pixels[(row * m.columns) + column];
      want[(row * m.pitch) + column] = sum;
    }
  }

  const guarded<float> in(padded, m.offset);
  const guarded<float> out(padded.size(), m.offset);
  run(wl::config().grid(grid).roles<roles>().shared<typename F::storage>(), convolve<Radius>,
      wl::make_source<typename F::window, wl::any_alignment>(in.data(), m.rows, m.columns, m.pitch),
      wl::make_sink<result, wl::any_alignment>(out.data(), m.rows, m.columns, m.pitch), f);
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

/// Three blocks go round their rings several times. A radius of 5 needs two vectors of halo.
void check_both(const image& m) {
  check<1>(m, 3);
  check<5>(m, 3);
}

TEST_F(NewcomerConvolution, WholeTiles) { check_both({128, 256, 256}); }

TEST_F(NewcomerConvolution, RaggedEdges) {
  for (const image& m : {image{97, 196, 196}, {65, 129, 132}, {47, 191, 200}}) check_both(m);
}

TEST_F(NewcomerConvolution, UnalignedRows) {
  for (const image& m : {image{83, 197, 197}, {50, 128, 128, 1}, {33, 65, 70, 2}}) check_both(m);
}

TEST_F(NewcomerConvolution, SmallerThanTheFilter) {
  for (const image& m : {image{1, 1, 1}, {1, 1, 4}, {2, 3, 4}, {1, 700, 700}, {300, 1, 1}})
    check_both(m);
}

TEST_F(NewcomerConvolution, TraceCountsEveryTile) {
  constexpr int tiles = 10 * 4;
  wl::tracer tracer;  // Its two recording blocks are the whole grid.
  check<1>({150, 200, 200}, 2);
  tracer.clear();
  check<1>({150, 200, 200}, 2);
  const wl::trace trace = tracer.read();
  SCOPED_TRACE(trace.table() + trace.verdict());
  EXPECT_EQ(trace.dropped(), 0);
#ifdef WARPLINE_TRACED
  EXPECT_NE(trace.limit(), wl::bottleneck::unknown);
  const auto& times = trace.roles();
  ASSERT_EQ(times.size(), 2);
  for (const wl::role_times& role : times) {
    const bool produces = &role == &times.front();
    EXPECT_EQ(role.name, produces ? "producer" : "consumer");
    double shares = role.working;
    int64_t loads = 0;
    int64_t free_stages = 0;
    for (const wl::wait_times& wait : role.waits) {
      shares += wait.share;
      if (wait.what == wl::waiting_for::loads) loads += wait.count;
      if (wait.what == wl::waiting_for::free_stage) free_stages += wait.count;
    }
    EXPECT_NEAR(shares, 1, 1e-3) << role.name;
    EXPECT_EQ(loads, produces ? 0 : tiles) << role.name;
    EXPECT_EQ(free_stages, produces ? tiles : 0) << role.name;
    ASSERT_EQ(role.spans.size(), produces ? 0 : 1) << role.name;
    for (const wl::span_times& span : role.spans) {
      EXPECT_EQ(span.name, "taps");
      EXPECT_EQ(span.count, tiles);
      EXPECT_GT(span.share, 0);
      EXPECT_LE(span.share, role.working + 1e-3);
    }
  }
#else
  EXPECT_EQ(trace.events(), 0) << "for " << tiles << " tiles";
  EXPECT_EQ(trace.limit(), wl::bottleneck::unknown);
#endif
}

}  // namespace
