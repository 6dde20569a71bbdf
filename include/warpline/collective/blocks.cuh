// Reductions, scans and broadcasts of packed words over the blocks of a cluster or a grid.
#pragma once

#include <warpline/collective/warps.cuh>

WARPLINE_BEGIN
namespace detail {

/// Each works within the block first, then has the opened scratch exchange one word per block.
struct across_blocks {
  /// The block combines `slot(0)` to `slot(count - 1)` in order. There is at least one.
  template <class Op, class Slot>
  WARPLINE_DEVICE static auto fold(unsigned count, Op op, Slot slot) {
    using word = decltype(slot(0));
    const unsigned share = ceil_div(count, block_threads());
    const unsigned begin = rank_in_block() * share;
    word w = slot(smaller(begin, count - 1));
    for (unsigned i = begin + 1; i < smaller(begin + share, count); ++i) w = op(w, slot(i));
    no_scratch own;
    if constexpr (lowering<word, Op>::has_identity && is_symmetric<word, Op>) {
      return reduce_warps(cg::this_thread_block(),
                          begin < count ? w : lowering<word, Op>::identity(), op, own);
    } else {
      return reduce_warps(cg::this_thread_block(), maybe<word>{w, begin < count}, maybe_op<Op>{op},
                          own)
          .word;
    }
  }

  template <class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static Word reduce(const Word& w, Op op, Handle& opened, call_site site) {
    no_scratch own;
    const auto slot =
        exchange<Group>(opened, reduce_warps(cg::this_thread_block(), w, op, own), site);
    if constexpr (reach_of<Group> == span::cluster) {
      // Unrolled, so that the loads overlap.
      Word total = slot(0);
#pragma unroll
      for (unsigned i = 1; i < max_cluster_blocks; ++i) {
        if (i < cluster::num_blocks()) total = op(total, slot(i));
      }
      return total;
    } else {
      return fold(grid_blocks(), op, slot);
    }
  }

  template <class Kind, class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static scanned<Word> scan(const Word& w, Op op, Handle& opened, call_site site) {
    no_scratch own;
    auto s = scan_warps<scan_kind<Kind::inclusive, true>>(cg::this_thread_block(), w, op, own);
    const auto slot = exchange<Group>(opened, s.total, site);
    if constexpr (reach_of<Group> == span::cluster) {
      return scan_parts<Kind>(s.value, rank_in_block(), cluster::block_rank(),
                              cluster::num_blocks(), op, slot);
    } else {
      if (block_in_grid() > 0)
        s.value = after_prefix<Kind>(fold(block_in_grid(), op, slot), s.value, rank_in_block(), op);
      if constexpr (Kind::total) s.total = fold(grid_blocks(), op, slot);
      return s;
    }
  }

  template <class Group, class Word, class Handle>
  WARPLINE_DEVICE static Word broadcast(const Word& w, unsigned root, Handle& opened,
                                        call_site site) {
    no_scratch own;
    const Word candidate = broadcast_warps(cg::this_thread_block(), w, root % block_threads(), own);
    return exchange<Group>(opened, candidate, site)(root / block_threads());
  }

 private:
  template <class Group, class Word, class Handle>
  WARPLINE_DEVICE static auto exchange(Handle& opened, const Word& mine, call_site site) {
    static_assert(Handle::reach == reach_of<Group>,
                  "warpline: a cluster takes a cluster_scratch, and a grid a grid_scratch");
    return opened.exchange(mine, site);
  }
};

}  // namespace detail
WARPLINE_END
