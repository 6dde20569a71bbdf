// A fair lock.
#pragma once

#include <warpline/core/detail/poll.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/ptx/ordered.cuh>

WARPLINE_BEGIN

/// A first-come, first-served lock for the threads of `Scope`. Zeroed bytes are an unlocked mutex.
/// Any lanes of a warp may contend. It is not recursive.
template <scope Scope>
class mutex {
 public:
  /// Collective. Prepares a mutex in shared memory.
  template <class Group>
  WARPLINE_DEVICE void init(const Group& group, WARPLINE_SITE) {
    if (group.thread_rank() == 0) next_ = serving_ = 0;
    detail::sync_group(group, site);  // Nobody may draw a ticket from garbage.
  }

  /// One thread calls it. Blocks until that thread holds the lock, and then sees what earlier
  /// holders wrote.
  WARPLINE_DEVICE void lock(WARPLINE_SITE) {
    detail::shake();
    const unsigned ticket = ptx::atomic<Scope>(next_).fetch_add(1, ptx::relaxed);
    unsigned ahead = 0;
    detail::poll<detail::pace::spin>(
        [&] {
          ahead = ticket - ptx::atomic<Scope>(serving_).load(ptx::acquire);
          // Threads far back in the queue sleep, so that their polls do not delay the unlock.
          if (ahead > 1) __nanosleep(detail::smaller(ahead - 1, 2048U) * nap_ns);
          return ahead == 0;
        },
        [&] {
          detail::fail(
              site, "",
              "mutex wait timed out|the holder of ticket {} never unlocked; this is ticket {}",
              ticket - ahead, ticket);
        },
        [&] { return ahead; });  // A queue that moves is not a hang, however long.
  }

  /// The holder calls it. Passes the lock, and what it wrote, to the next in the queue.
  WARPLINE_DEVICE void unlock(WARPLINE_SITE) {
    if constexpr (detail::checked) {
      detail::expect(ptx::atomic<Scope>(next_).load(ptx::relaxed) !=
                         ptx::atomic<Scope>(serving_).load(ptx::relaxed),
                     site, "unlock of a mutex that is not locked");
    }
    ptx::atomic<Scope>(serving_).fetch_add(1, ptx::release);
    detail::shake();
  }

  /// Runs `body()` under the lock. Lanes that get here together share one ticket and run in order,
  /// which is far faster than a guard each. `body` must not synchronise with other threads.
  template <class Body>
  WARPLINE_DEVICE void with_lock(Body body, WARPLINE_SITE) {
    const auto lanes = detail::lanes_at(__activemask(), this);
    const unsigned rank = lanes.rank();
    if (rank == 0) lock(site);
    for (unsigned turn = 0; turn < lanes.size(); ++turn) {
      __syncwarp(lanes.mask());  // Hands the lock, and the writes made under it, to the next lane.
      if (turn == rank) body();
    }
    __syncwarp(lanes.mask());  // The release below then covers every lane's writes.
    if (rank == 0) unlock(site);
  }

 private:
  static constexpr unsigned nap_ns = Scope == scope::block ? 32 : 256;
  unsigned next_;
  unsigned serving_;
};

/// Holds a mutex until the end of the scope, for one thread or for a whole group.
template <scope Scope, class Group = void>
class [[nodiscard]] lock_guard {
 public:
  /// Collective, as is the destructor: all members hold the lock together.
  WARPLINE_DEVICE lock_guard(const Group& group, mutex<Scope>& m, WARPLINE_SITE)
      : group_(group), mutex_(m), site_(site) {
    detail::expect_reachable(group, site);
    if (group_.thread_rank() == 0) mutex_.lock(site);
    detail::sync_group(group_, site);  // No member may enter before the lock is held.
  }
  /// Collective. Unlocks once every member has got here.
  WARPLINE_DEVICE ~lock_guard() {
    detail::sync_group(group_, site_);  // No member may still be inside when it is released.
    if (group_.thread_rank() == 0) mutex_.unlock(site_);
  }
  lock_guard(const lock_guard&) = delete;
  lock_guard& operator=(const lock_guard&) = delete;

 private:
  Group group_;
  mutex<Scope>& mutex_;
  detail::call_site site_;
};

/// The guard of a single thread: `lock_guard guard(mutex)`.
template <scope Scope>
class [[nodiscard]] lock_guard<Scope, void> {
 public:
  /// Blocks until the calling thread holds `m`.
  WARPLINE_DEVICE explicit lock_guard(mutex<Scope>& m, WARPLINE_SITE) : mutex_(m) {
    mutex_.lock(site);
  }
  /// Unlocks.
  WARPLINE_DEVICE ~lock_guard() { mutex_.unlock(); }
  lock_guard(const lock_guard&) = delete;
  lock_guard& operator=(const lock_guard&) = delete;

 private:
  mutex<Scope>& mutex_;
};

template <scope Scope>
lock_guard(mutex<Scope>&) -> lock_guard<Scope>;

WARPLINE_END
