// The compaction of a long array. In shared memory, each warp packs together the survivors among
// its elements of a tile. A look-back then says where the tile's survivors go.
#pragma once

#include <warpline/kernels/detail/single_pass.cuh>

WARPLINE_BEGIN
namespace kernels::compact {
namespace detail {

inline constexpr int warps = 8;
inline constexpr int warp_bytes = 4608;
inline constexpr int batch = 6;  // Elements that a lane reads before it writes any.

template <class T>
inline constexpr int warp_share = warp_bytes / sizeof(T) / (32 * batch) * (32 * batch);
template <class T>
inline constexpr int tile_size = warps * warp_share<T>;

/// Moves the survivors among the first `valid` elements to the front, and counts them.
template <class Warp, class T, class Keep>
__device__ __forceinline__ int pack(const Warp& warp, T* elements, int valid, Keep keep) {
  const int lane = static_cast<int>(warp.thread_rank());
  int kept = 0;
  for (int start = 0; start < valid; start += 32 * batch) {
    const T* const own = elements + start + lane;
    // Spelt out, so that `T` needs no default constructor.
    static_assert(batch == 6);
    T values[batch] = {own[0], own[32], own[64], own[96], own[128], own[160]};
    warp.sync();  // No lane may overwrite an element that another has yet to read.
    for (int j = 0; j < batch; ++j) {
      const bool stays = start + (32 * j) + lane < valid && keep(values[j]);
      const auto rank = wl::rank_among_true(warp, stays);
      if (stays) elements[kept + rank.value] = values[j];
      kept += rank.total;
    }
  }
  return kept;
}

template <class T, class Keep>
__global__ void __launch_bounds__(32 * warps, sizeof(T) > 8 ? 1 : kernels::detail::long_blocks)
    kernel(const T* in, int64_t count, Keep keep, T* out, int64_t* out_count, int64_t ahead,
           wl::look_back<int64_t> chain) {
  __shared__ __align__(128) unsigned char bytes[tile_size<T> * sizeof(T)];
  __shared__ wl::barrier landed;
  __shared__ int64_t places[warps];  // First each warp's count, then its place in `out`.
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const int lane = static_cast<int>(warp.thread_rank());
  const int own_warp = static_cast<int>(warp.meta_group_rank());
  T* const tile = reinterpret_cast<T*>(bytes);

  landed.init(block);
  const unsigned index = blockIdx.x;
  const int64_t first = int64_t{index} * tile_size<T>;
  const wl::copy_count size(count - first, tile_size<T>);
  wl::copy_async(block, tile, in + first, size, landed);
  // A tile that is slow to load holds up all later ones, so each is brought into L2 ahead of time.
  if (const int64_t later = first + (ahead * tile_size<T>); later + tile_size<T> <= count)
    wl::prefetch(block, in + later, tile_size<T>);
  landed.arrive_and_wait();

  T* const mine = tile + (own_warp * warp_share<T>);
  const int kept = detail::pack(
      warp, mine, (::min)(size.valid - (own_warp * warp_share<T>), warp_share<T>), keep);
  if (lane == 0) places[own_warp] = kept;
  __syncthreads();                 // The first warp must see every count.
  wl::wait_for_previous_kernel();  // It clears the look-back.
  wl::allow_next_kernel();
  if (own_warp == 0) {
    const int counted = lane < warps ? static_cast<int>(places[lane]) : 0;
    const auto scanned = wl::exclusive_scan_with_total(warp, counted, 0, wl::plus{});
    const int64_t before = chain.exclusive(warp, index, int64_t{scanned.total}, 0, wl::plus{});
    if (lane < warps) places[lane] = before + scanned.value;
    if (lane == 0 && index == gridDim.x - 1) *out_count = before + scanned.total;
  }
  __syncthreads();  // Every warp must see its place.

  // The loop starts `lead` elements early, with those lanes idle, so that each store of the warp is
  // aligned and fills whole cache lines.
  T* const to = out + places[own_warp];
  const int lead = static_cast<int>(reinterpret_cast<uintptr_t>(to) / sizeof(T) % 32);
#pragma unroll 4
  for (int at = lane - lead; at < kept; at += 32) {
    if (at >= 0) to[at] = mine[at];
  }
}

}  // namespace detail
}  // namespace kernels::compact
WARPLINE_END
