// The calling thread's place in its block and its grid, and the barrier of the whole block.
#pragma once

#include <warpline/core/detail/check.cuh>
#include <warpline/core/detail/shake.cuh>
#include <warpline/ptx/grid.cuh>

WARPLINE_BEGIN
namespace detail {

WARPLINE_DEVICE unsigned rank_in_block() {
  return threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
}

WARPLINE_DEVICE unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

/// The warp's place in its block. The shuffle shows the compiler that all lanes agree.
WARPLINE_DEVICE unsigned uniform_warp() {
  return __shfl_sync(all_lanes, rank_in_block() / warp_size, 0);
}

WARPLINE_DEVICE unsigned grid_blocks() { return gridDim.x * gridDim.y * gridDim.z; }

WARPLINE_DEVICE unsigned block_in_grid() {
  return blockIdx.x + (gridDim.x * (blockIdx.y + (gridDim.y * blockIdx.z)));
}

/// The same two for the blocks with the caller's `blockIdx.z`.
WARPLINE_DEVICE unsigned plane_blocks() { return gridDim.x * gridDim.y; }
WARPLINE_DEVICE unsigned block_in_plane() { return blockIdx.x + (gridDim.x * blockIdx.y); }

/// A hash of this block and this launch. Stored in shared memory, it tells what the block wrote
/// from the garbage that was there before.
WARPLINE_DEVICE unsigned block_tag() {
  return detail::scramble(detail::scramble(ptx::launch_number()) + block_in_grid()) | 0x80000001U;
}

/// In a checked build, marks the time during which a block's warps follow different roles.
/// Shared memory starts with garbage, so the mark is a value that garbage will not hold.
struct roles_mark {
  static constexpr uint64_t running = 0x9e3779b97f4a7c15ULL;
  WARPLINE_DEVICE static uint64_t& word() {
    __shared__ uint64_t mark;
    return mark;
  }
};

/// In a checked build, reports a call on the whole block, or more, from inside a role. The other
/// roles would never reach it.
WARPLINE_DEVICE void expect_outside_roles([[maybe_unused]] call_site site) {
  if constexpr (checked) {
    detail::expect(
        roles_mark::word() != roles_mark::running, site,
        "a collective over the whole block was called inside a role; pass the role's team");
  }
}

/// `__syncthreads`, shaken in a shaken build.
WARPLINE_DEVICE void sync_block() {
  shake();
  __syncthreads();
  shake();
}

}  // namespace detail
WARPLINE_END
