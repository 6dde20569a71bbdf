// The scratch that carries collectives across the blocks of a grid.
#pragma once

#include <cuda/std/optional>

#include <warpline/collective/detail/dispatch.cuh>
#include <warpline/sync/grid_barrier.cuh>

WARPLINE_BEGIN

template <class State>
class workspace;

namespace detail {

/// One thread of the block calls it. False the first time that this block does so in this launch.
WARPLINE_DEVICE bool may_have_reduced_before() {
  __shared__ unsigned mark;
  return ::atomicExch(&mark, block_tag()) == block_tag();
}

}  // namespace detail

/// Global memory for reductions, scans and broadcasts of `T` over a grid. A
/// `workspace<grid_scratch<T>>` owns one. It serves one launch at a time, and needs no clearing.
/// All its state is in that memory, so its calls and its handles may be mixed in any order.
template <class T>
class alignas(256) grid_scratch {
  static_assert(alignof(T) <= 256, "warpline: device memory is aligned to 256 bytes at most");

 public:
  /// The last argument of a grid collective. Every such collective is also a `sync`.
  class handle {
   public:
    /// Every thread of the grid calls it. Afterwards all see what any wrote before.
    WARPLINE_DEVICE void sync(WARPLINE_SITE) { barrier_.sync(site); }

   private:
    friend class grid_scratch;
    friend struct detail::across_blocks;
    static constexpr detail::span reach = detail::span::grid;

    WARPLINE_DEVICE handle(grid_scratch& owner, const detail::cg::grid_group& grid,
                           detail::call_site site)
        : owner_(owner), barrier_(owner.barrier_.open(grid, site)) {}

    /// Which of two sets of entries, or sides, the next call uses; only the block's first thread
    /// gets the answer. It is the parity of the barrier's phase, so a grid barrier always lies
    /// between reading a side and writing it again.
    WARPLINE_DEVICE unsigned next_side() const {
      return detail::rank_in_block() == 0 ? detail::grid_barrier_access::parity(barrier_) : 0;
    }

    /// Gives every block's `mine` to every other, and returns a function that reads block i's.
    template <class Word>
    WARPLINE_DEVICE auto exchange(unsigned side, const Word& mine, detail::call_site site) {
      if (detail::rank_in_block() == 0) owner_.put(side, mine);
      side = detail::grid_barrier_access::sync_and_tell_parity(barrier_, site);
      return [all = owner_.template area<Word>(side)](unsigned block) { return all[block]; };
    }

    /// `mailboxes::exchange`, with the number of the call. A block barrier lies before it.
    template <class Word, class... Arguments>
    WARPLINE_DEVICE auto exchange_by_mail(detail::call_site site, const Arguments&... arguments) {
      static_assert(sizeof(Word) <= detail::entry_bytes<T>,
                    "warpline: this scratch is too small for the value's type");
      last_mail last = remembered();
      if (__any_sync(detail::all_lanes, last.scratch != &owner_) != 0) {
        last.call = owner_.mail().last_call();
        detail::sync_block();  // The block's arrival may change the number, so all have read it.
      }
      const auto total = owner_.mail().exchange(last.call + 1, arguments..., site);
      // The exchange ends in a barrier, so all have read the old value.
      if (detail::rank_in_block() == 0) remembered() = {&owner_, last.call + 1};
      return total;
    }

    grid_scratch& owner_;
    grid_barrier::handle barrier_;
  };

  /// Every thread of a cooperative launch calls it, and passes the result to grid collectives.
  WARPLINE_DEVICE handle open(const detail::cg::grid_group& grid, WARPLINE_SITE) {
    const uint64_t call = detail::rank_in_block() == 0 ? mail().last_call() : 0;
    require_room(site);
    if (detail::rank_in_block() == 0) remembered() = {this, call};
    return handle(*this, grid, site);
  }

  /// Every thread of any launch calls it. The block that finishes last gets the reduction of all
  /// threads' `x`, in rank order, and sees all that the others wrote before; they get nothing.
  ///
  /// A block waits only when it is four calls ahead of another. So a grid whose blocks cannot all
  /// be resident makes at most four calls on one scratch.
  template <class Op>
  WARPLINE_DEVICE ::cuda::std::optional<T> reduce_to_last_block(const T& x, const Op& op,
                                                                WARPLINE_SITE) {
    using packing = detail::contribution<detail::cg::thread_block, T, Op>;
    using word = typename packing::low::word;
    // A 32-bit integer sum is added into the upper half of the tally, by the same atomic that
    // counts the block. The last block then has no partial results to load.
    constexpr bool sum_in_tally = detail::is_one_of<word, int, unsigned> &&
                                  ::cuda::std::is_same_v<decltype(packing::op(op)), plus>;
    const auto block = detail::cg::this_thread_block();
    const bool leads = block.thread_rank() == 0;
    detail::no_scratch own;

    uint64_t ended = 0;
    if (leads) ended = calls_ended();
    require_room(site);
    // Its barriers also put the whole block's writes before the release below.
    const word mine = detail::reduce_words(block, packing::pack(x), packing::op(op), own, site);

    outcome seen{};
    uint64_t call = ended;
    if (leads) {
      // Reading the block's call number would miss L2, so its first call uses `ended` instead. A
      // number that an earlier launch left there is never above `ended`.
      if (detail::may_have_reduced_before())
        call = detail::larger(next_calls()[detail::block_in_grid()], ended);
      if (call - ended >= rounds) wait_for_round(call, site);
      uint64_t addend = 1;
      if constexpr (sum_in_tally) {
        addend += static_cast<uint64_t>(mine) << 32;
      } else {
        put(sides + (call % rounds), mine);
      }
      // Release publishes this block's partial, and acquire sees the others.
      round& current = rounds_[call % rounds];
      const uint64_t tally =
          ptx::atomic<scope::device>(current.tally).fetch_add(addend, ptx::acq_rel) + addend;
      next_calls()[detail::block_in_grid()] = call + 1;
      seen = {static_cast<unsigned>(tally >> 32), static_cast<unsigned short>(call % rounds),
              static_cast<unsigned>(tally) == detail::grid_blocks()};
    }
    seen = detail::broadcast_warps(block, seen, 0, own, site);  // Passes the acquire on.
    if (!seen.last) return {};

    word total = mine;
    if constexpr (sum_in_tally) {
      total = static_cast<word>(seen.sum);
    } else {
      const word* const partials = area<word>(sides + seen.round);
      total = detail::across_blocks::fold(
          detail::grid_blocks(), packing::op(op), [&](unsigned i) { return partials[i]; }, site);
    }
    // One store clears the tally and frees the round, so nobody sees one without the other.
    if (leads) ptx::store_pair(&rounds_[seen.round].tally, 0, call + 1);
    return packing::unpack(total);
  }

