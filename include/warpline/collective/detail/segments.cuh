// Segmented scans of packed words, one in each member of a group up to a block.
//
// Within a warp the flags are one ballot, so only the words are shuffled. Between warps, an entry
// holds a word and whether a segment starts in that warp.
#pragma once

#include <warpline/collective/vote.cuh>
#include <warpline/ptx/shuffle.cuh>

WARPLINE_BEGIN
namespace detail {

/// The numbers of the highest and the lowest set bit. There is one.
WARPLINE_DEVICE unsigned highest_lane(unsigned lanes) {
  return detail::last_lane(some_lanes{lanes});
}
WARPLINE_DEVICE unsigned lowest_lane(unsigned lanes) {
  return detail::highest_lane(lanes ^ (lanes - 1));
}

/// An inclusive scan that begins again at each lane of `starts`.
template <int Size, class Word, class Op>
WARPLINE_DEVICE Word scan_from_starts(aligned_lanes<Size> lanes, Word w, unsigned starts, Op op) {
  const unsigned first =
      detail::highest_lane((starts & ~ptx::lanes_above()) | (1U << lanes.lane_of(0)));
#pragma unroll
  for (int d = 1; d < Size; d *= 2) {
    bool same_segment = false;
    const Word before = detail::each_word(w, [&](unsigned x) {
      same_segment = ptx::take_from_below(lanes.mask(), x, d, first);
      return x;
    });
    if (same_segment) w = op(before, w);
  }
  return w;
}

/// The same over any lanes, by pointer jumping as in `scan_lanes`.
template <class Word, class Op>
WARPLINE_DEVICE Word scan_from_starts(some_lanes lanes, Word w, unsigned starts, Op op) {
  const unsigned first = detail::highest_lane((starts & ~ptx::lanes_above()) | 1U);
  const unsigned earlier = __popc((lanes.mask() & ptx::lanes_below()) >> first);
  unsigned link = detail::previous_lane(lanes);
#pragma unroll 1
  for (unsigned d = 1; d < lanes.size(); d *= 2) {
    const Word before = detail::from_lane(lanes, w, link);
    link = detail::from_lane(lanes, link, link);
    if (earlier >= d) w = op(before, w);
  }
  return w;
}

/// The last lane of the caller's segment.
template <int Size>
WARPLINE_DEVICE unsigned end_of_segment(aligned_lanes<Size> lanes, unsigned starts) {
  return detail::lowest_lane(((starts >> 1) & ~ptx::lanes_below()) |
                             (1U << lanes.lane_of(Size - 1)));
}

WARPLINE_DEVICE unsigned end_of_segment(some_lanes lanes, unsigned starts) {
  const unsigned later = starts & ptx::lanes_above();
  return detail::highest_lane(lanes.mask() & (later - 1) & ~later);
}

/// The total of the caller's segment.
template <class Lanes, class Word, class Op>
WARPLINE_DEVICE Word reduce_segments(Lanes lanes, const Word& w, bool start, Op op) {
  const unsigned starts = detail::ballot(lanes, start);
  return detail::from_lane(lanes, detail::scan_from_starts(lanes, w, starts, op),
                           detail::end_of_segment(lanes, starts));
}

/// The last lane that the caller's warp has.
template <class Group>
WARPLINE_DEVICE unsigned last_lane_in(warps_view<Group> view) {
  constexpr unsigned last = warp_size - 1;
  return view.fixed ? last : detail::smaller(view.threads - 1 - (view.warp * warp_size), last);
}

/// The inclusive segmented scan of the caller or, without `Own`, of the rank below it. That means
/// nothing at rank 0.
template <bool Own, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word scan_segments(const Group& group, Word w, bool start, Op op,
                                   [[maybe_unused]] Scratch& given,
                                   [[maybe_unused]] call_site site) {
  if constexpr (reach_of<Group> == span::lanes) {
    const auto lanes = detail::lanes_of(group);
    w = detail::scan_from_starts(lanes, w, detail::ballot(lanes, start), op);
    if constexpr (!Own) w = detail::from_previous(lanes, w);
  } else {
    const warps_view<Group> view(group);
    const auto entries = detail::entries_from<maybe<Word>>(given, view.first);
    const unsigned starts = detail::ballot(whole_warp{}, start);
    w = detail::scan_from_starts(whole_warp{}, w, starts, op);
    if (ptx::lane() == warp_size - 1) entries[view.warp] = {w, starts != 0};
    if constexpr (!Own) w = detail::from_previous(whole_warp{}, w);
    detail::sync_group(group, site);  // The entries of all whole warps are written.
    if (view.warp > 0 && (starts & (Own ? ~ptx::lanes_above() : ptx::lanes_below())) == 0) {
      maybe<Word> before = entries[view.warp - 1];
#pragma unroll 1
      for (unsigned i = view.warp - 1; i > 0 && before.present == 0; --i) {
        const maybe<Word> entry = entries[i - 1];
        before = {op(entry.word, before.word), entry.present};
      }
      w = detail::after_prefix<scan_kind<Own, false>>(
          before.word, w, ptx::lane(), [&](const Word& a, const Word& b) { return op(a, b); });
    }
    detail::sync_group(group, site);  // The next call must not overwrite unread entries.
  }
  return w;
}

/// The total of the segment that is open after the caller's last element. A member in which a
/// segment starts gives in `closed` the total of the one that ends just before its first start. The
/// group's last member gives in `last` the total of the last segment.
template <class Group, class Word, class Scratch>
WARPLINE_DEVICE Word total_of_open_segment(const Group& group, bool start, const Word& closed,
                                           const Word& last, [[maybe_unused]] Scratch& given,
                                           [[maybe_unused]] call_site site) {
  const auto from_next_start = [&](auto lanes, unsigned starts, const Word& otherwise) {
    const unsigned later = starts & ptx::lanes_above();
    const Word next =
        detail::from_lane(lanes, closed, later != 0 ? detail::lowest_lane(later) : ptx::lane());
    return detail::choose(later != 0, next, otherwise);
  };
  if constexpr (reach_of<Group> == span::lanes) {
    const auto lanes = detail::lanes_of(group);
    return from_next_start(lanes, detail::ballot(lanes, start),
                           detail::from_lane(lanes, last, detail::last_lane(lanes)));
  } else {
    const warps_view<Group> view(group);
    const auto entries = detail::entries_from<maybe<Word>>(given, view.first);
    const unsigned starts = detail::ballot(whole_warp{}, start);
    Word open = detail::from_lane(whole_warp{}, last, detail::last_lane_in(view));
    // An entry has the total of the segment that enters the warp, if it also ends there.
    if (ptx::lane() == (starts != 0 ? detail::lowest_lane(starts) : 0)) {
      entries[view.warp] = {detail::choose(start, closed, open),
                            start || view.warp + 1 == view.count};
    }
    detail::sync_group(group, site);  // All entries are written.
    if (unsigned i = view.warp + 1; i < view.count) {
      while (entries[i].present == 0) ++i;
      open = entries[i].word;
    }
    detail::sync_group(group, site);  // The next call must not overwrite unread entries.
    return from_next_start(whole_warp{}, starts, open);
  }
}

/// The `x` of the rank below. It means nothing at rank 0.
template <class Group, class T, class Scratch>
WARPLINE_DEVICE T from_previous_rank(const Group& group, const T& x,
                                     [[maybe_unused]] Scratch& given,
                                     [[maybe_unused]] call_site site) {
  if constexpr (reach_of<Group> == span::lanes) {
    return detail::from_previous(detail::lanes_of(group), x);
  } else {
    const warps_view<Group> view(group);
    const auto entries = detail::entries_from<words<T>>(given, view.first);
    words<T> previous(detail::from_previous(whole_warp{}, x));
    if (ptx::lane() == warp_size - 1) entries[view.warp] = words<T>(x);
    detail::sync_group(group, site);  // The entries of all whole warps are written.
    if (ptx::lane() == 0 && view.warp > 0) previous = entries[view.warp - 1];
    detail::sync_group(group, site);  // The next call must not overwrite unread entries.
    return previous.value();
  }
}

}  // namespace detail
WARPLINE_END
