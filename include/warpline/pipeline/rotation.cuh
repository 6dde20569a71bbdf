// Turn-taking on the block's hardware barriers, for teams that take equally many turns.
#pragma once

#include <warpline/pipeline/turns.cuh>

WARPLINE_BEGIN

/// The fast form of `turns`, for an inner loop: a turn touches no shared memory. In return no team
/// may leave, and all take the same number of turns. It takes one barrier id for each team, from
/// `FirstBarrier` up, and limits an sm_90 SM to 4 blocks.
template <class Roles, int Role = 1, int FirstBarrier = Roles::next_barrier>
class rotation {
  using role = detail::role_of<Roles, Role>;
  static constexpr int team_count = role::team_count;
  static constexpr int two_teams = 2 * role::warps * detail::warp_size;

 public:
  /// The lowest barrier id left for the kernel's own use.
  static constexpr int next_barrier = FirstBarrier + team_count;
  static_assert(team_count > 1, "warpline: a rotation needs a role of two teams or more");
  static_assert(FirstBarrier > 0 && next_barrier <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");

  /// A team's place in the order. The whole team makes each call.
  class member {
   public:
    using team_type = typename Roles::template team<Role>;  ///< A team of the role.

    member(const member&) = delete;
    member& operator=(const member&) = delete;

    /// Team 0 waits here for the last team's last `pass`, which leaves the barrier ids free.
    WARPLINE_DEVICE ~member() {
      if constexpr (detail::checked) {
        if (team().thread_rank() == 0) order_.taken_[team().index()] = taken_;
      } else if (team().index() == 0) {
        take();  // The last pass must not be left waiting at its barrier.
      }
    }

    /// The caller's team.
    WARPLINE_DEVICE const team_type& team() const { return checked_.team(); }

    /// Waits for the turn, and then sees what the team before wrote.
    WARPLINE_DEVICE void take(WARPLINE_SITE) {
      if constexpr (detail::checked) {
        checked_.take(site);
        ++taken_;
      } else {
        const unsigned since = detail::trace_clock();
        detail::shake();
        ptx::named_sync<two_teams>(FirstBarrier + team().index());
        detail::shake();
        detail::trace_barrier(detail::event::waited_for_turn, since, site,
                              detail::shared_offset(&order_));
      }
    }

    /// Gives the turn to the next team. Never blocks.
    WARPLINE_DEVICE void pass(WARPLINE_SITE) {
      if constexpr (detail::checked) {
        checked_.pass(site);
      } else {
        detail::shake();
        ptx::named_arrive<two_teams>(FirstBarrier + ((team().index() + 1) % team_count));
        detail::trace_mark(detail::event::turn_passed, detail::shared_offset(&order_));
        detail::shake();
      }
    }

   private:
    friend struct detail::runner;

    WARPLINE_DEVICE member(rotation& order, team_type own)
        : order_(order), checked_(order.checked_, own) {
      if (!detail::checked && own.index() == team_count - 1) pass();
    }

    static constexpr bool finishes_alone = false;
    WARPLINE_DEVICE bool finish() { return !detail::checked || checked_.finish(); }

    rotation& order_;
    typename turns<Roles, Role>::member checked_;
    unsigned taken_ = 0;
  };

 private:
  friend struct detail::runner;
  template <class...>
  friend struct detail::channel_list;

  using roles_type = Roles;
  static constexpr bool spans_cluster = false;
  template <int Index>
  using handle = ::cuda::std::conditional_t<Index == Role, member, void>;

  WARPLINE_DEVICE void init(detail::call_site site) {
    if constexpr (detail::checked) checked_.init(site);
  }

  WARPLINE_DEVICE void destroy() {
    if constexpr (detail::checked) {
      for (int i = 1; i < team_count; ++i) {
        detail::expect(taken_[i] == taken_[0], detail::call_site::here(),
                       "team {} of a rotation took {} turns, but team 0 took {}", i, taken_[i],
                       taken_[0]);
      }
      checked_.destroy();
    }
  }

  // A named barrier cannot time out, so a checked build takes its turns through `turns`, and counts
  // them.
  turns<Roles, Role> checked_;
  unsigned taken_[team_count];
};

WARPLINE_END
