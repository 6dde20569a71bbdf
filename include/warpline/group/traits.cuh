// One view of the Cooperative Groups types and of the library's own groups.
#pragma once

// Its headers write `cuda::`, which a using-directive for OpenCV's or ATen's namespace would make
// ambiguous. This alias is nearer.
#include <cuda/std/type_traits>
namespace cooperative_groups {
namespace cuda = ::cuda;  // NOLINT(misc-unused-alias-decls)
}  // namespace cooperative_groups

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <warpline/core/bits.cuh>
#include <warpline/group/cluster.cuh>
#include <warpline/group/team.cuh>

WARPLINE_BEGIN
namespace detail {

namespace cg = ::cooperative_groups;

/// `Size` consecutive lanes that start at a multiple of `Size`, a power of two.
template <int Size>
struct aligned_lanes {
  WARPLINE_DEVICE unsigned mask() const {
    return (all_lanes >> (warp_size - Size)) << (ptx::lane() & ~(Size - 1U) & (warp_size - 1));
  }
  WARPLINE_DEVICE unsigned rank() const { return ptx::lane() % Size; }
  WARPLINE_DEVICE unsigned size() const { return Size; }
  WARPLINE_DEVICE unsigned lane_of(unsigned member) const { return ptx::lane() - rank() + member; }
};

using whole_warp = aligned_lanes<warp_size>;

/// Any lanes of a warp, ranked in lane order.
struct some_lanes {
  unsigned members;
  WARPLINE_DEVICE unsigned mask() const { return members; }
  WARPLINE_DEVICE unsigned rank() const { return __popc(members & ptx::lanes_below()); }
  WARPLINE_DEVICE unsigned size() const { return __popc(members); }
  WARPLINE_DEVICE unsigned lane_of(unsigned member) const {
    return member == 0 ? __ffs(static_cast<int>(members)) - 1
                       : __fns(members, 0, static_cast<int>(member) + 1);
  }
};

/// The lanes among `active` whose `at` is the caller's.
WARPLINE_DEVICE some_lanes lanes_at(unsigned active, const void* at) {
  return {__match_any_sync(active, reinterpret_cast<unsigned long long>(at))};
}

template <class Lanes, class T>
WARPLINE_DEVICE T from_lane(Lanes lanes, const T& x, unsigned lane) {
  return detail::each_word(
      x, [&](unsigned w) { return __shfl_sync(lanes.mask(), w, static_cast<int>(lane)); });
}

template <class Lanes, class T>
WARPLINE_DEVICE T from_partner(Lanes lanes, const T& x, int distance) {
  return detail::each_word(x,
                           [&](unsigned w) { return __shfl_xor_sync(lanes.mask(), w, distance); });
}

template <class Lanes>
WARPLINE_DEVICE unsigned last_lane(Lanes lanes) {
  return warp_size - 1 - __clz(static_cast<int>(lanes.mask()));
}

enum class span : unsigned char { lanes, warps, cluster, grid };

template <span Reach, int Threads = 0>
struct basic_traits {
  static constexpr span reach = Reach;
  static constexpr int threads = Threads;
  static constexpr bool owns_barrier = false;
};

/// `cg::cluster_group` does not exist below sm_90, so it is known by a member that no other has.
template <class Group, class = void>
inline constexpr bool is_cg_cluster = false;
template <class Group>
inline constexpr bool
    is_cg_cluster<Group, ::cuda::std::void_t<decltype(&Group::query_shared_rank)>> = true;

/// False also for what is no group of ours: a flag or a lock takes anything with a `sync`.
template <class Group>
inline constexpr bool is_beyond_block =
    is_cg_cluster<Group> || is_one_of<Group, cluster, cg::grid_group>;

/// `reach` says how far a group extends, and `threads` is its size where the type fixes it, else 0.
/// A group of lanes has `lanes(group)`; a group of warps has `first_warp(group)`.
template <class Group>
struct group_traits : basic_traits<span::cluster> {
  static_assert(
      is_cg_cluster<Group>,
      "warpline: the first argument must be a group: a thread_block_tile, coalesced_group, "
      "team, thread_block, cluster or grid_group");
};

template <unsigned Size, class Parent>
struct group_traits<cg::thread_block_tile<Size, Parent>>
    : basic_traits<(Size <= warp_size ? span::lanes : span::warps), Size> {
  using group = cg::thread_block_tile<Size, Parent>;
  WARPLINE_DEVICE static auto lanes(const group&) { return aligned_lanes<Size>{}; }
  WARPLINE_DEVICE static unsigned first_warp(const group&) {
    return rank_in_block() / Size * (Size / warp_size);
  }
};

template <>
struct group_traits<cg::coalesced_group> : basic_traits<span::lanes> {
  WARPLINE_DEVICE static some_lanes lanes(const cg::coalesced_group& g) {
    return {cg::reduce(g, 1U << ptx::lane(), cg::bit_or<unsigned>{})};
  }
};

template <>
struct group_traits<cg::thread_block> : basic_traits<span::warps> {
  static constexpr bool owns_barrier = true;
  WARPLINE_DEVICE static unsigned first_warp(const cg::thread_block&) { return 0; }
  WARPLINE_DEVICE static int barrier(const cg::thread_block&) { return 0; }
  WARPLINE_DEVICE static int count(const cg::thread_block&, bool vote) {
    return __syncthreads_count(static_cast<int>(vote));
  }
};

template <int Warps, int FirstWarp, int FirstBarrier, int Teams>
struct group_traits<team<Warps, FirstWarp, FirstBarrier, Teams>>
    : basic_traits<(Warps == 1 ? span::lanes : span::warps), Warps * warp_size> {
  using group = team<Warps, FirstWarp, FirstBarrier, Teams>;
  static constexpr bool owns_barrier = Warps > 1;
  WARPLINE_DEVICE static whole_warp lanes(const group&) { return {}; }
  WARPLINE_DEVICE static unsigned first_warp(const group& g) {
    return FirstWarp + (g.index() * Warps);
  }
  WARPLINE_DEVICE static int barrier(const group& g) {
    return g.is_block() ? 0 : FirstBarrier + g.index();
  }
  WARPLINE_DEVICE static int count(const group& g, bool vote) {
    return g.on_own_barrier(
        [&](auto id) { return ptx::named_count<decltype(id)::value, group::threads>(vote); },
        call_site::here());
  }
};

template <>
struct group_traits<cluster> : basic_traits<span::cluster> {};

template <>
struct group_traits<cg::grid_group> : basic_traits<span::grid> {};

template <class Group>
inline constexpr span reach_of = group_traits<Group>::reach;

template <class Group>
inline constexpr bool within_block = reach_of<Group> <= span::warps;

template <class Group>
WARPLINE_DEVICE auto lanes_of(const Group& group) {
  return group_traits<Group>::lanes(group);
}

template <class Group>
inline constexpr bool is_team = false;
template <int... Numbers>
inline constexpr bool is_team<team<Numbers...>> = true;

template <class Group>
inline constexpr int first_warp_of = 0;
template <int Warps, int FirstWarp, int... Rest>
inline constexpr int first_warp_of<team<Warps, FirstWarp, Rest...>> = FirstWarp;

/// How many equal teams a team is one of.
template <class Group>
inline constexpr unsigned teams_like = 1;
template <int Warps, int FirstWarp, int FirstBarrier, int Teams>
inline constexpr unsigned teams_like<team<Warps, FirstWarp, FirstBarrier, Teams>> = Teams;

/// True in one thread of the group, the same one each time. The whole group calls it.
template <class Group>
WARPLINE_DEVICE bool is_leader(const Group& group) {
  if constexpr (is_team<Group>) {
    return group.warp_rank() == 0 && ptx::elect();
  } else if constexpr (group_traits<Group>::threads >= warp_size) {
    return group.thread_rank() < warp_size && ptx::elect();
  } else {
    return group.thread_rank() == 0;
  }
}

/// Names a collective on the whole block, or more, that only one role would reach.
template <class Group>
WARPLINE_DEVICE void expect_reachable([[maybe_unused]] const Group& group,
                                      [[maybe_unused]] call_site site) {
  if constexpr (is_team<Group>) {
    if (team_access::is_block(group)) detail::expect_outside_roles(site);
  } else if constexpr (::cuda::std::is_same_v<Group, cg::thread_block> || is_beyond_block<Group>) {
    detail::expect_outside_roles(site);
  }
}

/// Every library call synchronises its group through this, so that each is checked and shaken.
template <class Group>
WARPLINE_DEVICE void sync_group(const Group& group, call_site site) {
  if constexpr (is_team<Group>) {
    group.sync(site);
  } else {
    detail::expect_reachable(group, site);
    shake();
    group.sync();
    shake();
  }
}

}  // namespace detail

