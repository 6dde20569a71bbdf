// A producer's loop over all its tiles of a source.
#pragma once

#include <warpline/pipeline/schedule.cuh>
#include <warpline/pipeline/slot.cuh>

WARPLINE_BEGIN
namespace detail {

struct slot_access {
  /// Fills a stage that is one tile of rank 1 from aligned bytes, which lie wholly in their array.
  template <class How, class Group, class Tile, class... RingOptions>
  WARPLINE_DEVICE static void load_whole(slot<Group, Tile, RingOptions...>& into, const char* from,
                                         [[maybe_unused]] cache_hint hint) {
    if constexpr (WARPLINE_ARCH >= 900 && How::tma) {
      if (detail::is_leader(into.group_))
        detail::start_bulk(into.stage_.data(), from, How::layout::bytes, *into.full_, hint);
    } else {
      warpline::for_each(into.group_, unsigned{Tile::vectors}, [&](unsigned i) {
        detail::copy_unit<16, How::l1>(&into.stage_.vector(i), from + (16 * i));
      });
      into.used_cp_async_ = true;
    }
  }
};

/// A bulk copy cannot clip, so at rank 1 the tiles before the edge get a loop that tests nothing.
template <class Producer, class Tile, class... Options>
WARPLINE_DEVICE void load_all(Producer& producer, const source<Tile, Options...>& in,
                              cache_hint hint, call_site site) {
  using how = transfer<Tile, Options...>;
  if constexpr (Tile::rank == 1 && how::layout::margin(0) == 0) {
    const auto& array = array_access::fields(in);
    const uint64_t all_whole = static_cast<uint64_t>(array.extents[0]) / Tile::size;
    auto whole = static_cast<unsigned>(detail::smaller<uint64_t>(all_whole, 1U << 31));
    if (how::unaligned && !array.aligned) whole = 0;
    unsigned blocks = grid_blocks();
    ptx::compute_now(whole);
    ptx::compute_now(blocks);
    // TMA must see the stores to the array that the team has synchronised with.
    if constexpr (how::tma && how::may_change) ptx::fence_global_for_tma();
    unsigned number = block_in_grid();
    const char* from = array.base + (uint64_t{number} * how::layout::bytes);
    // A stage is a few instructions if TMA fills it, or if it is small.
    constexpr int unrolled =
        (WARPLINE_ARCH >= 900 && how::tma) || how::layout::bytes <= 2048 ? 4 : 1;
#pragma unroll unrolled
    for (; number < whole; number += blocks, from += uint64_t{blocks} * how::layout::bytes) {
      auto slot = producer.acquire(site);
      slot_access::load_whole<how>(slot, from, hint);
    }
    for (int64_t at = int64_t{number} * Tile::size; at < array.extents[0];
         at += int64_t{blocks} * Tile::size)
      producer.load(in, at, hint, site);
  } else {
    for (const auto at : warpline::tiles_of_block(in)) producer.load(in, at, hint, site);
  }
}

}  // namespace detail
WARPLINE_END
