// Transposes a matrix in square tiles, by vectors if its rows are made of whole ones.
#pragma once

#include <warpline/kernels/transpose/problem.cuh>

WARPLINE_BEGIN
namespace kernels::transpose {
namespace detail {

inline constexpr int tile_rows = 64;
inline constexpr int tile_columns = 64;

/// Moves `Width` elements at a time. Extents, pitches and addresses are multiples of that.
template <class T, int Width>
__global__ void __launch_bounds__(threads, 4)
    kernel(const T* in, int64_t in_pitch, T* out, int64_t out_pitch, int64_t rows,
           int64_t columns) {
  using element = bits_of<T>;
  using vector = wl::vec<element, Width>;
  constexpr int steps = tile_rows * tile_columns / Width / threads;
  // The padding spreads a column over the banks.
  __shared__ element tile[tile_rows][tile_columns + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];

  // Blocks that run together go down the input, so that they write whole rows of the output.
  const auto down = static_cast<unsigned>(wl::ceil_div(rows, tile_rows));
  const int64_t top = int64_t{blockIdx.x % down} * tile_rows;
  const int64_t left = int64_t{blockIdx.x / down} * tile_columns;
  const auto height = static_cast<unsigned>((::min)(rows - top, int64_t{tile_rows}));
  const auto width = static_cast<unsigned>((::min)(columns - left, int64_t{tile_columns}));
  in += (top * in_pitch) + left;
  out += (left * out_pitch) + top;

  vector loaded[steps] = {};  // Every load is in flight before the first is used.
  for (int step = 0; step < steps; ++step) {
    const unsigned at = ((step * threads) + threadIdx.x) * Width;
    const unsigned row = at / tile_columns;
    const unsigned column = at % tile_columns;
    if (row < height && column < width)
      loaded[step] = *reinterpret_cast<const vector*>(in + (row * in_pitch) + column);
  }
  for (int step = 0; step < steps; ++step) {
    const unsigned at = ((step * threads) + threadIdx.x) * Width;
    for (int i = 0; i < Width; ++i)
      tile[at / tile_columns][(at % tile_columns) + i] = loaded[step][i];
  }
  __syncthreads();  // Each thread reads what others wrote.
  for (int step = 0; step < steps; ++step) {
    const unsigned at = ((step * threads) + threadIdx.x) * Width;
    const unsigned column = at / tile_rows;
    const unsigned row = at % tile_rows;
    vector turned;
    for (int i = 0; i < Width; ++i) turned[i] = tile[row + i][column];
    if (row < height && column < width)
      reinterpret_cast<vector*>(out + (column * out_pitch))[row / Width] = turned;
  }
}

template <int Width, class T>
void transpose_square(const problem<T>& p, cudaStream_t stream) {
  const int64_t tiles = wl::ceil_div(p.rows, tile_rows) * wl::ceil_div(p.columns, tile_columns);
  wl::launch(wl::config(stream).grid(tiles).block(threads), kernel<T, Width>, p.in, p.in_pitch,
             p.out, p.out_pitch, p.rows, p.columns);
}

}  // namespace detail
}  // namespace kernels::transpose
WARPLINE_END
