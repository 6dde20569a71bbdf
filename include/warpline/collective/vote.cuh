// Votes over a group up to a block. All members call, and get the same answer.
#pragma once

#include <warpline/collective/scan.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Lanes>
WARPLINE_DEVICE unsigned ballot(Lanes lanes, bool vote) {
  return __ballot_sync(lanes.mask(), static_cast<int>(vote)) & lanes.mask();
}

struct count_fn {
  template <class Group>
  WARPLINE_DEVICE int operator()(const Group& group, bool vote, WARPLINE_SITE) const {
    static_assert(within_block<Group>,
                  "warpline: votes reach a block at most; reduce an int beyond it");
    detail::expect_reachable(group, site);
    shake();
    if constexpr (reach_of<Group> == span::lanes) {
      return __popc(detail::ballot(detail::lanes_of(group), vote));
    } else if constexpr (group_traits<Group>::owns_barrier) {
      const int votes = group_traits<Group>::count(group, vote, site);
      shake();
      return votes;
    } else {
      no_scratch own;
      return detail::reduce_warps(group, static_cast<int>(vote), plus{}, own, site);
    }
  }
};

template <bool All>
struct any_or_all_fn {
  template <class Group>
  WARPLINE_DEVICE bool operator()(const Group& group, bool vote, WARPLINE_SITE) const {
    return (count_fn{}(group, vote != All, site) == 0) == All;
  }
};

struct rank_among_true_fn {
  template <class Group>
  WARPLINE_DEVICE scan_result<int> operator()(const Group& group, bool vote, WARPLINE_SITE) const {
    static_assert(within_block<Group>,
                  "warpline: votes reach a block at most; scan an int beyond it");
    if constexpr (reach_of<Group> == span::lanes) {
      shake();
      const unsigned votes = detail::ballot(detail::lanes_of(group), vote);
      return {__popc(votes & ptx::lanes_below()), __popc(votes)};
    } else {
      return exclusive_scan_fn<true>{}(group, static_cast<int>(vote), 0, plus{}, no_scratch{},
                                       site);
    }
  }
};

}  // namespace detail

/// Collective, up to a block. `count(group, vote)` is the number of members that voted true.
WARPLINE_FUNCTION_OBJECT detail::count_fn count{};

/// Collective, up to a block. `any(group, vote)` is whether any member voted true.
WARPLINE_FUNCTION_OBJECT detail::any_or_all_fn<false> any{};
/// Collective, up to a block. `all(group, vote)` is whether every member voted true.
WARPLINE_FUNCTION_OBJECT detail::any_or_all_fn<true> all{};

/// Collective, up to a block. In `rank_among_true(group, vote)`, `value` counts the true votes of
/// the ranks below the caller's, and `total` those of the whole group.
WARPLINE_FUNCTION_OBJECT detail::rank_among_true_fn rank_among_true{};

WARPLINE_END
