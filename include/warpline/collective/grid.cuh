// The scratch that carries collectives across the blocks of a grid.
#pragma once

#include <cuda/std/optional>

#include <warpline/collective/dispatch.cuh>
#include <warpline/sync/grid_barrier.cuh>

WARPLINE_BEGIN

template <class State>
class workspace;

/// Global memory for reductions, scans and broadcasts of `T` over a grid. A
/// `workspace<grid_scratch<T>>` owns one. It serves one launch at a time, and needs no clearing.
template <class T>
class alignas(128) grid_scratch {
 public:
  /// The last argument of a grid collective.
  class handle {
   public:
    /// A barrier for the whole grid.
    WARPLINE_DEVICE void sync(WARPLINE_SITE) { barrier_.sync(site); }

   private:
    friend class grid_scratch;
    friend struct detail::across_blocks;
    static constexpr detail::span reach = detail::span::grid;

    WARPLINE_DEVICE handle(grid_scratch& owner, const detail::cg::grid_group& grid,
                           detail::call_site site)
        : owner_(owner), barrier_(owner.barrier_.open(grid, site)) {}

    /// Gives every block's `mine` to every other, and returns a function that reads block i's.
    template <class Word>
    WARPLINE_DEVICE auto exchange(const Word& mine, detail::call_site site) {
      // Calls alternate sides, so a barrier lies between reading a side and writing it again.
      side_ ^= 1;
      Word* slots = owner_.template slots<Word>(side_);
      if (detail::rank_in_block() == 0) slots[detail::block_in_grid()] = mine;
      barrier_.sync(site);
      return [slots](unsigned block) { return slots[block]; };
    }

    grid_scratch& owner_;
    grid_barrier::handle barrier_;
    unsigned side_ = 0;
  };

  /// Every thread of a cooperative launch calls it, once.
  WARPLINE_DEVICE handle open(const detail::cg::grid_group& grid, WARPLINE_SITE) {
    require_room(site);
    return handle(*this, grid, site);
  }

  /// Every thread of any launch calls it, once. The block that finishes last gets the reduction of
  /// all threads' `x`, in rank order, and sees all that the others wrote before; they get nothing.
  template <class Op>
  WARPLINE_DEVICE cuda::std::optional<T> reduce_to_last_block(const T& x, const Op& op,
                                                              WARPLINE_SITE) {
    using low = detail::lower<T, Op>;
    using word = typename low::word;
    const auto block = detail::cg::this_thread_block();
    detail::no_scratch own;
    require_room(site);
    // Its barriers also put the whole block's writes before the release below.
    const word mine = detail::reduce_words(block, low::pack(x), low::op(op), own, site);
    if constexpr (detail::is_one_of<word, int, unsigned> &&
                  cuda::std::is_same_v<decltype(low::op(op)), plus>) {
      // An integer sum rides in the upper half of the counter, which saves the trip for the
      // partials.
      uint64_t tally = 0;
      if (block.thread_rank() == 0) {
        const uint64_t share = (static_cast<uint64_t>(mine) << 32) + 1;
        tally = ptx::fetch_add_acq_rel<scope::device>(&tally_, share) + share;
      }
      tally = detail::broadcast_warps(block, tally, 0, own);  // Passes the acquire on.
      if (static_cast<unsigned>(tally) != detail::grid_blocks()) return {};
      if (block.thread_rank() == 0) tally_ = 0;
      return low::unpack(static_cast<word>(tally >> 32));
    } else {
      word* partials = slots<word>(0);
      bool last = false;
      if (block.thread_rank() == 0) {
        partials[detail::block_in_grid()] = mine;
        // Release publishes this partial, acquire sees the others, and the wrap spares a memset.
        const unsigned others = detail::grid_blocks() - 1;
        last = ptx::fetch_increment_acq_rel<scope::device>(&finished_, others) == others;
      }
      if (__syncthreads_or(static_cast<int>(last)) == 0) return {};  // Passes the acquire on.
      return low::unpack(detail::across_blocks::fold(detail::grid_blocks(), low::op(op),
                                                     [&](unsigned i) { return partials[i]; }));
    }
  }

 private:
  template <class>
  friend class workspace;

  /// Two sides of one slot per block follow the object.
  WARPLINE_HOST_DEVICE size_t side_bytes() const {
    return detail::round_up(capacity_ * detail::slot_bytes<T>, 128);
  }

  template <class Word>
  WARPLINE_DEVICE Word* slots(unsigned side) {
    static_assert(sizeof(Word) <= detail::slot_bytes<T>,
                  "warpline: this scratch is too small for the value's type");
    return reinterpret_cast<Word*>(reinterpret_cast<unsigned char*>(this + 1) +
                                   (side * side_bytes()));
  }

  // Going on would write past the workspace, so any build stops here.
  WARPLINE_DEVICE void require_room(detail::call_site site) const {
    if (detail::grid_blocks() > capacity_) {
      detail::fail(site, "", "the grid has {} blocks but its workspace was made for {}",
                   detail::grid_blocks(), capacity_);
    }
  }

  unsigned capacity_;
  unsigned finished_;
  uint64_t tally_;
  grid_barrier barrier_;
};

WARPLINE_END
