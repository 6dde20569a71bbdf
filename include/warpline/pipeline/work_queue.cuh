// The work-stealing schedule.
#pragma once

#include <warpline/collective/shuffle.cuh>

WARPLINE_BEGIN

/// A counter in global memory from which blocks take item numbers as they become free. Zero it
/// once, as `workspace` does. It serves one loop per launch, one launch at a time, and resets
/// itself.
class work_queue {
 public:
  template <class Group>
  class range {
   public:
    struct sentinel {};

    WARPLINE_DEVICE range begin() const { return *this; }
    WARPLINE_DEVICE sentinel end() const { return {}; }
    WARPLINE_DEVICE unsigned operator*() const { return item_; }
    WARPLINE_DEVICE void operator++() { item_ = detail::grid_blocks() + broadcast(group_, drawn_); }

    WARPLINE_DEVICE bool operator!=(sentinel) {
      if (item_ >= count_) return false;
      // Drawn an item early, to hide the latency. One draw per item wraps the counter to zero.
      if (group_.thread_rank() == 0) drawn_ = atomicInc(counter_, count_ - 1);
      return true;
    }

   private:
    friend class work_queue;
    WARPLINE_DEVICE range(const Group& group, unsigned* counter, unsigned count)
        : group_(group), counter_(counter), count_(count) {}

    Group group_;
    unsigned* counter_;
    unsigned count_;
    unsigned item_ = detail::block_in_grid();
    unsigned drawn_ = 0;
  };

  /// For a range-based `for`, by one group of every block, which must not leave the loop early.
  /// Each number below `count`, at most 2^31, goes to exactly one block.
  template <class Group>
  WARPLINE_DEVICE range<Group> items(const Group& group, unsigned count) {
    return {group, &drawn_, count};
  }

 private:
  unsigned drawn_;
};

WARPLINE_END