 private:
  template <class>
  friend class workspace;

  // The memory after this object. Each area but the mail has an entry for every block:
  //
  //     | mail | next call numbers | side 0 | side 1 | round 0 | round 1 | round 2 | round 3 |
  //                                | without mail    | for reduce_to_last_block              |
  static constexpr unsigned letters_in_side = detail::mailboxes::side_size<detail::entry_bytes<T>>;
  static constexpr size_t mail_bytes = 2 * letters_in_side * sizeof(detail::letter);
  static constexpr unsigned sides = 2;
  static constexpr unsigned rounds = 4;

  /// Calls of `reduce_to_last_block` are numbered through all launches, and call n uses round n %
  /// 4.
  struct alignas(16) round {
    uint64_t tally;  // The blocks that have arrived, in its lower half.
    uint64_t ended;  // One more than the number of the last call that ended here.
  };

  /// The block's copy of one scratch's `last_call()`, which saves each call a trip to L2. `open`
  /// sets it, so it is never garbage. A call on another scratch asks that scratch, and replaces it.
  struct alignas(16) last_mail {
    const grid_scratch* scratch;
    uint64_t call;
  };
  WARPLINE_DEVICE static last_mail& remembered() { return *detail::shared_words<last_mail, 1>(); }

  struct alignas(8) outcome {
    unsigned sum;
    unsigned short round;
    bool last;
  };

  WARPLINE_HOST_DEVICE size_t area_bytes() const {
    return detail::round_up(capacity_ * detail::entry_bytes<T>, 256);
  }
  WARPLINE_HOST_DEVICE size_t counter_bytes() const {
    return detail::round_up(capacity_ * sizeof(uint64_t), 256);
  }
  WARPLINE_HOST_DEVICE size_t bytes() const {
    return sizeof(*this) + mail_bytes + counter_bytes() + ((sides + rounds) * area_bytes());
  }

  WARPLINE_DEVICE detail::mailboxes mail() {
    return {&mail_counter_, reinterpret_cast<detail::letter*>(this + 1), letters_in_side};
  }

  WARPLINE_DEVICE unsigned char* after_mail() {
    return reinterpret_cast<unsigned char*>(this + 1) + mail_bytes;
  }

  WARPLINE_DEVICE uint64_t* next_calls() { return reinterpret_cast<uint64_t*>(after_mail()); }

  template <class Word>
  WARPLINE_DEVICE Word* area(unsigned index) {
    static_assert(sizeof(Word) <= detail::entry_bytes<T> && alignof(Word) <= 256,
                  "warpline: this scratch is too small for the value's type");
    return reinterpret_cast<Word*>(after_mail() + counter_bytes() + (index * area_bytes()));
  }

  template <class Word>
  WARPLINE_DEVICE void put(unsigned index, const Word& mine) {
    ::new (static_cast<void*>(area<Word>(index) + detail::block_in_grid())) Word(mine);
  }

  /// How many calls have ended. They end in order, so that is the largest `ended`. It is exact in a
  /// block's first call. Later it may be too low, which only sends the block to `wait_for_round`.
  WARPLINE_DEVICE uint64_t calls_ended() const {
    uint64_t most = 0;
#pragma unroll
    for (const round& r : rounds_) most = detail::larger(most, r.ended);
    return most;
  }

  WARPLINE_DEVICE void wait_for_round(uint64_t call, detail::call_site site) const {
    detail::poll<detail::pace::back_off>(
        [&] {
          return ptx::atomic<scope::device>(rounds_[call % rounds].ended).load(ptx::relaxed) +
                     rounds >
                 call;
        },
        [&] {
          detail::fail(
              site, "",
              "reduce_to_last_block timed out|another block is {} calls behind; if not all "
              "blocks can be resident, use a second scratch",
              rounds);
        });
  }

  // Going on would write past the workspace, so any build stops here.
  WARPLINE_DEVICE void require_room(detail::call_site site) const {
    if (detail::grid_blocks() > capacity_) {
      detail::fail(site, "", "the grid has {} blocks but its workspace was made for {}",
                   detail::grid_blocks(), capacity_);
    }
  }

  round rounds_[rounds];
  unsigned capacity_;
  grid_barrier barrier_;
  alignas(128) uint64_t mail_counter_;
};

WARPLINE_END
