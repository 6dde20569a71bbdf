// Turn-taking between the teams of one role.
#pragma once

#include <warpline/pipeline/detail/position.cuh>
#include <warpline/pipeline/run.cuh>
#include <warpline/sync/detail/mbarrier.cuh>

WARPLINE_BEGIN

template <int Stages, class Roles, class Stage, class... Options>
class pipeline;
template <class Roles, int Role, int FirstBarrier>
class rotation;

namespace detail {
template <class Ring>
class ring_consumer;
}  // namespace detail

/// Shared memory that gives the teams of role `Role` the turn one after another, team 0 first.
/// What a team wrote before passing the turn is visible to the next.
template <class Roles, int Role = 1>
class turns {
  using role = detail::role_of<Roles, Role>;
  static constexpr int team_count = role::team_count;

  /// The state that each team passes to the next with the turn.
  struct baton {
    unsigned gone;        // One bit per team that has left.
    detail::position at;  // The next stage of an `in_turns` ring.
  };

 public:
  /// A team's place in the order. The whole team makes each call.
  class member {
   public:
    using team_type = typename Roles::template team<Role>;  ///< A team of the role.

    member(const member&) = delete;
    member& operator=(const member&) = delete;

    /// The caller's team.
    WARPLINE_DEVICE const team_type& team() const { return team_; }

    /// Waits for the turn, and then sees what the team before wrote.
    WARPLINE_DEVICE void take(WARPLINE_SITE) {
      detail::expect(!holding_ && !has_left(), site,
                     "a team took the turn while holding it, or after leaving");
      const unsigned since = detail::trace_clock();
      if (alone()) {
        // All other teams have left. The team's warps must still see what each wrote in the last
        // turn.
        team_.sync(site);
      } else {
        detail::poll<detail::mbarrier::await_pace>([&] { return mine().await(parity_); },
                                                   [&] { report(site); });
        parity_ ^= 1;
        unread_ = true;
      }
      detail::trace_barrier(detail::event::waited_for_turn, since, site,
                            detail::shared_offset(&order_));
      holding_ = true;
    }

    /// Gives the turn to the next team that has not left. Never blocks.
    WARPLINE_DEVICE void pass(WARPLINE_SITE) {
      detail::expect(holding_, site, "a team passed a turn that it does not hold");
      holding_ = false;
      detail::trace_mark(detail::event::turn_passed, detail::shared_offset(&order_));
      read_baton();
      if (alone()) return;
      int next = (team_.index() + 1) % team_count;
      while (team_count > 2 && (baton_.gone >> next & 1) != 0) next = (next + 1) % team_count;
      if (team_.thread_rank() == 0) order_.batons_[next] = baton_;
      order_.ready_[next].arrive_warp();
      detail::shake();
    }

    /// Takes the team out of the order, at its next turn. Returning from the role does the same.
    WARPLINE_DEVICE void leave(WARPLINE_SITE) {
      const unsigned since = detail::trace_clock();
      detail::poll<detail::pace::back_off>([&] { return finish(); }, [&] { report(site); });
      // Not `trace_wait`, whose moment would be stale: passing the turn on is an event too.
      detail::trace_barrier(detail::event::waited_to_leave, since, site);
    }

   private:
    friend struct detail::runner;
    template <class>
    friend class detail::ring_consumer;
    template <class, int, int>
    friend class rotation;

    WARPLINE_DEVICE member(turns& order, team_type own)
        : order_(order), team_(own), parity_(own.index() == 0 ? 1 : 0) {}

    WARPLINE_DEVICE detail::mbarrier& mine() const { return order_.ready_[team_.index()]; }
    WARPLINE_DEVICE unsigned bit() const { return 1U << team_.index(); }
    WARPLINE_DEVICE bool has_left() const { return (baton_.gone & bit()) != 0; }
    WARPLINE_DEVICE bool alone() const {
      return (baton_.gone | bit()) == detail::all_lanes >> (32 - team_count);
    }

    /// Reads the baton, if one has arrived. `take` does not, so that a turn's first instructions
    /// need not wait for the load.
    WARPLINE_DEVICE void read_baton() {
      if (unread_) baton_ = order_.batons_[team_.index()];
      unread_ = false;
    }

    WARPLINE_DEVICE bool finish() {
      if (has_left() || alone()) return true;
      if (!holding_) {
        if (!detail::whole_warp_saw(mine().ended(parity_))) return false;
        holding_ = unread_ = true;
      }
      read_baton();
      if (alone()) return true;
      baton_.gone |= bit();
      pass();
      return true;
    }
    static constexpr bool finishes_alone = false;

    WARPLINE_DEVICE void report(detail::call_site site) const {
      detail::fail(
          site, role::name(),
          "turn wait timed out|team {}: {} of {} warps of the team before it passed the turn",
          team_.index(), mine().arrived(), mine().expected());
    }

    turns& order_;
    team_type team_;
    baton baton_ = {};
    unsigned parity_;
    bool holding_ = false;
    bool unread_ = false;
  };

 private:
  friend struct detail::runner;
  template <class...>
  friend struct detail::channel_list;
  template <int, class, class, class...>
  friend class pipeline;
  template <class, int, int>
  friend class rotation;

  using roles_type = Roles;
  static constexpr bool spans_cluster = false;
  template <int Index>
  using handle = ::cuda::std::conditional_t<Index == Role, member, void>;

  WARPLINE_DEVICE void init(detail::call_site) {
    if (ptx::lane() < team_count) ready_[ptx::lane()].init_warps(role::warps);
    if (ptx::lane() == 0) batons_[0] = {};
  }
  WARPLINE_DEVICE void destroy() {
    if (ptx::lane() < team_count) ready_[ptx::lane()].destroy();
  }

  detail::mbarrier ready_[team_count];
  baton batons_[team_count];  // One each, so that a slow warp can still read its own.
};

WARPLINE_END
