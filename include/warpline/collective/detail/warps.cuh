// Scans and broadcasts of packed words over several warps of a block.
#pragma once

#include <warpline/collective/detail/reduce_warps.cuh>

WARPLINE_BEGIN
namespace detail {

/// With redux a warp's total is known before its scan. So the steps of that scan are spread between
/// the steps of the exchange among warps, to hide their latency. The warps are rejoined.
template <class Kind, class Group, class Word, class Op, class Entries>
WARPLINE_DEVICE scanned<Word> scan_with_redux(const Group& group, warps_view<Group> view, Word w,
                                              Op op, Entries entries, call_site site) {
  const Word none = lowering<Word, Op>::identity();
  const Word mine = detail::redux(all_lanes, w, op);
  Word inclusive = detail::scan_lanes<1, 2>(whole_warp{}, w, op);
  if (ptx::lane() == 0) entries[view.warp] = mine;
  detail::sync_rejoined(group, site);  // All entries are written.
  const Word entry =
      ptx::lane() < (Kind::total ? view.count : view.warp) ? entries[ptx::lane()] : none;
  inclusive = detail::scan_lanes<2, 8>(whole_warp{}, inclusive, op);
  const Word prefix = detail::redux(all_lanes, ptx::lane() < view.warp ? entry : none, op);
  const Word total = Kind::total ? detail::redux(all_lanes, entry, op) : none;
  inclusive = detail::scan_lanes<8>(whole_warp{}, inclusive, op);
  detail::sync_rejoined(group, site);  // The next call must not overwrite unread entries.
  return {detail::after_prefix<Kind>(
              prefix, detail::scan_value<Kind, Op>(whole_warp{}, w, inclusive), ptx::lane(), op),
          total};
}

/// Extends a scan within subgroup `own`, a warp or a block, to all `count` subgroups. `total_of(i)`
/// reads the total of subgroup i.
template <class Kind, class Word, class Op, class TotalOf>
WARPLINE_DEVICE scanned<Word> scan_subgroups(Word value, unsigned rank, unsigned own,
                                             unsigned count, Op op, TotalOf total_of) {
  Word running = total_of(0);
  Word prefix = running;
  for (unsigned i = 1; i < (Kind::total ? count : own); ++i) {
    running = op(running, total_of(i));
    if (i < own) prefix = running;
  }
  if (own > 0) value = detail::after_prefix<Kind>(prefix, value, rank, op);
  return {value, running};
}

/// Whether `scan_with_redux` pays: each redux must be a single instruction.
template <class Word, class Op>
inline constexpr bool scans_with_redux = has_redux<Word, Op> && sizeof(Word) == 4;
template <class... Word, class... Op>
inline constexpr bool scans_with_redux<several<Word...>, several<Op...>> =
    (scans_with_redux<Word, Op> && ...);

template <class Kind, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE scanned<Word> scan_warps(const Group& group, const Word& w, Op op, Scratch& given,
                                         call_site site) {
  const warps_view<Group> view(group);
  const auto entries = detail::entries_from<Word>(given, view.first);
  if constexpr (scans_with_redux<Word, Op>) {
    ptx::rejoin_warp();
    if (!view.has_partial_warp())
      return detail::scan_with_redux<Kind>(group, view, w, op, entries, site);
  }
  const Word inclusive = detail::scan_lanes(whole_warp{}, w, op);
  if (ptx::lane() == warp_size - 1 || !view.has_lane_above(1)) entries[view.warp] = inclusive;
  const Word value = detail::scan_value<Kind, Op>(whole_warp{}, w, inclusive);
  detail::sync_group(group, site);  // All entries are written.
  const auto result = detail::scan_subgroups<Kind>(value, ptx::lane(), view.warp, view.count, op,
                                                   [&](unsigned i) { return entries[i]; });
  detail::sync_group(group, site);  // The next call must not overwrite unread entries.
  return result;
}

template <class Group, class Word, class Scratch>
WARPLINE_DEVICE Word broadcast_warps(const Group& group, const Word& w, unsigned root,
                                     Scratch& given, call_site site) {
  // The root's own entry: another warp may still be using its entry in a smaller group.
  Word& entry =
      detail::entries_from<Word>(given, group_traits<Group>::first_warp(group))[root / warp_size];
  if (group.thread_rank() == root) ::new (static_cast<void*>(__builtin_addressof(entry))) Word(w);
  detail::sync_group(group, site);  // The entry is written.
  const Word got = entry;
  detail::sync_group(group, site);  // It is read before the next call overwrites it.
  return got;
}

}  // namespace detail
WARPLINE_END
