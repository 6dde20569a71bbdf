// Votes over a group up to a block. All members call, and get the same answer. A vote is one
// `bool`, or `items` of them.
#pragma once

#include <warpline/collective/scan.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Lanes>
WARPLINE_DEVICE unsigned ballot(Lanes lanes, bool vote) {
  return __ballot_sync(lanes.mask(), static_cast<int>(vote)) & lanes.mask();
}

/// 1 for each true item of the sequence, and 0 for every other position.
template <class Group, class T, int N, class Arrangement>
WARPLINE_DEVICE items<int, N, Arrangement> ones_where(const Group& group,
                                                      const items<T, N, Arrangement>& votes) {
  auto ones = detail::padded(group, votes.map([](const T& vote) { return vote ? 1 : 0; }), 0);
  ones.limit = {};
  return ones;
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

  template <class Group, class T, int N, class Arrangement>
  WARPLINE_DEVICE int operator()(const Group& group, const items<T, N, Arrangement>& votes,
                                 WARPLINE_SITE) const {
    no_scratch own;
    return detail::reduce_items(group, detail::ones_where(group, votes), plus{}, own, site);
  }
};

template <bool All>
struct any_or_all_fn {
  template <class Group>
  WARPLINE_DEVICE bool operator()(const Group& group, bool vote, WARPLINE_SITE) const {
    return (count_fn{}(group, vote != All, site) == 0) == All;
  }

  template <class Group, class T, int N, class Arrangement>
  WARPLINE_DEVICE bool operator()(const Group& group, const items<T, N, Arrangement>& votes,
                                  WARPLINE_SITE) const {
    const auto against = votes.map([](const T& vote) { return static_cast<bool>(vote) != All; });
    const int found = detail::fold_as_tree<0, N>(detail::ones_where(group, against), bit_or{});
    return (*this)(group, (found != 0) != All, site);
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

  template <class Group, class T, int N, class Arrangement>
  WARPLINE_DEVICE scan_result<items<int, N, Arrangement>, int> operator()(
      const Group& group, const items<T, N, Arrangement>& votes, WARPLINE_SITE) const {
    auto ranks = detail::ones_where(group, votes);
    int total = 0;
    if constexpr (same_positions<Group, N, Arrangement, warp_striped>) {
      // Item i of a warp's lanes are neighbours, so one ballot ranks them.
      shake();
      const auto lanes = detail::lanes_in_own_warp(group);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const unsigned row = detail::ballot(lanes, ranks[i] != 0);
        ranks[i] = total + __popc(row & ptx::lanes_below());
        total += __popc(row);
      }
      if constexpr (reach_of<Group> == span::warps) {
        const int warps_own = ptx::lane() == 0 ? total : 0;
        const auto s = inclusive_scan_fn<true>{}(group, warps_own, plus{}, no_scratch{}, site);
#pragma unroll
        for (int i = 0; i < N; ++i) ranks[i] += s.value - total;
        total = s.total;
      }
    } else {
      const auto s = exclusive_scan_fn<true>{}(group, ranks, 0, plus{}, no_scratch{}, site);
      ranks = s.value;
      total = s.total;
    }
    ranks.limit = votes.limit;
    return {ranks, total};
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
/// the ranks below the caller's, and `total` those of the whole group. For `items` of votes,
/// `value` is items.
WARPLINE_FUNCTION_OBJECT detail::rank_among_true_fn rank_among_true{};

WARPLINE_END
