// Reductions, scans and broadcasts of packed words over the blocks of a cluster or a grid.
#pragma once

#include <warpline/collective/detail/warps.cuh>

WARPLINE_BEGIN
namespace detail {

/// Each works within the block first, then has the opened scratch exchange one word per block.
struct across_blocks {
  /// The block combines `slot(0)` to `slot(count - 1)` in order. There is at least one.
  template <class Op, class Slot>
  WARPLINE_DEVICE static auto fold(unsigned count, Op op, Slot slot, call_site site) {
    using word = decltype(slot(0));
    const unsigned share = ((count - 1) / block_threads()) + 1;
    const unsigned begin = rank_in_block() * share;
    word w = slot(detail::smaller(begin, count - 1));
    for (unsigned i = begin + 1; i < detail::smaller(begin + share, count); ++i) w = op(w, slot(i));
    no_scratch own;
    if constexpr (lowering<word, Op>::has_identity && is_symmetric<word, Op>) {
      return detail::reduce_warps(cg::this_thread_block(),
                                  begin < count ? w : lowering<word, Op>::identity(), op, own,
                                  site);
    } else {
      return detail::reduce_warps(cg::this_thread_block(), maybe<word>{w, begin < count},
                                  maybe_op<Op>{op}, own, site)
          .word;
    }
  }

  template <class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static Word reduce(const Word& w, Op op, Handle& opened, call_site site) {
    no_scratch own;
    const unsigned side = side_for<Group>(opened);
    const auto slot = opened.exchange(
        side, detail::reduce_warps(cg::this_thread_block(), w, op, own, site), site);
    if constexpr (reach_of<Group> == span::cluster) {
      // Unrolled, so that the loads overlap.
      Word total = slot(0);
#pragma unroll
      for (unsigned i = 1; i < max_cluster_blocks; ++i) {
        if (i < cluster::num_blocks()) total = op(total, slot(i));
      }
      return total;
    } else {
      return fold(grid_blocks(), op, slot, site);
    }
  }

  template <class Kind, class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static scanned<Word> scan(const Word& w, Op op, Handle& opened, call_site site) {
    no_scratch own;
    const unsigned side = side_for<Group>(opened);
    auto s = detail::scan_warps<scan_kind<Kind::inclusive, true>>(cg::this_thread_block(), w, op,
                                                                  own, site);
    const auto slot = opened.exchange(side, s.total, site);
    if constexpr (reach_of<Group> == span::cluster) {
      return detail::scan_parts<Kind>(s.value, rank_in_block(), cluster::block_rank(),
                                      cluster::num_blocks(), op, slot);
    } else {
      if (block_in_grid() > 0)
        s.value = detail::after_prefix<Kind>(fold(block_in_grid(), op, slot, site), s.value,
                                             rank_in_block(), op);
      if constexpr (Kind::total) s.total = fold(grid_blocks(), op, slot, site);
      return s;
    }
  }

  template <class Group, class Word, class Handle>
  WARPLINE_DEVICE static Word broadcast(const Word& w, unsigned root, Handle& opened,
                                        call_site site) {
    no_scratch own;
    const unsigned side = side_for<Group>(opened);
    const Word candidate =
        detail::broadcast_warps(cg::this_thread_block(), w, root % block_threads(), own, site);
    return opened.exchange(side, candidate, site)(root / block_threads());
  }

 private:
  /// Which half of the scratch the call takes. Asked first, since the answer may be a load.
  template <class Group, class Handle>
  WARPLINE_DEVICE static unsigned side_for(Handle& opened) {
    static_assert(Handle::reach == reach_of<Group>,
                  "warpline: a cluster takes a cluster_scratch, and a grid a grid_scratch");
    return opened.next_side();
  }
};

}  // namespace detail
WARPLINE_END
