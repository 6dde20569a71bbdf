// Reductions, scans and broadcasts of packed words over the blocks of a cluster or a grid.
#pragma once

#include <warpline/collective/detail/mailboxes.cuh>
#include <warpline/collective/detail/optional_lowering.cuh>
#include <warpline/collective/detail/warps.cuh>

WARPLINE_BEGIN
namespace detail {

/// Each call first combines within the block. Then the blocks exchange one word each through the
/// opened scratch, and every block combines those.
struct across_blocks {
  /// The block combines `entry(0)` to `entry(count - 1)` in order. There is at least one.
  template <class Op, class Entry>
  WARPLINE_DEVICE static auto fold(unsigned count, Op op, Entry entry, call_site site) {
    using low = optional_lowering<decltype(entry(0)), Op>;
    const unsigned per_thread = ((count - 1) / block_threads()) + 1;
    const unsigned begin = rank_in_block() * per_thread;
    auto w = low::none();
#pragma unroll 4
    for (unsigned i = begin; i < detail::smaller(begin + per_thread, count); ++i)
      w = low::op(op)(w, low::pack(entry(i)));
    no_scratch own;
    return low::unpack(detail::reduce_warps(cg::this_thread_block(), w, low::op(op), own, site));
  }

  template <class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static Word reduce(const Word& w, Op op, Handle& opened, call_site site) {
    if constexpr (may_mail<Group, Word, Handle>) {
      if (mailboxes::suit<Word>()) return reduce_by_mail(w, op, opened, site);
    }
    no_scratch own;
    const unsigned side = side_for<Group>(opened);
    const auto entry = opened.exchange(
        side, detail::reduce_warps(cg::this_thread_block(), w, op, own, site), site);
    if constexpr (reach_of<Group> == span::cluster) {
      return fold_cluster(op, entry);
    } else {
      return fold(grid_blocks(), op, entry, site);
    }
  }

  template <class Kind, class Group, class Word, class Op, class Handle>
  WARPLINE_DEVICE static scanned<Word> scan(const Word& w, Op op, Handle& opened, call_site site) {
    if constexpr (may_mail<Group, Word, Handle>) {
      if (mailboxes::suit<Word>()) return scan_by_mail<Kind>(w, op, opened, site);
    }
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
  template <class Group, class Word, class Handle>
  static constexpr bool may_mail = reach_of<Group> == span::grid && Handle::reach == span::grid &&
                                   sizeof(Word) <= mailboxes::most_bytes;

  /// `entry(First)` to `entry(First + Count - 1)`, combined as a tree.
  template <unsigned First, unsigned Count, class Op, class Entry>
  WARPLINE_DEVICE static auto fold_run(Op op, Entry entry) -> decltype(entry(0)) {
    if constexpr (Count == 1) {
      return entry(First);
    } else {
      return op(fold_run<First, Count / 2>(op, entry),
                fold_run<First + (Count / 2), Count / 2>(op, entry));
    }
  }

  /// The entries of all blocks of the cluster, in order. Up to a power of two they go by whole
  /// runs, whose loads overlap and need one test.
  template <class Op, class Entry>
  WARPLINE_DEVICE static auto fold_cluster(Op op, Entry entry) {
    static_assert(max_cluster_blocks == 16);
    const unsigned count = cluster::num_blocks();
    auto total = entry(0);
    if (count >= 2) total = op(total, entry(1));
    if (count >= 4) total = op(total, fold_run<2, 2>(op, entry));
    if (count >= 8) total = op(total, fold_run<4, 4>(op, entry));
    if (count == 16) total = op(total, fold_run<8, 8>(op, entry));
#pragma unroll 1
    for (unsigned i = 0x80000000U >> __clz(static_cast<int>(count)); i < count; ++i)
      total = op(total, entry(i));
    return total;
  }

  template <class Word, class Op, class Handle>
  WARPLINE_DEVICE static Word reduce_by_mail(const Word& w, Op op, Handle& opened, call_site site) {
    using low = optional_lowering<Word, Op>;
    const auto block = cg::this_thread_block();
    const warps_view<cg::thread_block> view(block);
    no_scratch own;
    detail::take_step<reduce_step::offer>(block, view, w, op, own);
    detail::sync_group(block, site);  // The offers and the user's data are written.
    return low::unpack(opened.template exchange_by_mail<Word>(
        site, [&] { return detail::take_step<reduce_step::gather>(block, view, w, op, own); },
        [](unsigned, const Word& theirs) { return low::pack(theirs); }, low::none(), low::op(op)));
  }

  template <class Kind, class Word, class Op, class Handle>
  WARPLINE_DEVICE static scanned<Word> scan_by_mail(const Word& w, Op op, Handle& opened,
                                                    call_site site) {
    using low = optional_lowering<Word, Op>;
    no_scratch own;
    // Its barriers also come after the user's data is written.
    auto s = detail::scan_warps<scan_kind<Kind::inclusive, true>>(cg::this_thread_block(), w, op,
                                                                  own, site);
    const auto exchange = [&](auto term, const auto& none, auto combine) {
      return opened.template exchange_by_mail<Word>(
          site, [&] { return s.total; }, term, none, combine);
    };
    const auto if_earlier = [](unsigned block, const Word& theirs) {
      return detail::choose(block < block_in_grid(), low::pack(theirs), low::none());
    };
    auto before = low::none();
    if constexpr (Kind::total) {
      const auto both = exchange(
          [&](unsigned block, const Word& theirs) {
            return several{if_earlier(block, theirs), low::pack(theirs)};
          },
          several{low::none(), low::none()}, several{low::op(op), low::op(op)});
      before = warpline::get<0>(both);
      s.total = low::unpack(warpline::get<1>(both));
    } else {
      before = exchange(if_earlier, low::none(), low::op(op));
    }
    if (block_in_grid() > 0)
      s.value = detail::after_prefix<Kind>(low::unpack(before), s.value, rank_in_block(), op);
    return s;
  }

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
