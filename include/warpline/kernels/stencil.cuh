// One step of a five-point stencil. A halo tile brings each block its neighbours' edges, and zeros
// from beyond the grid, so the arithmetic has no special cases.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::stencil {

/// What a point, the `centre`, and its neighbours are multiplied by. `north` is in the row before,
/// `south` in the row after, `west` in the column before and `east` in the column after.
struct weights {
  float centre, north, south, west, east;
};

namespace detail {

inline constexpr int warps = 8;
inline constexpr int tile_rows = 32;
inline constexpr int tile_columns = 128;
using tile = wl::halo_tile<float, 1, tile_rows, tile_columns>;
using source = wl::source<tile, wl::any_alignment>;

static __global__ void __launch_bounds__(32 * warps)
    kernel(const __grid_constant__ source in, float* out, int64_t out_pitch, weights w) {
  using vector = wl::vec<float>;
  constexpr int across = tile_columns / vector::size;
  constexpr int run = tile_rows * across / (32 * warps);  // Rows that a thread walks down.
  // One stage is enough: the other blocks of the SM load while this one computes.
  __shared__ wl::multistage<1, tile> stage;
  const auto at = wl::tile_at(in, blockIdx.x);
  const int top = static_cast<int>(threadIdx.x) / across * run;
  const int x = static_cast<int>(threadIdx.x) % across * vector::size;

  const auto load = [&](auto& slot, int) { slot.load(in, at); };
  const auto compute = [&](const tile& t, int) {
    vector north = t.vector_at(top - 1, x);
    vector centre = t.vector_at(top, x);
#pragma unroll
    for (int y = top; y < top + run; ++y) {
      const vector south = t.vector_at(y + 1, x);
      wl::row_part<float, 1> result{};
      result.share = {at[1] + x, 0, static_cast<int>(in.extent(1))};
      result.assign([&](int i) {
        const float west = i == 0 ? t(y, x - 1) : centre[i - 1];
        const float east = i == vector::size - 1 ? t(y, x + vector::size) : centre[i + 1];
        return (w.centre * centre[i]) + (w.north * north[i]) + (w.south * south[i]) +
               (w.west * west) + (w.east * east);
      });
      if (at[0] + y < in.extent(0)) wl::store_row(out + ((at[0] + y) * out_pitch), result);
      north = centre;
      centre = south;
    }
  };
  stage.run(wl::block_team<warps>(), 1, load, compute);
}

}  // namespace detail

/// Sets each point of `out` to the weighted sum of that point of `in` and its four neighbours,
/// which are zero outside the grid. A pitch counts the elements from one row to the next.
inline void step(const float* in, int64_t in_pitch, float* out, int64_t out_pitch, int64_t rows,
                 int64_t columns, weights w, cudaStream_t stream) {
  const wl::named_range range("warpline::stencil::step");
  const auto input = wl::require_matrix("in", in, rows, columns, in_pitch);
  wl::require_apart(input, wl::require_matrix("out", out, rows, columns, out_pitch));
  if (rows == 0 || columns == 0) return;
  const auto tiles = wl::make_source<detail::tile, wl::any_alignment>(in, rows, columns, in_pitch);
  wl::launch(wl::config(stream).grid(tiles.tiles()).block(32 * detail::warps), detail::kernel,
             tiles, out, out_pitch, w);
}

}  // namespace kernels::stencil
WARPLINE_END
