// The prefix sum of a long array. A tile waits for its predecessors in shared memory, which holds
// far more than registers could, so the other blocks of the SM keep memory busy meanwhile.
#pragma once

#include <warpline/kernels/detail/single_pass.cuh>

WARPLINE_BEGIN
namespace kernels::prefix_sum {
namespace detail {

inline constexpr int threads = 256;
inline constexpr int vectors = 9;  // Consecutive in a thread. An odd number avoids bank conflicts.

template <class T>
inline constexpr int tile_size = threads * vectors * wl::vec<T>::size;

template <class T>
__global__ void __launch_bounds__(threads, sizeof(T) > 8 ? 1 : kernels::detail::long_blocks)
    kernel(const T* in, T* out, int64_t count, bool inclusive, int64_t ahead,
           wl::look_back<T> chain) {
  using vector = wl::vec<T>;
  constexpr wl::plus add;
  __shared__ __align__(128) vector tile[threads * vectors];
  __shared__ wl::barrier landed;
  __shared__ T before_tile;
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  T* const elements = reinterpret_cast<T*>(tile);

  landed.init(block);
  const unsigned index = blockIdx.x;
  const int64_t first = int64_t{index} * tile_size<T>;
  const wl::copy_count size(count - first, tile_size<T>);
  wl::copy_async(block, elements, in + first, size, landed);
  // A tile that is slow to load holds up all later ones, so each is brought into L2 ahead of time.
  if (const int64_t later = first + (ahead * tile_size<T>); later + tile_size<T> <= count)
    wl::prefetch(block, in + later, tile_size<T>);
  landed.arrive_and_wait();

  vector* const mine = tile + (threadIdx.x * vectors);
  T sum{};
  for (int v = 0; v < vectors; ++v) {
    for (const T x : vector(mine[v])) sum = add(sum, x);
  }
  const auto scanned = wl::exclusive_scan_with_total(block, sum, T{}, add);
  wl::wait_for_previous_kernel();  // It clears the look-back.
  wl::allow_next_kernel();
  if (warp.meta_group_rank() == 0) {
    const T found = chain.exclusive(warp, index, scanned.total, T{}, add);
    if (threadIdx.x == 0) before_tile = found;
  }
  sum = scanned.value;
  for (int v = 0; v < vectors; ++v) {
    vector sums = mine[v];
    for (T& x : sums) {
      const T next = add(sum, x);
      x = inclusive ? next : sum;
      sum = next;
    }
    mine[v] = sums;
  }
  __syncthreads();  // The tile is read across threads from here on, and so is `before_tile`.

  const T before = before_tile;
  if (size.valid == size.total && wl::row_skew(out) == 0) {
    for (int v = 0; v < vectors; ++v) {
      vector sums = tile[(v * threads) + threadIdx.x];
      for (T& x : sums) x = add(before, x);
      reinterpret_cast<vector*>(out + first)[(v * threads) + threadIdx.x] = sums;
    }
  } else {
    wl::for_each(block, size.valid, [&](int i) { out[first + i] = add(before, elements[i]); });
  }
}

}  // namespace detail
}  // namespace kernels::prefix_sum
WARPLINE_END
