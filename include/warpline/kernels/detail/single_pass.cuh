// The launch of a kernel that reads an array once, a tile to a block, with a look-back.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels {
namespace detail {

inline constexpr size_t l2_share = 11;  // Prefetches run ahead by L2's size divided by this.

/// The tiles and the scratch for `count` elements. Each tile publishes a `Total`.
template <class Total>
struct single_pass {
  int64_t tiles;
  wl::scratch_layout scratch;
  wl::scratch_layout::array<char> chain;

  single_pass(int64_t count, int tile_size) : tiles(wl::ceil_div(count, tile_size)) {
    wl::require(count >= 0 && tiles <= 0x7fffffff, "count is ", count, "; it must be 0 to ",
                int64_t{0x7fffffff} * tile_size);
    chain = scratch.add_zeroed<char>(
        count > 0 ? static_cast<int64_t>(wl::look_back<Total>::bytes(tiles)) : 0);
  }

  /// Queues the clearing of the scratch, and returns the kernel's view of it.
  wl::look_back<Total> open(void* memory, cudaStream_t stream) const {
    scratch.clear(memory, stream);
    return wl::look_back<Total>(chain.in(memory));
  }
};

/// How many tiles ahead of its own a block prefetches.
inline int64_t tiles_ahead(size_t tile_bytes) {
  return static_cast<int64_t>(wl::facts().l2 / l2_share / tile_bytes);
}

}  // namespace detail
}  // namespace kernels
WARPLINE_END
