// Passing values between the members of a group.
#pragma once

#include <warpline/collective/detail/dispatch.cuh>

WARPLINE_BEGIN
namespace detail {

struct shuffle_fn {
  template <class Group, class T>
  WARPLINE_DEVICE T operator()(const Group& group, const T& x, unsigned from, WARPLINE_SITE) const {
    static_assert(reach_of<Group> == span::lanes,
                  "warpline: shuffle works within one warp; use broadcast beyond it");
    require_value<T>();
    detail::expect(from < group.num_threads(), site, "rank {} is not in a group of {}", from,
                   group.num_threads());
    shake();
    const auto lanes = detail::lanes_of(group);
    return detail::from_lane(lanes, x, lanes.lane_of(from));
  }
};

struct broadcast_fn {
  template <class Group, class T, class Scratch = no_scratch>
  WARPLINE_DEVICE T operator()(const Group& group, const T& x, unsigned root = 0,
                               [[maybe_unused]] Scratch&& given = {}, WARPLINE_SITE) const {
    require_value<T>();
    require_scratch<Group, ::cuda::std::decay_t<Scratch>>();
    detail::expect_reachable(group, site);
    detail::expect(root < group.num_threads(), site, "rank {} is not in a group of {}", root,
                   group.num_threads());
    if constexpr (reach_of<Group> == span::lanes) {
      return shuffle_fn{}(group, detail::read_once(x), root, site);
    } else if constexpr (reach_of<Group> == span::warps) {
      return detail::broadcast_warps(group, detail::read_once(x), root, given, site);
    } else {
      return across_blocks::broadcast<Group>(detail::read_once(x), root, given, site);
    }
  }
};

struct match_fn {
  template <class Group, class T>
  WARPLINE_DEVICE cg::coalesced_group operator()(const Group& group, const T& x) const {
    static_assert(reach_of<Group> == span::lanes, "warpline: match works within one warp");
    require_value<T>();
    shake();
    const words<T> w(x);
    unsigned label = w.at[0];
    if constexpr (words<T>::count > 1) {  // The mask of the equal lanes is then the label.
      const unsigned members = detail::lanes_of(group).mask();
      label = members;
#pragma unroll
      for (int i = 0; i < words<T>::count; ++i) label &= __match_any_sync(members, w.at[i]);
    }
    if constexpr (is_team<Group>) {
      return cg::labeled_partition(cg::tiled_partition<warp_size>(cg::this_thread_block()), label);
    } else {
      return cg::labeled_partition(group, label);
    }
  }
};

}  // namespace detail

/// `shuffle(group, x, from)` returns the `x` of rank `from`, which each member chooses for itself.
/// All members call it. The group lies within a warp, and `x` may have any size.
WARPLINE_FUNCTION_OBJECT detail::shuffle_fn shuffle{};

/// `broadcast(group, x[, root[, scratch]])` returns the `x` of rank `root`. All members call it,
/// with the same `root`. A cluster or grid needs its opened scratch.
WARPLINE_FUNCTION_OBJECT detail::broadcast_fn broadcast{};

/// `match(group, x)` returns the group of the members whose `x` has the same bytes, padding
/// included. All members call it. The group lies within a warp.
WARPLINE_FUNCTION_OBJECT detail::match_fn match{};

WARPLINE_END
