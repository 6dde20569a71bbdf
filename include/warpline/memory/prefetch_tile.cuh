// Bringing a tile of a source into L2 ahead of its load.
#pragma once

#include <warpline/memory/cache.cuh>
#include <warpline/memory/detail/placed_tile.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Group, class Place>
WARPLINE_DEVICE void prefetch_by_threads(const Group& group, const Place& tile) {
  using layout = typename Place::layout;
  constexpr int step = 64;  // What one prefetch brings from memory.
  constexpr int per_row = warpline::ceil_div(layout::row_bytes, step);
#pragma unroll 1
  for (int i = group.thread_rank(); i < layout::rows * per_row; i += group.num_threads()) {
    const char* at = tile.address();
    bool within = true;
    int rest = i / per_row;
#pragma unroll
    for (int d = Place::last; d >= 0; --d) {
      const int index =
          d == Place::last ? i % per_row * step / layout::element_bytes : rest % layout::stored(d);
      if (d != Place::last) rest /= layout::stored(d);
      at += index * tile.stride(d);
      within = within && tile.origin()[d] + index >= 0 && tile.origin()[d] + index < tile.end(d);
    }
    if (within) ptx::prefetch_l2(at);
  }
}

}  // namespace detail

/// Every member of `group` calls it. Starts bringing the tile at `at` into L2, as far as it lies
/// within the array. It changes no result, so it may come before `wait_for_previous_kernel`. Of a
/// `sliced` source it may bring only the block's own slice.
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void prefetch(const Group& group, const source<Tile, Options...>& in,
                              const detail::coord_of<Tile>& at, WARPLINE_SITE) {
  using how = detail::transfer<Tile, Options...>;
  const detail::placed_tile<Tile, Options...> from(in, at, site);
  if constexpr (WARPLINE_ARCH >= 900 && how::tma && Tile::rank > 1) {
    if (from.suits_tma()) {
      if (!detail::is_leader(group)) return;
#pragma unroll
      for (int slice = 0; slice < from.own_slices(); ++slice) {
        from.each_box(slice, [&](int, const int (&c)[5]) {
          ptx::tensor_prefetch<Tile::rank>(from.map(), c);
        });
      }
      return;
    }
  }
  detail::prefetch_by_threads(group, from);
}

WARPLINE_END
