// Words that the blocks of a grid post to each other, and that are their own flags.
//
// A grid collective is also a barrier, and the release of a barrier alone takes longer than a trip
// to L2 and back. So the words do not wait for it. Between two block barriers:
//
//   first warp     posts, and then does as the next
//   next warps     pause, collect the blocks' words, and combine them
//   last warp      releases and arrives, and waits for all arrivals
#pragma once

#include <warpline/collective/detail/reduce_warps.cuh>
#include <warpline/core/detail/poll.cuh>
#include <warpline/ptx/ordered.cuh>

WARPLINE_BEGIN
namespace detail {

/// Eight bytes of a word, and the number of the call that posted them. One access moves both.
/// Calls are numbered from 1 through all launches, so letters never need clearing.
struct alignas(16) letter {
  uint64_t bytes;
  uint64_t call;
};

template <size_t Bytes>
inline constexpr unsigned letters_for = (Bytes + 7) / 8;

/// A view of a counter of arrivals and two sides of letters, which calls use alternately. A block
/// posts to a side again only after all have arrived at the next call, and so have read this one.
class mailboxes {
 public:
  // Every block reads every letter, so the traffic grows with the square of the grid. Beyond that
  // of `most_blocks` with a letter each, plain loads through L1 after a barrier are faster.
  static constexpr unsigned most_blocks = 400;
  static constexpr size_t most_bytes = 128;

  /// The letters in a side, for words of up to `Bytes`.
  template <size_t Bytes>
  static constexpr unsigned side_size =
      most_blocks * letters_for<detail::smaller(Bytes, most_bytes)>;

  WARPLINE_DEVICE mailboxes(uint64_t* counter, letter* first, unsigned letters_in_side)
      : counter_(counter), first_(first), letters_in_side_(letters_in_side) {}

  /// Whether this launch should exchange such words, of up to `most_bytes`, by mail.
  template <class Word>
  WARPLINE_DEVICE static bool suit() {
    const unsigned blocks = grid_blocks();
    return blocks <= detail::smaller(most_blocks, batch<Word> * collectors()) &&
           blocks * blocks * letters_for<sizeof(Word)> <= most_blocks * most_blocks;
  }

  /// The number of the block's last call. It cannot change before the block arrives at the next.
  WARPLINE_DEVICE uint64_t last_call() const {
    return ptx::load_counter<false>(counter_) / per_call;
  }

  /// The whole block calls it, after a barrier. The first warp alone calls `own_word()`, and its
  /// first lane's is posted. Returns `term(i, word of block i)` of all blocks, combined in order by
  /// `op`, whose identity is `none`. Afterwards the block sees what any wrote before the call.
  template <class OwnWord, class Term, class Out, class Op>
  WARPLINE_DEVICE Out exchange(uint64_t call, OwnWord own_word, Term term, const Out& none, Op op,
                               call_site site) const {
    using word = decltype(own_word());
    using entry = padded_entry<Out, 0>;
    const warp_entries<Out, sizeof(entry)> totals{
        reinterpret_cast<unsigned char*>(ptx::pinned(shared_words<entry, most_warps, 1>()))};
    const unsigned rank = rank_in_block();
    const bool pairs = batch<word> == 2 && grid_blocks() > collectors();
    const unsigned threads = pairs ? (grid_blocks() + 1) / 2 : grid_blocks();

    // The votes show the compiler that a warp goes one way.
    if (__any_sync(all_lanes, rank + 1 == block_threads()) != 0) {
      arrive_and_wait(call, site);
    } else if (__any_sync(all_lanes, rank < threads) != 0) {
      const unsigned start = now();
      // A side has a row for each letter of a word. If threads collect two blocks each, a row has
      // the even blocks and then the odd ones, so that a warp's loads are dense.
      letter* const side = first_ + (call % 2 == 0 ? 0 : letters_in_side_);
      if (__any_sync(all_lanes, rank == 0) != 0) {
        const unsigned block = block_in_grid();
        const word mine = own_word();
        shake();
        if (rank == 0)
          post(side + (pairs ? (block % 2 * threads) + (block / 2) : block), call, mine);
      }
      pause(start, letter_cycles);
      const unsigned first = pairs ? 2 * rank : rank;
      const bool has[] = {rank < threads, pairs && first + 1 < grid_blocks()};
      const auto words = collect<word>(side + rank, threads, has, call, site);
      Out sum = has[0] ? term(first, words[0]) : none;
      if (batch<word> == 2 && has[1]) sum = op(sum, term(first + 1, words.back()));
      sum = detail::reduce_lanes(whole_warp{}, sum, op);
      if (ptx::lane() == 0) totals[rank / warp_size] = sum;
    }
    // The totals are written, and the acquire is passed on. They are read before the barrier that
    // comes before the next call.
    detail::sync_group(cg::this_thread_block(), site);
    Out total = totals[0];
#pragma unroll
    for (unsigned i = 1; i < most_warps; ++i) {
      if (i * warp_size < threads) total = op(total, totals[i]);
    }
    return total;
  }

