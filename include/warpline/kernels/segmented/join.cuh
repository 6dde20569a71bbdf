// Finishes the segments that cross from one tile into another.
#pragma once

#include <warpline/kernels/segmented/fold.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

/// The segment that a tile's first offset ends.
struct ending {
  int64_t offset;  ///< The number of that offset, or -1 if the tile has none.
  int first_tile;  ///< The tile in which the segment starts.
  int has_head;    ///< Whether any of its elements are in this tile.
};

/// What each tile leaves in the scratch.
template <class Total>
struct edges {
  ending* endings;
  Total* heads;  ///< The total of the elements before the tile's first offset.
  Total* tails;  ///< `init` and the elements after its last offset. With no offset, all elements.
};

template <class Total>
inline constexpr int join_warps = sizeof(Total) <= 16 ? 16 : 4;

/// Each thread finishes the segment that ends first in one tile. A scan of the tails gives what
/// lies before that tile. At most one segment starts before the block's tiles, and the block folds
/// its earlier tails together.
template <class Problem>
__global__ void __launch_bounds__(32 * join_warps<typename Problem::total>)
    join_tiles(const Problem p, const edges<typename Problem::total> left, int tiles) {
  using total = typename Problem::total;
  const auto team = wl::block_team<join_warps<total>>();
  const auto op = Problem::sums::on_totals(p.op);
  const int first = static_cast<int>(blockIdx.x) * team.threads;
  const bool exists = static_cast<int>(threadIdx.x) < tiles - 1 - first;
  const int previous = exists ? first + static_cast<int>(threadIdx.x) : tiles - 2;
  wl::wait_for_previous_kernel();  // `reduce_tiles` must have written the edges.

  const ending own = left.endings[previous + 1];
  const total head = left.heads[previous + 1];
  const bool starts = left.endings[previous].offset >= 0 || !exists;
  const bool ends = exists && own.offset > 0;
  total tail = left.tails[previous];
  const int from = wl::reduce(team, ends ? own.first_tile : first, wl::minimum{});
  if (from < first) {
    const total earlier = detail::fold(team, left.tails[from], left.tails + from + 1,
                                       first - from - 1, op, [](const total& x) { return x; });
    if (threadIdx.x == 0) tail = op(earlier, tail);
  }
  total all = wl::segmented_inclusive_scan(team, tail, starts, op);
  if (!ends) return;
  if (own.has_head != 0) all = op(all, head);
  p.out[own.offset - 1] = Problem::sums::narrow(all);
}

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
