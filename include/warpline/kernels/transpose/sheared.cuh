// Transposes a matrix of any alignment, and still moves aligned vectors on both sides.
//
// Two blocks that each write a part of one 32-byte sector are slow. So the border between two tiles
// moves up, in each column, to where that column's row of the output crosses into a new sector:
//
//     . . . x . .      One tile, with sectors of 4 elements and an output pitch of 4n + 1.
//     . . x x . .
//     . x x x . x      A block loads all the rows that its tile touches, as the aligned vectors
//     x x x x x x      that cover them.
//     x x x . x x
//     x x . . x x
//     x . . . x .
#pragma once

#include <numeric>

#include <warpline/kernels/transpose/problem.cuh>

WARPLINE_BEGIN
namespace kernels::transpose {
namespace detail {

/// The tile for an element's size. It has 16 KiB.
template <class T>
struct sheared_tile {
  static constexpr int width = wl::vec<T>::size;
  static constexpr int sector = 32 / sizeof(T);
  static constexpr int rows = sizeof(T) == 1 ? 128 : (sizeof(T) == 8 ? 32 : 64);
  static constexpr int columns = sizeof(T) <= 2 ? 128 : 64;
  static constexpr int held_rows = sector + rows;
  static constexpr int row_vectors = (columns / width) + 1;

  /// The vector at which a held row starts. The gaps spread a column's vectors over the banks.
  __host__ __device__ static constexpr unsigned start_of(unsigned row) {
    return (row * row_vectors) + (row / width);
  }
};

/// Blocks that run together go down the input, so that they write long pieces of the output's rows.
/// After this many tiles they move right, while L2 still has the sectors that neighbours share.
inline constexpr unsigned band = 256;

/// The input's pitch is at least a vector. The grid has `down` times `across` tiles. No border
/// moves up by more than `shear` rows.
template <class T>
__global__ void __launch_bounds__(threads, 4)
    sheared_kernel(problem<T> p, unsigned down, unsigned across, int shear) {
  using tile = sheared_tile<T>;
  constexpr int width = tile::width;
  __shared__ uint4 held[tile::start_of(tile::held_rows)];
  T* const elements = reinterpret_cast<T*>(held);

  const unsigned band_top = blockIdx.x / band / across * band;
  const unsigned in_band = blockIdx.x - (band_top * across);
  const unsigned band_height = (::min)(down - band_top, band);
  const int64_t top = (int64_t{band_top + (in_band % band_height)} * tile::rows) - tile::sector;
  const int64_t left = int64_t{in_band / band_height} * tile::columns;
  // The held rows from `first` up to `end` exist and are needed.
  const int first = tile::sector - (top < 0 ? 0 : shear);
  const auto end = static_cast<int>((::min)(p.rows - top, int64_t{tile::held_rows}));
  const auto columns = static_cast<int>((::min)(p.columns - left, int64_t{tile::columns}));
  const int64_t corner = (top * p.in_pitch) + left;
  const T* const in = p.in + corner;
  T* const out = p.out + (left * p.out_pitch) + top;

  // A row keeps its offset from a 16-byte boundary in shared memory.
  const auto skew_of = [&](unsigned row) {
    return (wl::row_skew(in) + (row * static_cast<unsigned>(p.in_pitch))) % width;
  };
  const auto element = [&](unsigned row, int column) -> T& {
    return elements[(tile::start_of(row) * width) + skew_of(row) + column];
  };

  // A vector may reach outside the array only at the start of its first row or the end of its last.
  // Such a row is loaded by single elements.
  const bool starts_array = corner + (first * p.in_pitch) < width;
  const bool ends_array = top + end == p.rows && left + columns + width > p.columns;
  // In all steps but the last, a thread's rows lie whole vectors apart and so have the same skew.
  // The last step takes the one vector more that a skewed row needs.
  constexpr int whole_vectors = tile::row_vectors - 1;
  constexpr int row_step = threads / whole_vectors;
  constexpr int steps = wl::ceil_div(tile::held_rows, row_step) + 1;
  static_assert(row_step % width == 0 && tile::held_rows <= threads);
  const auto each_vector = [&](auto visit) {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const bool last = step == steps - 1;
      const unsigned base = last ? threadIdx.x : threadIdx.x / whole_vectors;
      const unsigned vector = last ? whole_vectors : threadIdx.x % whole_vectors;
      const int further = last ? 0 : step * row_step;
      const int row = static_cast<int>(base) + further;
      const auto column = static_cast<int>((vector * width) - skew_of(base));
      if (row >= first + starts_array && row < end - ends_array && column < columns) {
        visit(step, held[tile::start_of(base) + tile::start_of(further) + vector],
              in + (base * p.in_pitch) + column + (further * p.in_pitch));
      }
    }
  };
  uint4 loaded[steps];  // Every load is in flight before the first is used.
  each_vector([&](int step, uint4&, const T* from) {
    loaded[step] = *reinterpret_cast<const uint4*>(from);
  });
  if (const int column = static_cast<int>(threadIdx.x); column < columns) {
    if (starts_array) element(first, column) = in[(first * p.in_pitch) + column];
    if (ends_array) element(end - 1, column) = in[((end - 1) * p.in_pitch) + column];
  }
  each_vector([&](int step, uint4& to, const T*) { to = loaded[step]; });
  __syncthreads();  // Each thread reads what others wrote.

