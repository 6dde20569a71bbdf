// One view of the Cooperative Groups types and of the library's own groups.
#pragma once

#include <warpline/group/cluster.cuh>
#include <warpline/group/detail/cooperative_groups.cuh>
#include <warpline/group/detail/lane_sets.cuh>
#include <warpline/group/team.cuh>

WARPLINE_BEGIN
namespace detail {

/// How far a group extends: within one warp, over warps of one block, a cluster or a grid.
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

/// Whether `Group` is a cluster or a grid. It accepts types without traits, since a flag or a lock
/// takes anything that has a `sync`.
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
  WARPLINE_DEVICE static int count(const cg::thread_block&, bool vote, call_site) {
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
  WARPLINE_DEVICE static int count(const group& g, bool vote, call_site site) {
    return g.on_own_barrier(
        [&](auto id) { return ptx::named_count<decltype(id)::value, group::threads>(vote); }, site);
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
inline constexpr unsigned team_count_of = 1;
template <int Warps, int FirstWarp, int FirstBarrier, int Teams>
inline constexpr unsigned team_count_of<team<Warps, FirstWarp, FirstBarrier, Teams>> = Teams;

}  // namespace detail
WARPLINE_END
