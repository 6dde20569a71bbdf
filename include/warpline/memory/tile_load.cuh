// Loading one tile: by TMA on sm_90, cp.async on sm_80 and plain loads on sm_75.
#pragma once

#include <warpline/memory/detail/tile_walk.cuh>

WARPLINE_BEGIN

/// Rows of the array from this coordinate on are not read, and load as zeros. Rows are the last
/// dimension but one, or the elements of a rank-1 array.
struct row_limit {
  int64_t end;  ///< The first row that is not read.
};

namespace detail {

/// What a load may take besides its coordinates: a `cache_hint` for TMA, a `row_limit`, or both in
/// braces.
struct load_options {
  cache_hint hint;        ///< Only a load by TMA takes it.
  row_limit limit = {0};  ///< It counts only if `limited`.
  bool limited = false;   ///< Whether a limit was given.

  load_options() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  /// A hint alone.
  WARPLINE_DEVICE load_options(cache_hint h) : hint(h) {}
  /// A row limit alone.
  WARPLINE_DEVICE load_options(row_limit rows) : limit(rows), limited(true) {}
  // NOLINTEND(google-explicit-constructor)
  /// Both, as `{hint, limit}`.
  WARPLINE_DEVICE load_options(cache_hint h, row_limit rows)
      : hint(h), limit(rows), limited(true) {}
};

template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void load_by_threads(const Group& group, Tile& to,
                                     const placed_tile<Tile, Options...>& from, load_part part) {
  using how = transfer<Tile, Options...>;
  char* const tile = reinterpret_cast<char*>(to.data());
  constexpr bool in_columns =
      WARPLINE_ARCH >= 800 && placed_tile<Tile, Options...>::template threads_keep_columns<Group>();
  if constexpr (in_columns) {
    // A branch in every part would keep the compiler from interleaving copies and arithmetic. So
    // the copies are predicated, and a tile that cannot take them is loaded whole in the last part.
    const bool done =
        from.each_in_column(group, part, [&](unsigned offset, const char* at, bool wanted) {
          ptx::cp_async<16, !how::l1>(tile + offset, at, wanted);
        });
    if (done || part.index + 1 != part.count) return;
    part = {};
  }
  if (from.aligned()) {
    from.template each_unit<16, !in_columns>(
        group, part, [&](unsigned offset, const char* at, int valid) {
          detail::copy_unit<16, how::l1>(tile + offset, at, valid);
        });
  } else {
    constexpr int bytes = alignof(typename Tile::value_type);
    from.template each_unit<bytes>(group, part, [&](unsigned offset, const char* at, int valid) {
      detail::copy_unit<bytes, how::l1>(tile + offset, at, valid);
    });
  }
}

/// One thread calls it.
template <class Tile, class... Options>
WARPLINE_DEVICE void load_by_tma(Tile& to, const placed_tile<Tile, Options...>& from, mbarrier& bar,
                                 cache_hint hint) {
  using how = transfer<Tile, Options...>;
  char* const tile = reinterpret_cast<char*>(to.data());
  // The barrier counts the whole tile, with the zeros past an edge and the slices from other
  // blocks.
  bar.expect_bytes(layout_of<Tile>::bytes);
  if constexpr (Tile::rank == 1) {
    ptx::bulk_load(tile, from.address(), layout_of<Tile>::bytes, bar.native(),
                   detail::policy_of(hint));
  } else if (how::slices > 1 && has_multicast && cluster::num_blocks() > 1) {
    from.each_box(static_cast<int>(cluster::block_rank()), [&](int offset, const int (&c)[5]) {
      ptx::tensor_multicast<Tile::rank>(tile + offset, from.map(), c, bar.native(),
                                        (1U << how::slices) - 1, detail::policy_of(hint));
    });
  } else {
#pragma unroll
    for (int slice = 0; slice < how::slices; ++slice) {
      from.each_box(slice, [&](int offset, const int (&c)[5]) {
        ptx::tensor_load<Tile::rank>(tile + offset, from.map(), c, bar.native(),
                                     detail::policy_of(hint));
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
  const auto offset_of = [&](int64_t element) {
    return static_cast<int>(detail::smaller<int64_t>(
               detail::larger<int64_t>(element - from.origin()[0], 0), layout::stored(0))) *
           layout::element_bytes;
  };
  const int begin = offset_of(0);
  const int end = detail::larger(offset_of(from.end(0)), begin);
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
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE bool start_load(const Group& group, Tile& to, placed_tile<Tile, Options...> from,
                                load_options options, load_part part,
                                [[maybe_unused]] mbarrier* bar, [[maybe_unused]] call_site site) {
  using how = transfer<Tile, Options...>;
  detail::expect(!options.limited || how::slices == 1, site,
                 "a multicast load cannot have a row limit");
  if (options.limited) from.limit_rows(options.limit.end);
  if constexpr (WARPLINE_ARCH >= 900 && how::tma) {
    // TMA must see the stores to the array that the group has synchronised with, by whatever means.
    if (how::may_change && part.index == 0) ptx::fence_global_for_tma();
    if (from.suits_tma()) {
      if (part.index == 0 && detail::is_leader(group))
        detail::load_by_tma(to, from, *bar, options.hint);
      return false;
    }
    if constexpr (Tile::rank == 1 && !how::unaligned) {
      if (part.index == 0) detail::load_edge(group, to, from, *bar, options.hint);
      return false;
    }
  }
  detail::load_by_threads(group, to, from, part);
  return true;
}

}  // namespace detail
WARPLINE_END
