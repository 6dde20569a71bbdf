// Builds the levels of the trees. This is the one pass that reads all the input, and its time does
// not depend on the values.
#pragma once

#include <warpline/kernels/top_k/problem.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int maxima_warps = 4;
inline constexpr int tile_vectors = 4;  // In each lane.

/// The entries that a warp reads at a time. One pass builds the levels that are no coarser.
template <class T>
inline constexpr int tile_size = 32 * tile_vectors * wl::vec<T>::size;

/// A warp reads one tile of level `from`, and writes the entries above it up to level `to`.
template <class Order>
__device__ __forceinline__ void build_tile(const tree<typename Order::bits>& t, int from, int to,
                                           int64_t row, int tile, const wl::cache_hint& hint = {}) {
  using T = typename Order::element;
  constexpr int n = wl::vec<T>::size;
  constexpr int vector_bits = detail::log2_of(n);
  constexpr wl::maximum better;
  const auto& source = t.levels[from];
  const T* const in = reinterpret_cast<const T*>(source.data) + (row * source.pitch);
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int first = (lane * n) + (tile_size<T> * tile);
  const wl::row_share share{first - wl::row_skew(in), 32 * n, source.length};
  const auto part = wl::load_row<tile_vectors>(share, in, Order::worst(), hint);
  typename Order::key best[tile_vectors];
#pragma unroll
  for (int v = 0; v < tile_vectors; ++v) best[v] = Order::best_in(part, v);

  int lanes = 1;  // How many lanes each of `best` covers so far.
  int bits = 0;
  for (int l = from + 1; l <= to; ++l) {
    const auto& made = t.levels[l];
    bits += made.run_bits;
    const int vectors = 1 << (bits - vector_bits);
    for (; lanes < (::min)(vectors, 32); lanes *= 2) {
#pragma unroll
      for (auto& x : best) x = better(x, __shfl_xor_sync(~0U, x, lanes));
    }
    static_assert(tile_vectors == 4);
    if (vectors >= 64) {
      best[0] = better(best[0], best[1]);
      best[2] = better(best[2], best[3]);
    }
    if (vectors >= 128) best[0] = better(best[0], best[2]);
    auto* const out = made.data + (row * made.pitch);
#pragma unroll
    for (int v = 0; v < tile_vectors; ++v) {
      const int at = first + (v * 32 * n);
      if ((at & ((1 << bits) - 1)) == 0 && at >> bits < made.length)
        out[at >> bits] = static_cast<typename Order::bits>(best[v]);
    }
  }
}

/// Each row has `tiles` tiles, and each warp takes one. The input is the first to leave L2, so that
/// the levels are still there for the descent.
template <class Order, bool ReadsInput>
__global__ void __launch_bounds__(32 * maxima_warps)
    build_levels(const __grid_constant__ tree<typename Order::bits> t, int from, int to,
                 unsigned rows, unsigned tiles) {
  const unsigned task = (blockIdx.x * maxima_warps) + (threadIdx.x / 32);
  wl::allow_next_kernel();
  wl::wait_for_previous_kernel();  // It may still be writing level `from`.
  if (const unsigned row = task / tiles; row < rows)
    detail::build_tile<Order>(t, from, to, row, static_cast<int>(task % tiles),
                              ReadsInput ? wl::cache_hint::evict_first() : wl::cache_hint{});
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
