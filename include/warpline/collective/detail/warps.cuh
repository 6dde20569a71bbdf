// Warps exchange words through shared memory, which has one entry for each warp of the block. A
// warp writes only its own, and a call ends only once its entries have been read. So calls are safe
// back to back, whatever their groups.
#pragma once

#include <warpline/collective/scratch.cuh>

WARPLINE_BEGIN
namespace detail {

/// Stands for "no scratch given": up to a block, the library declares its own.
struct no_scratch {};

template <class Word, int Count, int Use = 0>
WARPLINE_DEVICE Word* shared_words() {
  __shared__ __align__(
      detail::larger(alignof(Word), size_t{16})) unsigned char bytes[Count * sizeof(Word)];
  return reinterpret_cast<Word*>(bytes);
}

/// Words that lie `Stride` bytes apart, one for each warp.
template <class Word, size_t Stride>
struct warp_entries {
  unsigned char* first;
  WARPLINE_DEVICE Word& operator[](unsigned warp) const {
    return *reinterpret_cast<Word*>(first + (warp * Stride));
  }
};

/// The entries of the warps from `first` on.
template <class Word>
WARPLINE_DEVICE auto entries_from(no_scratch, unsigned first) {
  static_assert(max_warps * sizeof(Word) <= size_t{48} * 1024,
                "warpline: over several warps a value has at most 1,536 bytes");
  return warp_entries<Word, sizeof(Word)>{
      reinterpret_cast<unsigned char*>(shared_words<Word, max_warps>() + first)};
}

/// The stride is the scratch's and not the word's, since teams may use it for different words.
template <class Word, class T>
WARPLINE_DEVICE auto entries_from(scratch<T>& given, unsigned first) {
  static_assert(sizeof(Word) <= entry_bytes<T> && alignof(Word) <= alignof(scratch<T>),
                "warpline: this scratch is too small for the value's type");
  return warp_entries<Word, entry_bytes<T>>{reinterpret_cast<unsigned char*>(&given) +
                                            (first * entry_bytes<T>)};
}

/// The calling thread's place in a group of warps.
template <class Group>
struct warps_view {
  static constexpr bool fixed = group_traits<Group>::threads > 0;
  unsigned threads;
  unsigned count;  // Warps in the group.
  unsigned rank;
  unsigned warp;
  unsigned first;

  WARPLINE_DEVICE explicit warps_view(const Group& group)
      : threads(group.num_threads()),
        count((threads + warp_size - 1) / warp_size),
        rank(group.thread_rank()),
        warp(rank / warp_size),
        first(group_traits<Group>::first_warp(group)) {}

  /// Whether the last warp is partial.
  WARPLINE_DEVICE bool has_partial_warp() const { return !fixed && threads % warp_size != 0; }

