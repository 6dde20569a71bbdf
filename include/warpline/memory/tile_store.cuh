// Storing one tile: by TMA on sm_90, and by the group's own stores elsewhere.
#pragma once

#include <cuda/ptx>

#include <warpline/group/detail/trace.cuh>
#include <warpline/memory/detail/tile_walk.cuh>
#include <warpline/memory/row_limit.cuh>

WARPLINE_BEGIN
namespace detail {

template <bool Add, class Group, class Tile, class... Options>
WARPLINE_DEVICE void store_by_threads(const Group& group, const placed_tile<Tile, Options...>& to,
                                      const Tile& from, cache_hint hint) {
  using T = typename Tile::value_type;
  const tile_rows<const Tile> rows{from};
  const auto store_element = [&](const char* own, char* at, int valid) {
    if (valid == 0) return;
    if constexpr (Add) {
      using addend =
          ::cuda::std::conditional_t<is_float<T>, T, unsigned_of<sizeof(T) == 4 ? 4 : 8>>;
      atomicAdd(reinterpret_cast<addend*>(at), *reinterpret_cast<const addend*>(own));
    } else {
      warpline::store(reinterpret_cast<T*>(at), *reinterpret_cast<const T*>(own), hint);
    }
  };
  if (Add || !to.aligned()) {
    detail::each_unit<sizeof(T), false>(group, to, rows, {}, store_element);
    return;
  }
  constexpr bool edges_only = WARPLINE_ARCH >= 900 && transfer<Tile, Options...>::tma;
  detail::each_unit<16, !edges_only>(
      group, to, rows, {}, [&](const char* own, char* at, int valid) {
        if (valid == 16) {
          warpline::store(reinterpret_cast<uint4*>(at), *reinterpret_cast<const uint4*>(own), hint);
        } else {
#pragma unroll 1
          for (int i = 0; i < valid; i += sizeof(T)) store_element(own + i, at + i, 1);
        }
      });
}

/// One thread calls it.
template <bool Add, class Tile, class... Options>
WARPLINE_DEVICE void store_by_tma(const placed_tile<Tile, Options...>& to, const Tile& from,
                                  cache_hint hint) {
  using T = typename Tile::value_type;
  if constexpr (Tile::rank == 1) {
    ptx::bulk_store<T, Add>(reinterpret_cast<T*>(to.address()), from.data(), layout_of<Tile>::bytes,
                            detail::policy_of(hint));
  } else {
    to.each_box(tile_rows<const Tile>{from}, 0, [&](const char* box, const int (&c)[5]) {
      ptx::tensor_store<Tile::rank, Add>(box, to.map(), c, detail::policy_of(hint));
    });
  }
}

template <bool Add, class Group, class Tile, class... Options>
WARPLINE_DEVICE void start_store(const Group& group, const sink<Tile, Options...>& out,
                                 coord<Tile::rank> at, const Tile& from, tile_options options,
                                 call_site site) {
  using T = typename Tile::value_type;
  static_assert(within_block<Group>, "warpline: a store's group lies within one block");
  static_assert(
      !Add || is_half<T> || ::cuda::std::is_same_v<T, float> || (is_integer<T> && sizeof(T) >= 4),
      "warpline: a reducing store adds half, bfloat16, float, or 32- or 64-bit integers");
#pragma unroll
  for (int d = 0; d < Tile::rank; ++d)
    detail::expect(at[d] >= 0, site, "a store cannot start at the negative coordinate {}", at[d]);
  placed_tile<Tile, Options...> to(out, at, site);
  if (options.limited) to.limit_rows(options.limit.end);
  const auto by_threads = [&] {
    if constexpr (transfer<Tile, Options...>::is_sliced)
      to.keep_rows(array_access::fields(out).slice_rows);
    detail::store_by_threads<Add>(group, to, from, options.hint);
  };
  constexpr bool tma = WARPLINE_ARCH >= 900 && transfer<Tile, Options...>::tma;
  if constexpr (tma)
    ptx::fence_shared_for_tma();    // TMA must see what this thread wrote to the tile.
  detail::sync_group(group, site);  // Every member has finished writing it.
  if constexpr (tma) {
    // TMA stores whole vectors, even past the end of a row.
    if (to.suits_tma() && !to.splits_vector()) {
      if (detail::is_leader(group)) {
        // It must not overtake ordinary stores to the array that the group has synchronised with.
        ptx::fence_global_for_tma();
        detail::store_by_tma<Add>(to, from, options.hint);
      }
    } else {
      by_threads();
    }
  } else {
    by_threads();
  }
#if WARPLINE_ARCH >= 900
  // Commit a batch even if TMA stored nothing, since `wait_stores_read` counts one for each store.
  if (detail::is_leader(group)) ::cuda::ptx::cp_async_bulk_commit_group();
#endif
}

}  // namespace detail

/// Collective. Starts storing `from`, with all that the members wrote to it, at `at`. Leave the
/// tile alone until `wait_stores_read`, and call that or `wait_stores` before the block exits.
/// Stores to the same elements land in any order, unless `wait_stores` lies between them.
/// `options` is a `cache_hint`, a `row_limit`, or both in braces.
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void store_async(const Group& group, const sink<Tile, Options...>& out,
                                 const detail::coord_of<Tile>& at, const Tile& from,
                                 const detail::tile_options& options = {}, WARPLINE_SITE) {
  detail::start_store<false>(group, out, at, from, options, site);
}

/// Collective. Like `store_async`, but adds each element to the array's, atomically. It takes half,
/// bfloat16, float, and 32- or 64-bit integers. Float subnormals may be flushed.
template <class Group, class Tile, class... Options>
WARPLINE_DEVICE void add_async(const Group& group, const sink<Tile, Options...>& out,
                               const detail::coord_of<Tile>& at, const Tile& from,
                               const detail::tile_options& options = {}, WARPLINE_SITE) {
  detail::start_store<true>(group, out, at, from, options, site);
}

/// Collective. Waits until the tiles of all but the group's newest `Pending` stores may be reused.
/// The data need not have reached global memory.
template <int Pending = 0, class Group>
WARPLINE_DEVICE void wait_stores_read(const Group& group, WARPLINE_SITE) {
  const unsigned since = detail::trace_clock();
#if WARPLINE_ARCH >= 900
  // Every member waits, since it may have started a store for a smaller group.
  ::cuda::ptx::cp_async_bulk_wait_group_read(::cuda::ptx::n32_t<Pending>{});
#endif
  // No member may write to a tile that TMA or another member is still reading.
  detail::sync_group(group, site);
  detail::trace_barrier(detail::event::waited_for_stores, since, site);
}

/// Collective. Waits until all stores of the group, and of groups within it, are in global memory
/// and visible to its members.
template <class Group>
WARPLINE_DEVICE void wait_stores(const Group& group, WARPLINE_SITE) {
  const unsigned since = detail::trace_clock();
#if WARPLINE_ARCH >= 900
  ::cuda::ptx::cp_async_bulk_wait_group(::cuda::ptx::n32_t<0>{});
#endif
  detail::sync_group(group, site);  // Passes each member's view on to the rest.
  detail::trace_barrier(detail::event::waited_for_stores, since, site);
}

WARPLINE_END
