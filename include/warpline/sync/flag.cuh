// A value that one side publishes and the other awaits.
#pragma once

#include <warpline/core/detail/poll.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/ptx/ordered.cuh>

WARPLINE_BEGIN

/// A 32-bit flag in any memory that the threads of `Scope` share. Zeroed bytes are a flag at 0.
/// What was written before `publish(n)` is visible after `await(n)`.
template <scope Scope>
class flag {
 public:
  /// Collective. Sets a flag in shared memory to 0.
  template <class Group>
  WARPLINE_DEVICE void init(const Group& group, WARPLINE_SITE) {
    if (group.thread_rank() == 0) value_ = 0;
    detail::sync_group(group, site);  // Nobody may see the garbage that was there.
  }

  /// One thread calls it. Sets the flag to `value`, and releases that thread's writes.
  WARPLINE_DEVICE void publish(unsigned value = 1) {
    detail::shake();
    ptx::atomic<Scope>(value_).store(value, ptx::release);
    detail::shake();
  }

  /// Collective. Publishes the writes of the whole group.
  template <class Group>
  WARPLINE_DEVICE void publish(const Group& group, unsigned value, WARPLINE_SITE) {
    detail::sync_group(group, site);  // The release below then covers every member's writes.
    if (group.thread_rank() == 0) publish(value);
  }

  /// Whether the flag has reached `value`, counting modulo 2^32. True orders as `await` does.
  WARPLINE_DEVICE bool try_await(unsigned value = 1) const {
    return static_cast<int>(ptx::atomic<Scope>(value_).load(ptx::acquire) - value) >= 0;
  }

  /// Waits until the flag has reached `value`. The publisher must be running, or sure to start.
  WARPLINE_DEVICE void await(unsigned value = 1, WARPLINE_SITE) const {
    detail::poll<detail::pace::back_off>(
        [&] { return try_await(value); },
        [&] {
          detail::fail(site, "",
                       "flag wait timed out|awaited {}, but the last value published is {}", value,
                       ptx::atomic<Scope>(value_).load(ptx::relaxed));
        },
        [&] { return ptx::atomic<Scope>(value_).load(ptx::relaxed); });
  }

  /// Collective. The same wait, in which one thread polls for the whole group.
  template <class Group>
  WARPLINE_DEVICE void await(const Group& group, unsigned value, WARPLINE_SITE) const {
    detail::expect_reachable(group, site);
    if (group.thread_rank() == 0) await(value, site);
    detail::sync_group(group, site);  // Passes the acquire on to the other members.
  }

 private:
  unsigned value_;
};

WARPLINE_END