  /// Whether the group has a member `distance` ranks above the caller, in this warp or a later one.
  /// It is always true for a group of fixed size, whose warps are all whole.
  WARPLINE_DEVICE bool has_lane_above(unsigned distance) const {
    return fixed || rank + distance < threads;
  }
};

// A partial warp may shuffle with the full mask too, since its missing lanes count as exited. It
// only has to ignore what it reads from them, which costs a predicate and no branch.

/// Leaves in lane c, for each c below `Columns`, the total of lanes c, c + `Columns`, and so on.
template <unsigned Columns, class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_downwards(warps_view<Group> view, Word w, Op op) {
#pragma unroll
  for (unsigned d = Columns; d < warp_size; d *= 2) {
    const Word above =
        detail::each_word(w, [&](unsigned x) { return __shfl_down_sync(all_lanes, x, d); });
    if (view.has_lane_above(d)) w = op(w, above);
  }
  return w;
}

/// Combines `Count` entries as a tree.
template <int Count, class Word, class Op>
WARPLINE_DEVICE Word fold_tree(const Word* entries, Op op) {
  if constexpr (Count == 1) {
    return entries[0];
  } else {
    return op(detail::fold_tree<Count / 2>(entries, op),
              detail::fold_tree<Count - (Count / 2)>(entries + (Count / 2), op));
  }
}

template <class Word, size_t Stride, class Op>
WARPLINE_DEVICE Word fold_serially(warp_entries<Word, Stride> entries, unsigned count, Op op) {
  Word w = entries[0];
#pragma unroll 1
  for (unsigned i = 1; i < count; ++i) w = op(w, entries[i]);
  return w;
}

/// Combines `count` entries across the lanes of a whole warp.
template <class Word, size_t Stride, class Op>
WARPLINE_DEVICE Word fold_across_lanes(warp_entries<Word, Stride> entries, unsigned count, Op op) {
  // The lanes form sets of `count`, rounded up to a power of two. Each set does the same work.
  const unsigned index = ptx::lane() & ((1U << (32 - __clz(static_cast<int>(count) - 1))) - 1);
  Word w = entries[detail::smaller(index, count - 1)];
#pragma unroll
  for (unsigned d = 1; d < warp_size; d *= 2) {
    if (d >= count) break;
    const Word other = detail::from_partner(whole_warp{}, w, static_cast<int>(d));
    const bool upper = (index & d) != 0;
    const Word second = detail::choose(upper, w, other);
    w = detail::choose(upper, other, w);
    if (((index & ~(d - 1)) | d) < count) w = op(w, second);
  }
  return w;
}

/// Three shuffles leave each warp four partial results, in lanes 0 to 3. Each of those lanes writes
/// to its own column in shared memory. The first warp folds each column, and every thread combines
/// the four totals. So both barriers carry data, and the shuffle unit, which bounds throughput,
/// does 3 steps and not 5.
template <class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_in_columns(const Group& group, warps_view<Group> view, Word w, Op op,
                                       call_site site) {
  constexpr int columns = 4;
  constexpr int pitch = max_warps + 4;  // Puts the columns in different banks.
  constexpr int fixed_warps = group_traits<Group>::threads / warp_size;
  const Word none = lowering<Word, Op>::identity();
  const unsigned column = view.rank % columns;
  const bool holds_partial = view.rank % warp_size < columns;
  // A block's size is known only at run time. So that the fold needs no test, the first warp's
  // other lanes pad each column to eight.
  const bool pads = fixed_warps == 0 && view.rank < warp_size &&
                    (view.rank / columns * warp_size) + column >= view.threads;
  Word* const mine =
      ptx::pinned(shared_words<Word, columns * pitch, 1>() + view.first + (column * pitch) +
                  (holds_partial ? view.warp : view.rank / columns));
  // The totals are still being read when the call ends, so each barrier id has its own set.
  Word* const totals = ptx::pinned(shared_words<Word, columns * barrier_ids, 2>() +
                                   (group_traits<Group>::barrier(group) * columns));

  w = detail::reduce_downwards<columns>(view, w, op);
  if (holds_partial || pads) *mine = holds_partial ? w : none;
  // All partial results are written, and the last call's totals are read.
  detail::sync_group(group, site);
  if (view.rank < columns) {  // For these threads `mine` is the top of a column.
    if constexpr (fixed_warps > 0) {
      w = detail::fold_tree<fixed_warps>(mine, op);
    } else {
      const auto eight = *reinterpret_cast<const vec<Word, 8>*>(mine);
      const Word own = w;
      w = detail::fold_tree<8>(eight.elements, op);
      if (view.threads - warp_size > 7 * warp_size) {  // Too many warps, or too few lanes to pad.
        if (view.threads < warp_size) w = own;
#pragma unroll 4
        for (unsigned i = 8; (i * warp_size) + column < view.threads; ++i) w = op(w, mine[i]);
#pragma unroll 1
        for (unsigned i = view.threads + column; i < columns; i += view.threads) totals[i] = none;
      }
    }
    totals[column] = w;
  }
  detail::sync_group(group, site);  // The totals are written, and the partial results are read.
  const auto four = *reinterpret_cast<const vec<Word, columns>*>(totals);
  return detail::fold_tree<columns>(four.elements, op);
}

template <class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word reduce_warps(const Group& group, Word w, Op op, Scratch& given,
                                  call_site site) {
  const warps_view<Group> view(group);
  constexpr bool scalar = (is_integer<Word> || is_float<Word>) && is_symmetric<Word, Op> &&
                          lowering<Word, Op>::has_identity;
  if constexpr (scalar && !has_redux<Word, Op> && group_traits<Group>::owns_barrier &&
                ::cuda::std::is_same_v<Scratch, no_scratch>) {
    return detail::reduce_in_columns(group, view, w, op, site);
  } else {
    const auto entries = detail::entries_from<Word>(given, view.first);
    if (has_redux<Word, Op> || (suits_reduce_scatter<Word, Op> && !view.has_partial_warp())) {
      w = detail::reduce_lanes(whole_warp{}, w, op);
    } else {
      w = detail::reduce_downwards<1>(view, w, op);
    }
    if (ptx::lane() == 0) entries[view.warp] = w;
    detail::sync_group(group, site);  // All entries are written.
    if constexpr (has_redux<Word, Op>) {
      const Word none = lowering<Word, Op>::identity();
      w = ptx::lane() < view.count ? entries[ptx::lane()] : none;
      // A partial warp may lack the lanes to read every entry.
      if (view.has_partial_warp())
        w = ptx::lane() == 0 ? detail::fold_serially(entries, view.count, op) : none;
      detail::sync_group(group, site);  // The next call must not overwrite unread entries.
      return detail::redux(all_lanes, w, op);
    } else {
      w = view.has_partial_warp() ? detail::fold_serially(entries, view.count, op)
                                  : detail::fold_across_lanes(entries, view.count, op);
      detail::sync_group(group, site);  // The next call must not overwrite unread entries.
      return w;
    }
  }
}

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

template <class Kind, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE scanned<Word> scan_warps(const Group& group, const Word& w, Op op, Scratch& given,
                                         call_site site) {
  const warps_view<Group> view(group);
  const auto entries = detail::entries_from<Word>(given, view.first);
  if constexpr (has_redux<Word, Op> && sizeof(Word) == 4) {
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
