// Loading one tile: by TMA on sm_90, cp.async on sm_80 and plain loads on sm_75.
#pragma once

#include <warpline/memory/detail/tile_walk.cuh>
#include <warpline/memory/row_limit.cuh>

WARPLINE_BEGIN

namespace detail {

template <class Group, class Whole, class Tile, class... Options>
WARPLINE_DEVICE void load_by_threads(const Group& group, tile_rows<Whole> to,
                                     const placed_tile<Tile, Options...>& from, load_part part) {
  using how = transfer<Tile, Options...>;
  constexpr bool in_columns = WARPLINE_ARCH >= 800 && detail::threads_keep_columns<Group, Tile>();
  if constexpr (in_columns) {
    // A branch in every part would keep the compiler from interleaving copies and arithmetic. So
    // the copies are predicated, and a tile that cannot take them is loaded whole in the last part.
    const bool done =
        detail::each_in_column(group, from, to, part, [](char* into, const char* at, bool wanted) {
          ptx::cp_async<16, !how::l1>(into, at, wanted);
        });
    if (done || part.index + 1 != part.count) return;
    part = {};
  }
  if (from.aligned()) {
    detail::each_unit<16, !in_columns>(group, from, to, part,
                                       [](char* into, const char* at, int valid) {
                                         detail::copy_unit<16, how::l1>(into, at, valid);
                                       });
  } else {
    constexpr int bytes = alignof(typename Tile::value_type);
    detail::each_unit<bytes, true>(group, from, to, part,
                                   [](char* into, const char* at, int valid) {
                                     detail::copy_unit<bytes, how::l1>(into, at, valid);
                                   });
  }
}

/// One thread calls it.
template <class Whole, class Tile, class... Options>
WARPLINE_DEVICE void load_by_tma(tile_rows<Whole> to, const placed_tile<Tile, Options...>& from,
                                 mbarrier& bar, cache_hint hint) {
  using how = transfer<Tile, Options...>;
  // The barrier counts the whole tile, with the zeros past an edge and the slices from other
  // blocks.
  bar.expect_bytes(how::is_sliced ? from.slice().all_rows * layout_of<Tile>::row_bytes
                                  : layout_of<Tile>::bytes);
  if constexpr (how::is_sliced && has_multicast) {
    from.each_box(to, 0, [&](char* box, const int (&c)[5]) {
      if (from.slice().is_shared) {
        ptx::tensor_multicast<Tile::rank>(box, from.map(), c, bar.native(), from.slice().blocks,
                                          detail::policy_of(hint));
      } else {
        // A multicast to one block is much slower if others read the same lines.
        ptx::tensor_load<Tile::rank>(box, from.map(), c, bar.native(), detail::policy_of(hint));
      }
    });
  } else if constexpr (Tile::rank == 1) {
    ptx::bulk_load(to.box_at(0, 0), from.address(), layout_of<Tile>::bytes, bar.native(),
                   detail::policy_of(hint));
  } else if (how::slices > 1 && has_multicast && cluster::num_blocks() > 1) {
    from.each_box(to, static_cast<int>(cluster::block_rank()), [&](char* box, const int (&c)[5]) {
      ptx::tensor_multicast<Tile::rank>(box, from.map(), c, bar.native(), (1U << how::slices) - 1,
                                        detail::policy_of(hint));
    });
  } else {
#pragma unroll
    for (int slice = 0; slice < from.own_slices(); ++slice) {
      from.each_box(to, slice, [&](char* box, const int (&c)[5]) {
        ptx::tensor_load<Tile::rank>(box, from.map(), c, bar.native(), detail::policy_of(hint));
      });
    }
  }
}

/// A rank-1 tile that crosses an edge: TMA takes the whole vectors within the array, and the group
/// writes the rest. Using cp.async here would slow every fence in the kernel.
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void load_edge(const Group& group, Tile& to,
                               const placed_tile<Tile, Options...>& from, mbarrier& bar,
                               cache_hint hint) {
  using layout = layout_of<Tile>;
  char* const tile = reinterpret_cast<char*>(to.data());
  const int begin = from.offset_of(0);
  const int end = detail::larger(from.offset_of(from.end(0)), begin);
  const int whole = end & ~15;
  if (whole > begin && detail::is_leader(group))
    detail::start_bulk(tile + begin, from.address() + begin, whole - begin, bar, hint);
#pragma unroll 1
  for (int at = 16 * group.thread_rank(); at < layout::bytes; at += 16 * group.num_threads()) {
    if (at < begin || at >= end) *reinterpret_cast<uint4*>(tile + at) = {};
  }
#pragma unroll 1
  for (int at = whole + group.thread_rank(); at < detail::round_up(end, 16);
       at += group.num_threads())
    tile[at] = at < end ? from.address()[at] : char{0};
  ptx::fence_shared_for_tma();  // The reader may be wgmma or a TMA store.
}

/// Collective. Starts one part of a load, and returns whether it may have used cp.async. TMA loads
/// the whole tile in the first part.
template <class Group, class Whole, class Tile, class... Options>
WARPLINE_DEVICE bool start_load(const Group& group, tile_rows<Whole> to,
                                placed_tile<Tile, Options...> from, tile_options options,
                                load_part part, [[maybe_unused]] mbarrier* bar,
                                [[maybe_unused]] call_site site) {
  using how = transfer<Tile, Options...>;
  detail::expect(!options.limited || (how::slices == 1 && !how::is_sliced), site,
                 "a multicast load cannot have a row limit");
  if (options.limited) from.limit_rows(options.limit.end);
  if constexpr (WARPLINE_ARCH >= 900 && how::tma) {
    // TMA must see the stores to the array that the group has synchronised with, by whatever means.
    if (how::may_change && part.index == 0) ptx::fence_global_for_tma();
    if (from.suits_tma() && to.suit_tma()) {
      if (part.index == 0 && detail::is_leader(group))
        detail::load_by_tma(to, from, *bar, options.hint);
      return false;
    }
    if constexpr (Tile::rank == 1 && !how::unaligned) {
      if (part.index == 0) detail::load_edge(group, to.tile, from, *bar, options.hint);
      return false;
    }
  }
  detail::load_by_threads(group, to, from, part);
  return true;
}

}  // namespace detail
WARPLINE_END
