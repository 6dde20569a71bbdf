// Loading one tile: by TMA on sm_90, cp.async on sm_80 and plain loads on sm_75.
#pragma once

#include <warpline/memory/tile_walk.cuh>

WARPLINE_BEGIN

/// Rows of the array from this coordinate on are not read, and load as zeros. Rows are the last
/// dimension but one, or the elements of a rank-1 array.
struct row_limit {
  int64_t end;
};

/// What a load may take besides its coordinates: a `cache_hint` for TMA, a `row_limit`, or `{hint,
/// limit}`.
struct load_options {
  cache_hint hint;
  row_limit limit = {0};
  bool limited = false;

  load_options() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  WARPLINE_DEVICE load_options(cache_hint h) : hint(h) {}
  WARPLINE_DEVICE load_options(row_limit rows) : limit(rows), limited(true) {}
  // NOLINTEND(google-explicit-constructor)
  WARPLINE_DEVICE load_options(cache_hint h, row_limit rows)
      : hint(h), limit(rows), limited(true) {}
};

namespace detail {

template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void load_by_threads(const Group& group, Tile& to,
                                     const placed_tile<Tile, Options...>& from, part share) {
  using how = transfer<Tile, Options...>;
  char* const tile = reinterpret_cast<char*>(to.data());
  if (from.aligned()) {
    from.template each_piece<16>(group, share, [&](unsigned offset, const char* at, int valid) {
      copy_unit<16, how::l1>(tile + offset, at, valid);
    });
  } else {
    constexpr int bytes = alignof(typename Tile::value_type);
    from.template each_piece<bytes>(group, share, [&](unsigned offset, const char* at, int valid) {
      copy_unit<bytes, how::l1>(tile + offset, at, valid);
    });
  }
}

/// One thread calls it.
template <class Tile, class... Options>
WARPLINE_DEVICE void load_by_tma(Tile& to, const placed_tile<Tile, Options...>& from, mbarrier& bar,
                                 cache_hint hint) {
  using how = transfer<Tile, Options...>;
  char* const tile = reinterpret_cast<char*>(to.data());
  if constexpr (Tile::rank == 1) {
    ptx::bulk_load(tile, from.address(), Tile::layout::bytes, bar.native(), policy_of(hint));
  } else if (how::slices > 1 && cluster::num_blocks() > 1) {
    from.each_box(static_cast<int>(cluster::block_rank()), [&](int offset, const int (&c)[5]) {
      ptx::tensor_multicast<Tile::rank>(tile + offset, from.map(), c, bar.native(),
                                        (1U << how::slices) - 1, policy_of(hint));
    });
  } else {
#pragma unroll
    for (int slice = 0; slice < how::slices; ++slice) {
      from.each_box(slice, [&](int offset, const int (&c)[5]) {
        ptx::tensor_load<Tile::rank>(tile + offset, from.map(), c, bar.native(), policy_of(hint));
      });
    }
  }
}

/// Collective. Starts `share` of a load, which TMA issues whole with the first part.
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void start_load(const Group& group, Tile& to, placed_tile<Tile, Options...> from,
                                load_options options, part share, [[maybe_unused]] mbarrier& bar,
                                in_flight& started, [[maybe_unused]] call_site site) {
  using how = transfer<Tile, Options...>;
  expect(!options.limited || how::slices == 1, site, "a multicast load cannot have a row limit");
  if (options.limited) from.limit_rows(options.limit.end);
  if constexpr (WARPLINE_ARCH >= 900 && how::tma) {
    constexpr int rows = larger(Tile::rank - 2, 0);
    const bool cut = options.limited &&
                     from.origin()[rows] + int64_t{Tile::layout::stored(rows)} > options.limit.end;
    if (from.suits_tma() && !cut) {
      if (share.index != 0) return;
      if (is_leader(group)) load_by_tma(to, from, bar, options.hint);
      started.bulk_bytes += Tile::layout::bytes;  // Zero-filled and multicast bytes count too.
      return;
    }
  }
  load_by_threads(group, to, from, share);
  started.by_threads = true;
}

}  // namespace detail
WARPLINE_END
