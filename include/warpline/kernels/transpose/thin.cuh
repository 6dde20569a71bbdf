// Transposes a matrix with few rows or few columns. A tile spans the whole of the short extent, so
// that no thread is idle. Call a position along the long extent a place, and one along the short
// extent a line. In the tall matrix a place's elements are neighbours, and in the wide one a
// line's.
#pragma once

#include <algorithm>

#include <warpline/kernels/transpose/problem.cuh>

WARPLINE_BEGIN
namespace kernels::transpose {
namespace detail {

inline constexpr int most_thin_threads = 1024;

/// The most lines of a tall and of a wide input. The fewer threads each line gets, the shorter the
/// pieces in which it moves, which slows stores more than loads.
inline constexpr int most_columns = 32;
inline constexpr int most_rows = 64;

/// The elements that a thread moves.
template <class T>
inline constexpr int thin_steps = 32 / sizeof(T);

/// A block is `lines` times `step` threads, and covers `step` places at a time. `Tall` says which
/// of the two the input is.
template <class T, bool Tall>
__global__ void __launch_bounds__(most_thin_threads)
    thin_kernel(problem<T> p, unsigned lines, unsigned step) {
  constexpr int steps = thin_steps<T>;
  T* const tile = &wl::dynamic_shared<T>();
  const unsigned stride = lines | 1;  // An odd number avoids bank conflicts.
  const int64_t first = int64_t{blockIdx.x} * step * steps;
  const auto places =
      static_cast<int>((::min)((Tall ? p.rows : p.columns) - first, int64_t{step} * steps));

  // Calls `visit(i, element in the matrix, element in the tile)` for each of the thread's elements.
  const auto each = [&](auto* matrix, int64_t pitch, bool tall, auto visit) {
    const unsigned line = tall ? threadIdx.x % lines : threadIdx.x / step;
    const unsigned place = tall ? threadIdx.x / lines : threadIdx.x % step;
    matrix += tall ? ((first + place) * pitch) + line : (line * pitch) + first + place;
    T* cell = tile + (place * stride) + line;
    const int left = places - static_cast<int>(place);
#pragma unroll
    for (int i = 0; i < steps; ++i) {
      if (i * static_cast<int>(step) < left) visit(i, *matrix, *cell);
      matrix += tall ? step * pitch : step;
      cell += step * stride;
    }
  };
  T loaded[steps] = {};  // Every load is in flight before the first is used.
  each(p.in, p.in_pitch, Tall, [&](int i, const T& from, T&) { loaded[i] = from; });
  each(p.in, p.in_pitch, Tall, [&](int i, const T&, T& cell) { cell = loaded[i]; });
  __syncthreads();  // Each thread reads what others wrote.
  each(p.out, p.out_pitch, !Tall, [](int, T& to, const T& cell) { to = cell; });
}

/// The input has at most `most_columns` or at most `most_rows`.
template <class T>
void transpose_thin(const problem<T>& p, cudaStream_t stream) {
  const bool tall = p.columns <= (::std::min<int64_t>)(p.rows, most_columns);
  const auto lines = static_cast<unsigned>(tall ? p.columns : p.rows);
  const unsigned step = lines > 32 ? 16 : 32 * wl::ceil_div(unsigned{threads / 32}, lines);
  const unsigned places = step * thin_steps<T>;
  wl::launch(wl::config(stream)
                 .grid(wl::ceil_div(tall ? p.rows : p.columns, places))
                 .block(lines * step)
                 .shared(places * (lines | 1) * sizeof(T)),
             tall ? thin_kernel<T, true> : thin_kernel<T, false>, p, lines, step);
}

}  // namespace detail
}  // namespace kernels::transpose
WARPLINE_END
