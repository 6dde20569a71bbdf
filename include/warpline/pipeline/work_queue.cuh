// The dynamic schedule: blocks take items as they become free.
#pragma once

#include <warpline/collective/shuffle.cuh>

WARPLINE_BEGIN

/// A counter in global memory from which groups take item numbers as they become free. Zero it
/// once, as `workspace` does. It serves one loop at a time, and resets itself: the next loop may
/// follow in another launch, or after a grid barrier.
class work_queue {
 public:
  /// The schedule of the item numbers that one group draws. It has no `size()`.
  template <class Group>
  class range {
   public:
    struct sentinel {};

    WARPLINE_DEVICE range begin() const {
      if (detail::checked && group_.thread_rank() == 0) queue_->enter(drawers_, site_);
      return *this;
    }
    WARPLINE_DEVICE sentinel end() const { return {}; }
    WARPLINE_DEVICE unsigned operator*() const { return item_; }
    WARPLINE_DEVICE void operator++() {
      item_ = drawers_ + broadcast(group_, drawn_, 0, detail::no_scratch{}, site_);
    }

    WARPLINE_DEVICE bool operator!=(sentinel) {
      if (item_ >= count_) {
        if (detail::checked && group_.thread_rank() == 0) queue_->leave(drawers_);
        return false;
      }
      // The next item is drawn before this one is worked on, to hide the latency. There are exactly
      // `count_` draws in all, so `atomicInc` leaves the counter at zero.
      if (group_.thread_rank() == 0) drawn_ = ::atomicInc(&queue_->drawn_, count_ - 1);
      return true;
    }

   private:
    friend class work_queue;

    /// Each group's first item is its own number, and needs no draw.
    WARPLINE_DEVICE range(const Group& group, work_queue* queue, unsigned count, unsigned own,
                          unsigned groups, detail::call_site site)
        : group_(group),
          queue_(queue),
          count_(count),
          drawers_(detail::grid_blocks() * groups),
          item_((own * detail::grid_blocks()) + detail::block_in_grid()),
          site_(site) {
      static_assert(detail::within_block<Group>, "warpline: a queue's group lies within one block");
      detail::expect_reachable(group, site);
      detail::expect(count <= 1U << 31, site, "a work queue has at most 2^31 items, not {}", count);
      detail::expect(own < groups, site, "group {} is not among a block's {} that share a queue",
                     own, groups);
    }

    Group group_;
    work_queue* queue_;
    unsigned count_;
    unsigned drawers_;
    unsigned item_;
    unsigned drawn_ = 0;
    detail::call_site site_;
  };

  /// For a range-based `for`, by one group of every block, which must not leave the loop early.
  /// Each number below `count`, at most 2^31, goes to exactly one block.
  template <class Group>
  WARPLINE_DEVICE range<Group> items(const Group& group, unsigned count, WARPLINE_SITE) {
    return {group, this, count, 0, 1, site};
  }

  /// Like `items`, but `groups` groups of every block draw, of which the caller's is number `own`.
  template <class Group>
  WARPLINE_DEVICE range<Group> items_per_group(const Group& group, unsigned count, unsigned own,
                                               unsigned groups, WARPLINE_SITE) {
    return {group, this, count, own, groups, site};
  }

  /// Like `items`, but every `thread_block_tile` of this size draws, or every team of a role.
  template <class Group>
  WARPLINE_DEVICE range<Group> items_per_group(const Group& group, unsigned count, WARPLINE_SITE) {
    constexpr unsigned size = detail::group_traits<Group>::threads;
    if constexpr (detail::is_team<Group>) {
      return {
          group, this, count, static_cast<unsigned>(group.index()), detail::team_count_of<Group>,
          site};
    } else if constexpr (size > 0) {
      return {group, this, count, detail::rank_in_block() / size, detail::block_threads() / size,
              site};
    } else {
      static_assert(::cuda::std::is_same_v<Group, detail::cg::thread_block>,
                    "warpline: give a coalesced group's number, and how many share the queue");
      return items(group, count, site);
    }
  }

 private:
  // A checked build counts the groups that enter a loop and those that leave it.
  static constexpr unsigned long long one_left = 1ULL << 32;

  WARPLINE_DEVICE void enter(unsigned drawers, detail::call_site site) {
    detail::expect(
        static_cast<unsigned>(::atomicAdd(&visits_, 1)) < drawers, site,
        "more than {} groups are in a work queue's loop: use items_per_group for several "
        "in a block, end each loop before the next, and never leave one early",
        drawers);
  }

  WARPLINE_DEVICE void leave(unsigned drawers) {
    if (::atomicAdd(&visits_, one_left) / one_left == drawers - 1) ::atomicExch(&visits_, 0);
  }

  unsigned drawn_;
  unsigned long long visits_;
};

WARPLINE_END
