// Filling a tile's rows from scattered addresses.
#pragma once

#include <warpline/memory/copy.cuh>
#include <warpline/memory/tile.cuh>

WARPLINE_BEGIN
namespace detail {

/// The members of a group that are in the caller's warp, which is number `warp` of the group's
/// `warps`.
template <class Lanes>
struct warp_of_group {
  Lanes lanes;
  unsigned warp;
  unsigned warps;
};

template <class Group>
WARPLINE_DEVICE auto own_warp_of(const Group& group) {
  if constexpr (reach_of<Group> == span::lanes) {
    return warp_of_group<decltype(detail::lanes_of(group))>{detail::lanes_of(group), 0, 1};
  } else {
    const unsigned threads = group.num_threads();
    const unsigned warp = group.thread_rank() / warp_size;
    const unsigned warps = warpline::ceil_div(threads, warp_size);
    if constexpr (group_traits<Group>::threads > 0) {
      return warp_of_group<whole_warp>{{}, warp, warps};
    } else {
      const unsigned own = detail::smaller<unsigned>(threads - (warp * warp_size), warp_size);
      return warp_of_group<first_lanes>{{own}, warp, warps};
    }
  }
}

/// Calls `move(r, v, row(r))` for vector v of every row r, and `row` once for each. A warp takes a
/// run of rows. Its lanes look up one row each, and pass the addresses to those that copy.
template <unsigned Rows, unsigned PerRow, class Group, class Row, class Move>
WARPLINE_DEVICE void each_vector_of_rows(const Group& group, Row row, Move move) {
  const auto own = detail::own_warp_of(group);
  const unsigned lanes = own.lanes.size();
  const unsigned each = warpline::ceil_div(Rows, own.warps);
  const unsigned end = detail::smaller((own.warp + 1) * each, Rows);
#pragma unroll 1
  for (unsigned first = own.warp * each; first < end; first += lanes) {
    const unsigned count = detail::smaller(end - first, lanes);
    const uint4* const found = own.lanes.rank() < count ? row(first + own.lanes.rank()) : nullptr;
#pragma unroll 4
    for (unsigned done = 0; done < count * PerRow; done += lanes) {
      const unsigned i = done + own.lanes.rank();
      const unsigned finder = detail::smaller(i / PerRow, count - 1);
      const uint4* const from = detail::from_lane(own.lanes, found, own.lanes.lane_of(finder));
      if (i < count * PerRow) move(first + finder, i % PerRow, from);
    }
  }
}

/// Collective. Starts copying row r of `to` from `row_at(r)`. Returns whether it used cp.async.
template <bool Tma, class Group, class Tile, class RowAt>
WARPLINE_DEVICE bool start_gather(const Group& group, Tile& to, RowAt row_at,
                                  [[maybe_unused]] cache_hint hint, [[maybe_unused]] mbarrier* bar,
                                  call_site site) {
  using layout = layout_of<Tile>;
  static_assert(Tile::rank == 2 && layout::margin(0) == 0,
                "warpline: gather fills a rank-2 tile without a halo");
  constexpr unsigned per_row = layout::row_bytes / 16;
  const auto row = [&](unsigned r) {
    const typename Tile::value_type* at = row_at(static_cast<int>(r));
    detail::expect(detail::is_aligned(at, 16), site, "gathered row {} is not 16-byte aligned", r);
    return reinterpret_cast<const uint4*>(at);
  };
  const auto vector = [&](unsigned i) { return reinterpret_cast<uint4*>(&to.vector(i)); };

  // TMA starts too few copies a second to keep up on short rows.
  if constexpr (Tma && WARPLINE_ARCH >= 900 && layout::swizzle == 0 && layout::row_bytes >= 256) {
    ptx::fence_global_for_tma();  // It must see the stores that the group has synchronised with.
    warpline::for_each(group, unsigned{layout::rows}, [&](unsigned r) {
      if (const uint4* from = row(r)) {
        ptx::bulk_load(vector(r * per_row), from, layout::row_bytes, bar->native(),
                       detail::policy_of(hint));
      } else {
#pragma unroll 1
        for (unsigned i = 0; i < per_row; ++i) *vector((r * per_row) + i) = {};
        ptx::mbarrier_complete_tx(bar->native(), layout::row_bytes);  // No copy will credit them.
      }
    });
    if (detail::is_leader(group)) bar->expect_bytes(layout::bytes);
    return false;
  } else {
    detail::each_vector_of_rows<layout::rows, per_row>(
        group, row, [&](unsigned r, unsigned v, const uint4* from) {
          if (from != nullptr) {
            detail::copy_unit<16, false>(vector((r * per_row) + v), from + v);
          } else {
            *vector((r * per_row) + v) = {};
          }
        });
    return true;
  }
}

}  // namespace detail
WARPLINE_END
