// Filling a tile's rows from scattered addresses.
#pragma once

#include <warpline/memory/copy.cuh>
#include <warpline/memory/tile.cuh>

WARPLINE_BEGIN
namespace detail {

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
    warpline::for_each(group, unsigned{Tile::vectors}, [&](unsigned i) {
      if (const uint4* from = row(i / per_row)) {
        detail::copy_unit<16, false>(vector(i), from + (i % per_row));
      } else {
        *vector(i) = {};
      }
    });
    return true;
  }
}

}  // namespace detail
WARPLINE_END
