// The one loop in which the library waits: it backs off, and a checked build bounds it.
#pragma once

#include <warpline/core/detail/check.cuh>
#include <warpline/core/detail/shake.cuh>

WARPLINE_BEGIN
namespace detail {

enum class pace : unsigned char {
  spin,     ///< Never sleep: the test blocks by itself, or one warp polls global memory.
  back_off  ///< Sleep between tests, so that waiting warps do not slow the one they wait for.
};

/// For a wait that has no sign of progress of its own.
struct no_progress {
  WARPLINE_DEVICE constexpr unsigned operator()() const { return 0; }
};

#ifdef WARPLINE_CHECKED

/// Changes whenever a phase of one of the block's barriers ends. It starts as garbage.
WARPLINE_DEVICE unsigned* block_progress() {
  __shared__ unsigned phases_ended;
  return &phases_ended;
}

WARPLINE_DEVICE void note_progress() { ::atomicAdd(block_progress(), 1); }

/// Measures how long nothing has moved. A gap between two polls counts as 16 ms at most, so a long
/// pause in a debugger, or a preemption, cannot use up the limit.
class watchdog {
 public:
  template <class Progress>
  WARPLINE_DEVICE bool expired(Progress progress) {
    const unsigned gap_us = (clock_ns() - last_ns_) / 1000;
    if (gap_us < 100) return false;
    last_ns_ += gap_us * 1000;
    const unsigned now = ::atomicAdd(block_progress(), 0) + progress();
    waited_us_ = now == seen_ ? waited_us_ + detail::smaller(gap_us, 16'000U) : 0;
    seen_ = now;
    return waited_us_ > file_check_state.wait_limit_us;
  }

 private:
  unsigned last_ns_ = clock_ns();
  unsigned waited_us_ = 0;
  unsigned seen_ = 0;
};

#else

WARPLINE_DEVICE void note_progress() {}

struct watchdog {
  template <class Progress>
  WARPLINE_DEVICE static constexpr bool expired(Progress) {
    return false;
  }
};

#endif

/// Polls until `ready()`. A checked build calls `report()`, which must `fail`, once neither
/// `progress()` nor any barrier of the block has changed for the length of its limit.
template <pace Pace, class Ready, class Report, class Progress = no_progress>
WARPLINE_DEVICE void poll(Ready ready, [[maybe_unused]] Report report,
                          [[maybe_unused]] Progress progress = {}) {
  shake();
  if (!checked || !ready()) {  // The first test does not read the clock.
    [[maybe_unused]] unsigned nap_ns = 0;
    for ([[maybe_unused]] watchdog dog; !ready();) {
      if constexpr (Pace == pace::back_off) {
        // A short wait never sleeps, and a long one oversleeps by a small fraction of its length.
        nap_ns = detail::smaller(nap_ns + 8, 256U);
        if (nap_ns > 32) __nanosleep(nap_ns);
      }
      if constexpr (checked) {
        if (dog.expired(progress)) report();
      }
    }
  }
  shake();
}

}  // namespace detail
WARPLINE_END
