// The split arrive/wait barrier.
#pragma once

#include <warpline/group/for_each.cuh>
#include <warpline/ptx/space.cuh>
#include <warpline/sync/detail/mbarrier.cuh>

WARPLINE_BEGIN
namespace detail {
struct barrier_access;
}  // namespace detail

/// A thread's place in the phases of one barrier, for waiting without arriving. Each successful
/// wait moves it on. It must not fall two phases behind.
class phase {
 public:
  /// The barrier's first phase.
  phase() = default;

  /// The phase before the first: one wait passes at once, as a producer needs for empty buffers.
  WARPLINE_DEVICE static phase before_first() {
    phase p;
    p.parity_ = 1;
    return p;
  }

 private:
  friend class barrier;
  friend struct detail::barrier_access;
  unsigned parity_ = 0;
};

/// A barrier in shared memory whose arrival and wait are separate calls. What a thread wrote before
/// it arrived is visible to every thread after the wait for that phase.
class barrier {
 public:
  /// Names the phase that an arrival counted towards.
  class token {
    friend class barrier;
    WARPLINE_DEVICE explicit token(uint64_t state) : state_(state) {}
    uint64_t state_;
  };

  barrier() = default;
  barrier(const barrier&) = delete;
  barrier& operator=(const barrier&) = delete;

  /// Collective over `group`, which holds every thread that will use the barrier. Each phase then
  /// takes `participants` arrivals.
  template <class Group>
  WARPLINE_DEVICE void init(const Group& group, unsigned participants, WARPLINE_SITE) {
    static_assert(detail::within_block<Group>,
                  "warpline: a barrier serves one block or a part of it");
    detail::expect(ptx::is_shared(this), site, "a barrier must be in shared memory");
    detail::expect(participants - 1 < detail::mbarrier::max_participants, site,
                   "a barrier takes 1 to 1048575 participants, not {}", participants);

    if (group.thread_rank() == 0) core_.init(participants);
    detail::sync_group(group, site);  // Nobody may arrive before the barrier exists.
  }

  /// Collective. As above, with every member of `group` as a participant.
  template <class Group>
  WARPLINE_DEVICE void init(const Group& group, WARPLINE_SITE) {
    init(group, group.num_threads(), site);
  }

  /// Collective. Needed before the bytes hold anything else, another barrier included.
  template <class Group>
  WARPLINE_DEVICE void destroy(const Group& group, WARPLINE_SITE) {
    detail::sync_group(group, site);  // Nobody may still be waiting.
    if (group.thread_rank() == 0) core_.destroy();
    detail::sync_group(group, site);  // Nobody may reuse the bytes before that.
  }

  /// Counts one arrival and releases the thread's writes. It never blocks. A thread arrives in a
  /// phase only once the phase before it has ended.
  WARPLINE_DEVICE token arrive() {
    const token own(core_.arrive());
    detail::shake();
    return own;
  }

  /// Arrives, and takes one participant off all later phases.
  WARPLINE_DEVICE void arrive_and_drop() { core_.arrive_and_drop(); }

  /// Blocks until the phase of `t` has ended, and then sees what its participants wrote.
  WARPLINE_DEVICE void wait(const token& t, WARPLINE_SITE) {
    detail::poll<detail::mbarrier::await_pace>([&] { return core_.await_token(t.state_); },
                                               [&] { report(site); });
  }

  /// The same for a thread that does not arrive. It moves `p` on to the next phase.
  WARPLINE_DEVICE void wait(phase& p, WARPLINE_SITE) { wait_at<scope::block>(p, site); }

  /// `wait(arrive())`.
  WARPLINE_DEVICE void arrive_and_wait(WARPLINE_SITE) { wait(arrive(), site); }

  /// Whether the phase of `t` has ended. It never blocks, and true orders memory as `wait` does.
  WARPLINE_DEVICE bool try_wait(token t) { return core_.token_ended(t.state_); }

  /// The same for a `phase`, which moves on if the answer is true.
  WARPLINE_DEVICE bool try_wait(phase& p) {
    const bool ended = core_.ended(p.parity_);
    p.parity_ ^= static_cast<unsigned>(ended);
    return ended;
  }

 private:
  friend struct detail::barrier_access;

  template <scope Scope>
  WARPLINE_DEVICE void wait_at(phase& p, detail::call_site site) {
    detail::poll<detail::mbarrier::await_pace>([&] { return core_.await<Scope>(p.parity_); },
                                               [&] { report(site); });
    p.parity_ ^= 1;
  }

  WARPLINE_DEVICE void report(detail::call_site site) const {
    detail::fail(site, "", "barrier wait timed out|{} of {} participants arrived", core_.arrived(),
                 core_.expected());
  }

  detail::mbarrier core_;
};

namespace detail {

struct barrier_access {
  WARPLINE_DEVICE static mbarrier& core(barrier& bar) { return bar.core_; }
  WARPLINE_DEVICE static void wait_for_peers(barrier& bar, phase& p, call_site site) {
    bar.wait_at<scope::cluster>(p, site);
  }
};

}  // namespace detail
WARPLINE_END
