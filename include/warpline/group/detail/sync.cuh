// Synchronising any group, and choosing one thread of it.
#pragma once

#include <warpline/group/detail/traits.cuh>

WARPLINE_BEGIN
namespace detail {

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

/// `expect_outside_roles`, if `group` is the whole block or more.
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
    if constexpr (::cuda::std::is_same_v<Group, cg::thread_block>) ptx::rejoin_warp();
    group.sync();
    shake();
  }
}

/// `sync_group` for warps that have called `ptx::rejoin_warp` and not branched apart since.
/// Shuffles may overlap this barrier. Checks and shaking do branch, so with those it is
/// `sync_group`.
template <class Group>
WARPLINE_DEVICE void sync_rejoined(const Group& group, call_site site) {
  if constexpr (checked || shaken) {
    detail::sync_group(group, site);
  } else if constexpr (is_team<Group>) {
    team_access::sync_rejoined(group, site);
  } else {
    group.sync();
  }
}

}  // namespace detail
WARPLINE_END
