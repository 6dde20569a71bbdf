// Orders each tile of 4,096 keys stably by one 8-bit digit: the local step of a radix sort.
#pragma once

#include <warpline/warpline.cuh>

namespace radix_partition {

namespace wl = warpline;

inline constexpr int warps = 8;
inline constexpr int per_thread = 16;
inline constexpr int tile = 32 * warps * per_thread;
inline constexpr int bits = 8;

static __global__ void __launch_bounds__(32 * warps)
    kernel(const unsigned* __restrict__ in, int64_t count, int shift, unsigned* out, int* starts) {
  const auto team = wl::block_team<warps>();
  const int64_t first = int64_t{blockIdx.x} * tile;
  const auto keys = wl::load_items<per_thread, wl::warp_striped>(team, in + first, count - first);
  const auto digits = keys.map([=](unsigned key) { return key >> shift; });
  const auto ranks = wl::rank_by_digit<bits>(team, digits, starts + (int64_t{blockIdx.x} << bits));
  wl::store_items(team, out + first, wl::scatter<wl::striped>(team, keys, ranks));
}

/// The digit starts at bit `shift`. `starts` gets 256 numbers a tile: where each digit begins in
/// it.
inline void partition(const unsigned* in, int64_t count, int shift, unsigned* out, int* starts,
                      cudaStream_t stream) {
  if (count == 0) return;
  wl::launch(wl::config(stream).grid(wl::ceil_div(count, tile)).block(32 * warps), kernel, in,
             count, shift, out, starts);
}

}  // namespace radix_partition