/// Calls `body(i)` for every i below `count`, spread over the group so that neighbouring threads
/// take neighbouring numbers. `i` has the type of `count`. Nothing is synchronised.
template <class Group, class Index, class Body>
WARPLINE_DEVICE void for_each(const Group& group, Index count, Body body) {
  using counter = decltype(count + 0);  // Holds the size of any group below a grid.
  const counter end = count + 0;
  const auto visit = [&](counter i) {
    auto index = static_cast<Index>(i);  // The body may take a reference.
    body(index);
  };
  if constexpr (constexpr int threads = detail::group_traits<Group>::threads; threads > 0) {
    // Whole rounds have a trip count that does not depend on the rank, so they unroll.
    const auto rank = static_cast<counter>(group.thread_rank());
    const counter rounds = end / threads;
    for (counter round = 0; round < rounds; ++round) visit((round * threads) + rank);
    if (rank < end % threads) visit((rounds * threads) + rank);
  } else {
    using wide = decltype(end + group.thread_rank());
    if (!(0 < end) || static_cast<wide>(group.thread_rank()) >= static_cast<wide>(end)) return;
    const auto step = static_cast<counter>(
        detail::smaller(static_cast<wide>(group.num_threads()), static_cast<wide>(end)));
    // The test comes before the step, which could pass the limit of the type.
    for (auto i = static_cast<counter>(group.thread_rank());; i += step) {
      visit(i);
      if (i >= end - step) break;
    }
  }
}

WARPLINE_END
