// The end of a ring at which stages are read.
#pragma once

#include <warpline/pipeline/stage.cuh>
#include <warpline/pipeline/turns.cuh>

WARPLINE_BEGIN

template <int Stages, class Roles, class Stage, class... Options>
class pipeline;

namespace detail {

/// The reading role's handle; `pipeline::consumer` names it. The whole team makes each call. If the
/// role returns early, the rest of the stages are dropped for it.
template <class Ring>
class ring_consumer {
  using consumer_team = typename Ring::consumer_team;
  using stage = typename Ring::stage;
  using reader = typename Ring::reader;
  static constexpr int stage_count = Ring::stage_count;
  static constexpr bool taking_turns = Ring::taking_turns;
  static constexpr unsigned reach = stage_count / 4;

 public:
  ring_consumer(const ring_consumer&) = delete;
  ring_consumer& operator=(const ring_consumer&) = delete;

  /// The caller's team, which is the group for collectives inside the role.
  WARPLINE_DEVICE const consumer_team& team() const { return turn_.team_; }

  /// Waits for the next stage to be full. Several may be held at once.
  [[nodiscard]] WARPLINE_DEVICE stage next(WARPLINE_SITE) {
    wait(site);
    if constexpr (checked) {
      if (at_end()) {
        detail::fail(site, reader::name(),
                     "the consumer asked for stage {}, pass {}, but the producer returned after "
                     "filling {} stages",
                     at().index, at().count / stage_count, at().count);
      }
    }
    return take();
  }

  /// Waits until the next stage is full (true) or the producer has returned without it (false).
  WARPLINE_DEVICE bool more(WARPLINE_SITE) {
    wait(site);
    if (reach < 2 || at().count - vouched_from_ >= reach) {
      if constexpr (reach >= 2) look_ahead();
      if (at_end()) return false;
    }
    return true;
  }

  /// A range of the stages until the producer returns. Each is released after its iteration.
  WARPLINE_DEVICE detail::stage_range<ring_consumer, stage, false> stages(WARPLINE_SITE) {
    return {*this, 0, site};
  }
  /// The same for the next `count` stages. In both, a stage that was moved away stays held.
  WARPLINE_DEVICE detail::stage_range<ring_consumer, stage, true> stages(int64_t count,
                                                                         WARPLINE_SITE) {
    return {*this, count, site};
  }

  /// Releases the next `count` stages unread.
  WARPLINE_DEVICE void drop(int count = 1, WARPLINE_SITE) {
    for (int i = 0; i < count; ++i) next(site).release();
  }

  /// With `in_turns`: waits for the turn, and goes on from where the last team stopped.
  WARPLINE_DEVICE void take_turn(WARPLINE_SITE) {
    static_assert(taking_turns, "warpline: this pipeline needs the in_turns option");
    turn_.take(site);
    turn_.read_baton();
  }

  /// With `in_turns`: leaves the following stages to the next team. Held stages stay held.
  WARPLINE_DEVICE void pass_turn(WARPLINE_SITE) {
    static_assert(taking_turns, "warpline: this pipeline needs the in_turns option");
    turn_.pass(site);
  }

 private:
  friend struct runner;
  template <class, class, bool>
  friend class stage_range;

  WARPLINE_DEVICE ring_consumer(Ring& ring, consumer_team own)
      : ring_(ring), turn_(ring.order_, own) {
    ring.trace_handle(event::reads_ring);
    if constexpr (Ring::is_sliced) {
      const unsigned first = cluster::block_rank() & ~(ring.sharers_ - 1);
      if (ptx::lane() < ring.sharers_) peer_ = static_cast<int>(first + ptx::lane());
    }
  }

  // The position is kept in the baton, which is passed on with the turn.
  WARPLINE_DEVICE position& at() { return turn_.baton_.at; }
  WARPLINE_DEVICE mbarrier& full() { return ring_.full_[at().index]; }
  WARPLINE_DEVICE bool at_end() { return ring_.notes_[at().index].is_end(); }

  WARPLINE_DEVICE void wait(call_site site) {
    detail::expect(!taking_turns || turn_.holding_, site,
                   "a team read an in_turns pipeline without holding the turn");
    const trace_moment since = trace_now();
    detail::poll<mbarrier::await_pace>(
        [&] { return full().await(at().parity); },
        [&] {
          detail::fail(
              site, reader::name(),
              "pipeline wait timed out|stage {}, pass {}: {} of {} warps committed the stage",
              at().index, at().count / stage_count, full().arrived(), full().expected());
        });
    detail::trace_wait(event::waited_for_full, since, site, detail::shared_offset(&full()));
  }

  /// Reading a stage's note delays its use, which shows in a deep ring of small stages. Nothing
  /// follows the end, so one full stage further on vouches for the `reach` before it.
  WARPLINE_DEVICE void look_ahead() {
    const unsigned index = at().index + reach;
    const bool wraps = index >= stage_count;
    mbarrier& later = ring_.full_[wraps ? index - stage_count : index];
    // Set either way, or an old value would vouch again when the count wraps.
    vouched_from_ = at().count - (later.ended(at().parity ^ (wraps ? 1 : 0)) ? 0 : reach);
  }

  WARPLINE_DEVICE stage take() {
    const unsigned index = at().index;
    at().template advance<stage_count>();
    return stage(ring_.stages_[index], ring_.empty_[index], ring_.notes_[index], Ring::readers,
                 peer_);
  }

  static constexpr bool finishes_alone = !taking_turns;
  template <class Report>
  WARPLINE_DEVICE void finish_alone(Report report) {
    for (;; take().release()) {
      detail::poll<mbarrier::await_pace>([&] { return full().await(at().parity); }, report);
      if (at_end()) return;
    }
  }

  WARPLINE_DEVICE bool finish() {
    if constexpr (taking_turns) {
      if (!turn_.finish()) return false;
      if (turn_.has_left()) return true;  // The last team to leave drains the ring.
    }
    // Draining also keeps the block alive until every copy into it has landed.
    while (detail::whole_warp_saw(full().ended(at().parity))) {
      if (at_end()) return true;
      take().release();
    }
    return false;
  }

  Ring& ring_;
  typename Ring::order::member turn_;
  unsigned vouched_from_ = 0 - reach;
  int peer_ = -1;
};

}  // namespace detail
WARPLINE_END