  // The first held row of a column that this tile writes.
  const auto border_of = [&](int column) {
    const auto address = reinterpret_cast<uintptr_t>(out + (column * p.out_pitch));
    return tile::sector - static_cast<int>(address / sizeof(T) % tile::sector);
  };
  // A thread's columns lie whole sectors apart, so they have the same border.
  constexpr int lanes = tile::rows / width;
  constexpr int column_step = threads / lanes;
  static_assert(column_step % tile::sector == 0);
  const int own_column = static_cast<int>(threadIdx.x / lanes);
  const int own_row = border_of(own_column) + static_cast<int>(threadIdx.x % lanes * width);
  if (own_row >= first && own_row + width <= end) {
#pragma unroll
    for (int step = 0; step < tile::columns / column_step; ++step) {
      const int column = own_column + (step * column_step);
      wl::vec<T> turned;
#pragma unroll
      for (int i = 0; i < width; ++i)
        turned[i] = (&element(own_row + i, own_column))[step * column_step];
      if (column < columns)
        *reinterpret_cast<wl::vec<T>*>(out + (column * p.out_pitch) + own_row) = turned;
    }
  }

  // Writes the vector of each column that the matrix's top or bottom edge cuts, a lane to an
  // element.
  const auto write_cut = [&](int edge) {
    wl::for_each(cg::this_thread_block(), columns * width, [&](int at) {
      const int column = at / width;
      const int border = border_of(column);
      const int before_edge = (edge - border) & (width - 1);
      const int row = edge - before_edge + (at % width);
      if (before_edge != 0 && row >= (::max)(first, border) &&
          row < (::min)(end, border + tile::rows))
        out[(column * p.out_pitch) + row] = element(row, column);
    });
  };
  if (top < 0 && shear % width != 0) write_cut(first);
  if (end < tile::held_rows) write_cut(end);
}

/// How far past the start of a sector a row of the output can start, in elements.
template <class T>
int shear_of(const problem<T>& p) {
  constexpr int sector = sheared_tile<T>::sector;
  const auto step = static_cast<int>(::std::gcd(p.out_pitch, int64_t{sector}));
  return sector - step + static_cast<int>(reinterpret_cast<uintptr_t>(p.out) / sizeof(T) % step);
}

template <class T>
void transpose_sheared(const problem<T>& p, cudaStream_t stream) {
  const int shear = detail::shear_of(p);
  const int64_t down = wl::ceil_div(p.rows + shear, sheared_tile<T>::rows);
  const int64_t across = wl::ceil_div(p.columns, sheared_tile<T>::columns);
  wl::launch(wl::config(stream).grid(down * across).block(threads), sheared_kernel<T>, p,
             static_cast<unsigned>(down), static_cast<unsigned>(across), shear);
}

}  // namespace detail
}  // namespace kernels::transpose
WARPLINE_END
