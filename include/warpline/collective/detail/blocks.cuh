// Reductions, scans and broadcasts of packed words over the blocks of a cluster or a grid.
#pragma once

#include <warpline/collective/detail/warps.cuh>

WARPLINE_BEGIN
namespace detail {

/// Each call first combines within the block. Then the blocks exchange one word each through the
/// opened scratch, and every block combines those.
struct across_blocks {
  /// The block combines `entry(0)` to `entry(count - 1)` in order. There is at least one.
  template <class Op, class Entry>
  WARPLINE_DEVICE static auto fold(unsigned count, Op op, Entry entry, call_site site) {
    using word = decltype(entry(0));
    const unsigned per_thread = ((count - 1) / block_threads()) + 1;
    const unsigned begin = rank_in_block() * per_thread;
    word w = entry(detail::smaller(begin, count - 1));
    for (unsigned i = begin + 1; i < detail::smaller(begin + per_thread, count); ++i)
      w = op(w, entry(i));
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
    const auto entry = opened.exchange(
        side, detail::reduce_warps(cg::this_thread_block(), w, op, own, site), site);
    if constexpr (reach_of<Group> == span::cluster) {
      // Unrolled, so that the loads overlap.
      Word total = entry(0);
#pragma unroll
      for (unsigned i = 1; i < max_cluster_blocks; ++i) {
        if (i < cluster::num_blocks()) total = op(total, entry(i));
      }
      return total;
    } else {
      return fold(grid_blocks(), op, entry, site);
    }
  }

  template <class Kind, class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static scanned<Word> scan(const Word& w, Op op, Handle& opened, call_site site) {
    no_scratch own;
    const unsigned side = side_for<Group>(opened);
    auto s = detail::scan_warps<scan_kind<Kind::inclusive, true>>(cg::this_thread_block(), w, op,
                                                                  own, site);
    const auto entry = opened.exchange(side, s.total, site);
    if constexpr (reach_of<Group> == span::cluster) {
      return detail::scan_subgroups<Kind>(s.value, rank_in_block(), cluster::block_rank(),
                                          cluster::num_blocks(), op, entry);
    } else {
      if (block_in_grid() > 0)
        s.value = detail::after_prefix<Kind>(fold(block_in_grid(), op, entry, site), s.value,
                                             rank_in_block(), op);
      if constexpr (Kind::total) s.total = fold(grid_blocks(), op, entry, site);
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
  /// Which of the scratch's two sides the call uses. It is asked before the block's own work, which
  /// hides the latency of the load that a grid needs to answer.
  template <class Group, class Handle>
  WARPLINE_DEVICE static unsigned side_for(Handle& opened) {
    static_assert(Handle::reach == reach_of<Group>,
                  "warpline: a cluster takes a cluster_scratch, and a grid a grid_scratch");
    return opened.next_side();
  }
};

}  // namespace detail
WARPLINE_END
