// Items pass between threads through a pool of shared memory, in which every thread of the block
// owns the same number of bytes. A call uses only its members' bytes, waits for a member before it
// writes to that member's, and ends only once they have been read. So calls are safe back to back
// and side by side, whatever their groups.
#pragma once

#include <warpline/collective/detail/warps.cuh>
#include <warpline/collective/items_scratch.cuh>

WARPLINE_BEGIN
namespace detail {

/// The most that the library declares for one pool, unless a call cannot work with so little.
inline constexpr unsigned pool_bytes = 16 * 1024;

/// Whether every member of the group is in a whole warp of members, or in the block's last warp.
template <class Group>
inline constexpr bool has_own_warps =
    reach_of<Group> == span::warps || group_traits<Group>::threads == warp_size;

/// The members in the caller's warp. A partial warp's missing lanes count as exited.
template <class Group>
WARPLINE_DEVICE auto lanes_in_own_warp([[maybe_unused]] const Group& group) {
  if constexpr (reach_of<Group> == span::lanes) {
    return detail::lanes_of(group);
  } else {
    return whole_warp{};
  }
}

/// The lanes of a coalesced group. All members ask together.
template <class Group>
WARPLINE_DEVICE unsigned scattered_lanes([[maybe_unused]] const Group& group) {
  if constexpr (::cuda::std::is_same_v<Group, cg::coalesced_group>) {
    return detail::lanes_of(group).mask();
  } else {
    return 0;
  }
}

/// A group's part of a pool. Each thread owns `each` bytes, a multiple of 16 that is at least
/// `Least`.
template <class Group, unsigned Least>
struct staging {
  static constexpr unsigned least = Least;
  Group group;
  unsigned char* pool;
  unsigned first_thread;  // Of the group in the pool. For a coalesced group, of its warp.
  unsigned each;
  unsigned lanes = detail::scattered_lanes(group);

  /// The bytes of the group's warp number `warp`.
  template <class Unit>
  WARPLINE_DEVICE Unit* of_warp(unsigned warp) const {
    static_assert(has_own_warps<Group>);
    return reinterpret_cast<Unit*>(pool + ((first_thread + (warp * warp_size)) * each));
  }

  /// The `Unit` that lies `offset` bytes into the members' bytes. `Swizzled` permutes the
  /// vectors of each 128 bytes, so that blocked accesses do not meet in a bank. Groups that share a
  /// warp also share such rows, so they all do.
  template <class Unit, bool Swizzled>
  WARPLINE_DEVICE Unit& at(unsigned offset) const {
    if constexpr (::cuda::std::is_same_v<Group, cg::coalesced_group>)
      offset = (some_lanes{lanes}.lane_of(offset / each) * each) + (offset % each);
    offset += first_thread * each;
    if constexpr (Swizzled || !has_own_warps<Group>) offset ^= (offset >> 3) & 0x70;
    return *reinterpret_cast<Unit*>(pool + offset);
  }
};

template <class Group>
WARPLINE_DEVICE unsigned first_thread_of(const Group& group) {
  if constexpr (::cuda::std::is_same_v<Group, cg::coalesced_group>) {
    return rank_in_block() - ptx::lane();
  } else if constexpr (is_team<Group> || reach_of<Group> == span::warps) {
    return group_traits<Group>::first_warp(group) * warp_size;
  } else {
    return rank_in_block() - group.thread_rank();
  }
}

template <int FirstWarp, unsigned Threads, unsigned Each>
WARPLINE_DEVICE unsigned char* declared_pool() {
  static_assert(Threads * Each <= 48 * 1024,
                "warpline: this call needs more than 48 KB; pass a smaller team, or an "
                "items_scratch in dynamic shared memory");
  __shared__ __align__(16) unsigned char bytes[Threads * Each];
  return bytes;
}

/// The staging of a call that would like `Wanted` bytes for each thread, and needs `Needed`.
template <unsigned Wanted, unsigned Needed = 16, class Group>
WARPLINE_DEVICE auto staging_for(const Group& group, no_scratch, call_site) {
  if constexpr (is_team<Group>) {
    constexpr unsigned threads = Group::threads * team_count_of<Group>;
    constexpr unsigned each =
        detail::larger(Needed, detail::smaller(Wanted, pool_bytes / threads / 16 * 16));
    return staging<Group, each>{group, detail::declared_pool<first_warp_of<Group>, threads, each>(),
                                static_cast<unsigned>(group.index()) * Group::threads, each};
  } else {
    // The type does not tell the block's size. So the pool suits the largest block, and a smaller
    // one has more for each thread.
    constexpr unsigned most = max_warps * warp_size;
    const int halvings = __clz(static_cast<int>((block_threads() - 1) | 31)) - __clz(most - 1);
    return staging<Group, Needed>{group, detail::declared_pool<-1, most, Needed>(),
                                  detail::first_thread_of(group), Needed << halvings};
  }
}

template <unsigned Wanted, unsigned Needed = 16, class Group, class T, int N, int Threads>
WARPLINE_DEVICE auto staging_for(const Group& group, items_scratch<T, N, Threads>& given,
                                 call_site site) {
  constexpr unsigned each = bytes_to_move<T, N>;
  static_assert(each >= Needed, "warpline: this items_scratch has too few bytes for each thread");
  static_assert(
      (first_warp_of<Group> * warp_size) + (group_traits<Group>::threads * team_count_of<Group>) <=
          detail::round_up(Threads, warp_size),
      "warpline: an items_scratch is sized for the whole block, not for one team");
  detail::expect(block_threads() <= Threads, site,
                 "the block has {} threads but its items_scratch is for {}", block_threads(),
                 Threads);
  return staging<Group, each>{group, reinterpret_cast<unsigned char*>(&given),
                              detail::first_thread_of(group), each};
}

template <unsigned Wanted, unsigned Needed = 16, class Group, class T>
WARPLINE_DEVICE auto staging_for(const Group& group, scratch<T>&, call_site site) {
  static_assert(never<T>, "warpline: a call that moves items takes an items_scratch");
  return detail::staging_for<Wanted, Needed>(group, no_scratch{}, site);
}

}  // namespace detail
WARPLINE_END
