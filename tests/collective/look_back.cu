// The look-back, with tiles of one warp so that thousands are unfinished at once.
#include "support/guarded.cuh"

namespace {

using LookBack = gpu_test;

/// The function x -> scale * x + shift. Chaining them is associative, and not commutative.
struct affine {
  unsigned scale;
  unsigned shift;
};

struct then {
  __host__ __device__ affine operator()(affine f, affine g) const {
    return {g.scale * f.scale, (g.scale * f.shift) + g.shift};
  }
};

template <class T, class Op>
__global__ void scan_tiles(const T* totals, T* before, T init, unsigned round,
                           wl::look_back<T> chain) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const unsigned tile = chain.next_tile(warp);
  if (mix(tile + (round << 20)) % 64 == 0) delay(5000);
  const T found = chain.exclusive(warp, tile, totals[tile], init, Op{});
  if (warp.thread_rank() == tile % 32) before[tile] = found;
}

template <class Op, class T>
std::vector<T> scanned_by_tiles(const std::vector<T>& totals, T init, unsigned round) {
  const auto tiles = static_cast<int>(totals.size());
  const wl::buffer<T> in(totals);
  const guarded<T> out(tiles, 0);
  const guarded<uint64_t> memory(std::vector<uint64_t>(wl::look_back<T>::bytes(tiles) / 8), 1);
  run(blocks(tiles, 32), scan_tiles<T, Op>, in.data(), out.data(), init, round,
      wl::look_back<T>(memory.data()));
  memory.to_host();
  return out.to_host();
}

TEST_F(LookBack, CombinesTheTilesInOrder) {
  for (const int tiles : {1, 2, 31, 32, 33, 64, 65, 1057, repetitions(40'000)}) {
    auto totals = random_bits<affine>(tiles, 1);
    for (affine& f : totals) f.scale |= 1;  // Even factors would soon multiply to 0.
    constexpr affine init{3, 5};
    std::vector<affine> want(tiles);
    std::exclusive_scan(totals.begin(), totals.end(), want.begin(), init, then{});
    EXPECT_TRUE(same_elements(scanned_by_tiles<then>(totals, init, 0), want)) << tiles;
  }
}

TEST_F(LookBack, FloatsGetTheSameBitsWhicheverTilesAreLate) {
  const auto totals = random_floats(repetitions(40'000), 0, 1);
  const auto first = scanned_by_tiles<wl::plus>(totals, 0.1F, 0);
  const double sum = std::accumulate(totals.begin(), totals.end() - 1, 0.1);
  EXPECT_NEAR(first.back(), sum, 1e-5 * sum);
  for (unsigned round = 1; round < 8; ++round)
    EXPECT_TRUE(same_elements(scanned_by_tiles<wl::plus>(totals, 0.1F, round), first));
}

}  // namespace
