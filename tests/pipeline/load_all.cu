// A producer's whole loop as one call, against the schedule that it promises to follow.
#include "support/guarded.cuh"

namespace {

using LoadAll = gpu_test;

template <int Warps>
using roles = wl::roles<wl::producer<Warps>, wl::consumer<2>>;

/// Twice, so that the second call starts in the middle of the ring. The producer writes the array
/// before each. Out go the tiles with their zeros, one after another.
template <int Warps, class Source, class Tile = typename Source::tile_type>
__global__ void stream_twice(const __grid_constant__ Source in, int* data, int64_t count,
                             int* out) {
  poisoned(wl::dynamic_shared<wl::pipeline<3, roles<Warps>, Tile>>())
      .run(
          [&](auto& p) {
            for (auto at : wl::tiles_of_block(in)) {
              wl::for_each(p.team(), Tile::size, [&](int i) {
                const int64_t own = (at[0] * (Tile::size / Tile::extent(0))) + i;
                if (own < count) data[own] = static_cast<int>(mix(own));
              });
            }
            p.team().sync();
            p.load_all(in);
            p.load_all(in, wl::cache_hint::evict_first());
          },
          [&](auto& c) {
            for (int pass = 0; pass < 2; ++pass) {
              for (auto at : wl::tiles_of_block(in)) {
                const auto stage = c.next();
                jitter(at[0]);
                int* const to =
                    out + (((pass * in.tiles()) + (at[0] / Tile::extent(0))) * Tile::size);
                wl::for_each(c.team(), Tile::size, [&](int i) { to[i] = stage.tile().data()[i]; });
              }
            }
            if (c.more()) __trap();
          });
}

template <int Warps, class Tile, class... Options>
void expect_streamed(int offset) {
  constexpr int width = Tile::size / Tile::extent(0);
  for (const int length : std::array{0, 1, Tile::extent(0), (20 * Tile::extent(0)) - 1,
                                     24 * Tile::extent(0), (31 * Tile::extent(0)) + 1}) {
    for (const dim3 grid : {dim3(1), dim3(2, 2), dim3(40)}) {
      const guarded<int> data(length * width, offset);
      wl::shape<Tile::rank> shape{{length}, {}};
      if constexpr (Tile::rank == 2) shape = wl::shape<2>::packed({length, width});
      const auto in = wl::make_source<Tile, Options...>(data.data(), shape);
      std::vector<int> want(2 * in.tiles() * Tile::size);
      for (int i = 0; i < length * width; ++i)
        want[i] = want[(want.size() / 2) + i] = static_cast<int>(mix(i));
      const guarded<int> out(want.size(), 0);
      run(wl::config().grid(grid).shared<wl::pipeline<3, roles<Warps>, Tile>>(),
          stream_twice<Warps, wl::source<Tile, Options...>>, in, data.data(), length * width,
          out.data());
      ASSERT_TRUE(same_elements(out.to_host(), want)) << length << " by " << grid.x * grid.y;
    }
  }
}

TEST_F(LoadAll, GivesTheTilesOfTheBlockInOrder) {
  expect_streamed<1, wl::tile<int, 512>>(0);
  expect_streamed<3, wl::tile<int, 20>>(0);
  expect_streamed<1, wl::tile<int, 4, 8>>(0);
}

TEST_F(LoadAll, AtAnyAlignmentAndOnCpAsync) {
  expect_streamed<1, wl::tile<int, 128>, wl::any_alignment>(0);
  expect_streamed<1, wl::tile<int, 128>, wl::any_alignment>(3);
  expect_streamed<2, wl::tile<int, 300>, wl::via_cp_async>(0);
}

}  // namespace