 private:
  /// What the arrivals of one call add up to, whatever the grid's size.
  static constexpr unsigned per_call = 1024;
  static_assert(2 * most_blocks <= per_call);

  /// How many warps collect, and how many words each thread, at most.
  static constexpr unsigned most_warps = 8;
  template <class Word>
  static constexpr unsigned batch = sizeof(Word) <= 16 ? 2 : 1;

  /// The threads that can collect: whole warps, without the last.
  WARPLINE_DEVICE static unsigned collectors() {
    return detail::smaller((block_threads() - 1) / warp_size, most_warps) * warp_size;
  }

  // A poll that comes too early slows down the store or the arrival that it is waiting for. So the
  // first comes about when those land, if the blocks are in step: this many cycles after the
  // block's barrier or its arrival, and one more for each block. Only the speed depends on them.
  static constexpr unsigned letter_cycles = 520;
  static constexpr unsigned arrival_cycles = 150;

  WARPLINE_DEVICE static unsigned now() { return static_cast<unsigned>(::clock64()); }

  /// A sleep would be too coarse, and would split the warp.
  WARPLINE_DEVICE static void pause(unsigned start, unsigned cycles) {
    while (now() - start < cycles + grid_blocks()) {
    }
  }

  WARPLINE_DEVICE void arrive_and_wait(uint64_t call, call_site site) const {
    const unsigned increment = block_in_grid() == 0 ? per_call - (grid_blocks() - 1) : 1;
    shake();
    if (ptx::elect()) ptx::release_add(counter_, increment);
    ptx::rejoin_warp();
    pause(now(), arrival_cycles);
    poll_as_a_warp([&] { return ptx::load_counter<true>(counter_) >= call * per_call; }, site);
  }

  template <class Word>
  WARPLINE_DEVICE static void post(letter* to, uint64_t call, const Word& mine) {
    uint64_t bytes[letters_for<sizeof(Word)>] = {};
    ::memcpy(bytes, static_cast<const void*>(__builtin_addressof(mine)), sizeof(Word));
#pragma unroll
    for (unsigned row = 0; row < letters_for<sizeof(Word)>; ++row)
      ptx::store_pair(&to[row * grid_blocks()].bytes, bytes[row], call);
  }

  /// Waits for word i at `from + i * step`, if `has[i]`. A letter that has come is not read again.
  template <class Word>
  WARPLINE_DEVICE auto collect(const letter* from, unsigned step, const bool (&has)[2],
                               uint64_t call, call_site site) const {
    constexpr unsigned rows = letters_for<sizeof(Word)>;
    uint64_t bytes[batch<Word>][rows] = {};
    uint64_t calls[batch<Word>][rows] = {};
    poll_as_a_warp(
        [&] {
          bool arrived = true;
#pragma unroll
          for (unsigned n = 0; n < batch<Word> * rows; ++n) {
            const unsigned i = n / rows;
            uint64_t& seen = calls[i][n % rows];
            ptx::load_pair_if(has[i] && seen != call,
                              &from[(n % rows * grid_blocks()) + (i * step)].bytes,
                              bytes[i][n % rows], seen);
            arrived &= !has[i] || seen == call;
          }
          return arrived;
        },
        site);
    return detail::array_of<batch<Word>>(
        [&](size_t i) { return detail::from_bits<Word>(bytes[i]); });
  }

  /// Lanes that left the loop one by one would stay apart, and slow down the shuffles that follow.
  template <class Ready>
  WARPLINE_DEVICE void poll_as_a_warp(Ready ready, call_site site) const {
    detail::poll<pace::spin>([&] { return __all_sync(all_lanes, ready()) != 0; },
                             [&] {
                               detail::fail(site, "",
                                            "grid barrier wait timed out|{} of {} blocks arrived",
                                            arrivals(), grid_blocks());
                             },
                             [&] { return arrivals(); });
  }

  /// How many blocks have arrived at the current call.
  WARPLINE_DEVICE unsigned arrivals() const {
    const auto low = static_cast<unsigned>(ptx::load_counter<false>(counter_) % per_call);
    return low < grid_blocks() ? low : grid_blocks() - (per_call - low);
  }

  uint64_t* counter_;
  letter* first_;
  unsigned letters_in_side_;
};

}  // namespace detail
WARPLINE_END
