// A split barrier for all blocks of a grid.
#pragma once

#include <warpline/core/detail/poll.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/ptx/ordered.cuh>

WARPLINE_BEGIN
namespace detail {
struct grid_barrier_access;
}  // namespace detail

/// A barrier in global memory for a cooperative launch. Zero it once, as `workspace` does: it then
/// serves any number of launches and graph replays of any grid size, one at a time.
class alignas(128) grid_barrier {
 public:
  /// A thread's place in the phases. Every thread of the grid makes every call.
  class handle {
   public:
    handle(const handle&) = delete;
    handle& operator=(const handle&) = delete;

    /// Synchronises the block and releases its writes. It waits for no other block.
    WARPLINE_DEVICE void arrive(WARPLINE_SITE) {
      detail::expect_outside_roles(site);
      detail::sync_block();  // The release below then covers the whole block's writes.
      if (detail::rank_in_block() == 0) {
        // Block 0 adds 2^31 - (blocks - 1) and every other block 1, so a phase adds exactly 2^31.
        // The top bit flips with the last arrival, and the other bits are then zero again, whatever
        // the grid's size.
        const unsigned increment =
            detail::block_in_grid() == 0 ? phase_bit - (detail::grid_blocks() - 1) : 1;
        count_before_ = ptx::atomic<scope::device>(*count_).fetch_add(increment, ptx::release);
      }
    }

    /// Once per arrival. Afterwards all writes made before the arrivals are visible.
    WARPLINE_DEVICE void wait(WARPLINE_SITE) {
      detail::expect_outside_roles(site);
      if (detail::rank_in_block() == 0) await_others(site);
      detail::sync_block();  // Passes the acquire on to the block's other threads.
    }

    /// `arrive`, then `wait`.
    WARPLINE_DEVICE void sync(WARPLINE_SITE) {
      arrive_and_back_off(site);
      wait(site);
    }

   private:
    friend class grid_barrier;
    friend struct detail::grid_barrier_access;

    WARPLINE_DEVICE void arrive_and_back_off(detail::call_site site) {
      arrive(site);
      if (detail::rank_in_block() == 0) {
        // Polls would delay the arrivals, which go to the same L2 line. So an early block first
        // sleeps, the longer the more blocks are missing.
        const unsigned missing = detail::grid_blocks() - arrivals(count_before_);
        if (missing > 64) __nanosleep(missing / 2);
      }
    }

    WARPLINE_DEVICE void await_others(detail::call_site site) const {
      unsigned seen = 0;
      detail::poll<detail::pace::spin>(
          [&] {
            seen = ptx::atomic<scope::device>(*count_).load(ptx::acquire);
            return ((seen ^ count_before_) & phase_bit) != 0;
          },
          [&] {
            detail::fail(site, "", "grid barrier wait timed out|{} of {} blocks arrived",
                         arrivals(seen), detail::grid_blocks());
          },
          [&] { return seen; });
    }

    WARPLINE_DEVICE explicit handle(unsigned* count) : count_(count) {}

    /// How many blocks have arrived in the current phase, given the counter's value.
    WARPLINE_DEVICE static unsigned arrivals(unsigned count) {
      const unsigned low = count & ~phase_bit;
      return low < detail::grid_blocks() ? low : detail::grid_blocks() - (phase_bit - low);
    }

    unsigned* count_;
    unsigned count_before_ = 0;  // The count just before this block's arrival.
  };

  /// Every thread calls it, and keeps the result for as long as it uses the barrier.
  WARPLINE_DEVICE handle open(const detail::cg::grid_group& grid, WARPLINE_SITE) {
    // Without the promise that all blocks are resident a wait could hang, so any build stops here.
    if (!grid.is_valid()) {
      detail::fail(site, "",
                   "a grid barrier needs a cooperative launch; add .cooperative() to the config");
    }
    return handle(&count_);
  }

 private:
  static constexpr unsigned phase_bit = 1U << 31;
  unsigned count_;
};

namespace detail {

struct grid_barrier_access {
  /// The parity of the phase in which the block will arrive next. It cannot change before that.
  WARPLINE_DEVICE static unsigned parity(const grid_barrier::handle& opened) {
    return ptx::atomic<scope::device>(*opened.count_).load(ptx::relaxed) >> 31;
  }

  /// `sync`, which tells every thread the parity of the phase that it ended.
  WARPLINE_DEVICE static unsigned sync_and_tell_parity(grid_barrier::handle& opened,
                                                       call_site site) {
    opened.arrive_and_back_off(site);
    if (rank_in_block() == 0) opened.await_others(site);
    // Also passes the acquire on to the block's other threads.
    const bool odd = __syncthreads_or(static_cast<int>(opened.count_before_ >> 31)) != 0;
    shake();
    return odd ? 1 : 0;
  }
};

}  // namespace detail

WARPLINE_END
