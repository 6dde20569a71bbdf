// Reductions, scans and broadcasts of packed words over several warps of one block.
//
// Each ends with its scratch free for any other group, so calls are safe back to back.
#pragma once

#include <warpline/collective/lanes.cuh>

WARPLINE_BEGIN

/// Shared memory for collectives on `T` over a block or its teams, for a kernel that wants to place
/// it itself. It needs no set-up, and disjoint teams may use one at the same time.
template <class T>
struct scratch {
  alignas(detail::larger(
      alignof(T), size_t{16})) unsigned char bytes[detail::max_warps * detail::slot_bytes<T>];
};

namespace detail {

/// Stands for "no scratch given": up to a block, the library declares its own.
struct no_scratch {};

template <class Word, int Count, int Use = 0>
WARPLINE_DEVICE Word* shared_words() {
  __shared__ __align__(larger(alignof(Word), size_t{16})) unsigned char bytes[Count * sizeof(Word)];
  return reinterpret_cast<Word*>(bytes);
}

/// One word per warp of the block.
template <class Word>
WARPLINE_DEVICE Word* warp_slots(no_scratch) {
  return shared_words<Word, max_warps>();
}

template <class Word, class T>
WARPLINE_DEVICE Word* warp_slots(scratch<T>& given) {
  static_assert(sizeof(Word) <= slot_bytes<T> && alignof(Word) <= alignof(scratch<T>),
                "warpline: this scratch is too small for the value's type");
  return reinterpret_cast<Word*>(given.bytes);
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
        count(ceil_div(threads, warp_size)),
        rank(group.thread_rank()),
        warp(rank / warp_size),
        first(group_traits<Group>::first_warp(group)) {}

  /// Whether the last warp is partial.
  WARPLINE_DEVICE bool ragged() const { return !fixed && threads % warp_size != 0; }

  /// Whether the lane `distance` above the caller's is in the group, taking the warp to be endless.
  WARPLINE_DEVICE bool has_lane_above(unsigned distance) const {
    return fixed || rank + distance < threads;
  }
};

// The lanes that a partial warp lacks count as exited, so it too may name the full mask. It only
// has to ignore what it reads from them, which costs a predicate and no branch.

/// Leaves in each of the first `Columns` lanes the total of every `Columns`-th lane from it.
template <unsigned Columns, class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_downwards(warps_view<Group> view, Word w, Op op) {
#pragma unroll
  for (unsigned d = Columns; d < warp_size; d *= 2) {
    const Word above = each_word(w, [&](unsigned x) { return __shfl_down_sync(all_lanes, x, d); });
    if (view.has_lane_above(d)) w = op(w, above);
  }
  return w;
}

/// Eight slots in registers, of which the first `count` matter.
template <class Word>
struct eight {
  static constexpr unsigned size = 8;
  Word w[size];

  /// With `read_all` it loads all eight, as vectors. A team must not: they may be its neighbour's.
  WARPLINE_DEVICE eight(const Word* slots, unsigned count, bool read_all) {
#pragma unroll
    for (unsigned i = 0; i < size; ++i) w[i] = slots[read_all || i < count ? i : 0];
  }

  template <class Op>
  WARPLINE_DEVICE Word fold(unsigned count, Op op) {
    if constexpr (is_integer<Word>) {
      // A flat expression lets the compiler use three-operand instructions.
#pragma unroll
      for (unsigned i = 1; i < size; ++i) w[i] = i < count ? w[i] : lowering<Word, Op>::identity();
      return op(op(op(op(w[0], w[1]), w[2]), op(op(w[3], w[4]), w[5])), op(w[6], w[7]));
    } else {
#pragma unroll
      for (unsigned d = 1; d < size; d *= 2) {
#pragma unroll
        for (unsigned i = 0; i < size; i += 2 * d) {
          if (i + d < count) w[i] = op(w[i], w[i + d]);
        }
      }
      return w[0];
    }
  }
};

template <class Word, class Op>
WARPLINE_DEVICE Word fold_serially(const Word* slots, unsigned count, Op op) {
  Word w = slots[0];
#pragma unroll 1
  for (unsigned i = 1; i < count; ++i) w = op(w, slots[i]);
  return w;
}

/// Combines `count` slots across the lanes of a whole warp.
template <class Word, class Op>
WARPLINE_DEVICE Word fold_across_lanes(const Word* slots, unsigned count, Op op) {
  if constexpr (has_redux<Word, Op>) {
    return redux(all_lanes,
                 ptx::lane() < count ? slots[ptx::lane()] : lowering<Word, Op>::identity(), op);
  } else {
    // Every run of lanes as long as `count`, rounded up to a power of two, does the same work.
    const unsigned index = ptx::lane() & ((1U << (32 - __clz(static_cast<int>(count) - 1))) - 1);
    Word w = slots[smaller(index, count - 1)];
#pragma unroll
    for (unsigned d = 1; d < warp_size; d *= 2) {
      if (d >= count) break;
      const Word other = from_partner(whole_warp{}, w, static_cast<int>(d));
      const bool upper = (index & d) != 0;
      const Word second = upper ? w : other;
      w = upper ? other : w;
      if (((index & ~(d - 1)) | d) < count) w = op(w, second);
    }
    return w;
  }
}

/// Three shuffles leave each warp four partial results. One warp folds them column by column, and
/// everyone combines the four totals. Both barriers carry data, and the shuffle unit, which bounds
/// throughput, does 3 steps and not 5.
template <class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_in_columns(const Group& group, warps_view<Group> view, Word w, Op op) {
  constexpr int columns = 4;
  constexpr int pitch = max_warps + 4;  // Puts the columns in different banks.
  Word* column =
      shared_words<Word, columns * pitch, 1>() + (ptx::lane() % columns * pitch) + view.first;
  // A group's totals are still being read when the call ends, so each barrier has its own.
  Word* totals = shared_words<Word, columns * barrier_ids, 2>() +
                 (group_traits<Group>::barrier(group) * columns);

  w = reduce_downwards<columns>(view, w, op);
  if (ptx::lane() < columns) column[view.warp] = w;
  group.sync();  // All partial results are written, and the last call's totals are read.
  if (view.rank < columns) {
    constexpr bool fixed = warps_view<Group>::fixed;
    const unsigned count = fixed ? view.count : ceil_div(view.threads - view.rank, warp_size);
    w = eight<Word>(column, count, !fixed).fold(count, op);
#pragma unroll 1
    for (unsigned i = 8; i < count; i += 8)
      w = op(w, eight<Word>(column + i, count - i, !fixed).fold(count - i, op));
    totals[view.rank] = w;
  }
  group.sync();  // The totals are written, and the partial results are read.
  return eight<Word>(totals, columns, false).fold(smaller(view.threads, unsigned{columns}), op);
}

template <class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word reduce_warps(const Group& group, Word w, Op op, Scratch& given) {
  const warps_view<Group> view(group);
  constexpr bool scalar = cuda::std::is_arithmetic_v<Word> && is_symmetric<Word, Op>;
  if constexpr (scalar && !has_redux<Word, Op> && group_traits<Group>::owns_barrier &&
                cuda::std::is_same_v<Scratch, no_scratch>) {
    return reduce_in_columns(group, view, w, op);
  } else {
    Word* slots = warp_slots<Word>(given) + view.first;
    if (has_redux<Word, Op> || (halves_well<Word, Op> && !view.ragged())) {
      w = reduce_lanes(whole_warp{}, w, op);
    } else {
      w = reduce_downwards<1>(view, w, op);
    }
    if (ptx::lane() == 0) slots[view.warp] = w;
    group.sync();  // All slots are written.
    const auto fold_any = [&] {
      return view.ragged() ? fold_serially(slots, view.count, op)
                           : fold_across_lanes(slots, view.count, op);
    };
    if constexpr (scalar && sizeof(Word) == 4) {
      // Up to eight warps, each thread reading all slots beats a second round between lanes.
      eight<Word> some(slots, view.count, !view.fixed);
      if (view.count > some.size) some.w[0] = fold_any();
      group.sync();  // All slots are read before the next call overwrites them.
      return some.fold(view.count > some.size ? 1 : view.count, op);
    } else {
      w = fold_any();
      group.sync();  // All slots are read before the next call overwrites them.
      return w;
    }
  }
}

/// With redux a warp's total is known before its scan, so the exchange between warps happens in
/// the shadow of the shuffles.
template <class Kind, class Group, class Word, class Op>
WARPLINE_DEVICE scanned<Word> scan_with_redux(const Group& group, warps_view<Group> view, Word w,
                                              Op op, Word* slots) {
  const Word none = lowering<Word, Op>::identity();
  const Word mine = redux(all_lanes, w, op);
  Word inclusive = scan_lanes<1, 2>(whole_warp{}, w, op);
  if (ptx::lane() == 0) slots[view.warp] = mine;
  group.sync();  // All slots are written.
  const Word slot =
      ptx::lane() < (Kind::total ? view.count : view.warp) ? slots[ptx::lane()] : none;
  inclusive = scan_lanes<2, 8>(whole_warp{}, inclusive, op);
  const Word prefix = redux(all_lanes, ptx::lane() < view.warp ? slot : none, op);
  const Word total = Kind::total ? redux(all_lanes, slot, op) : none;
  inclusive = scan_lanes<8>(whole_warp{}, inclusive, op);
  group.sync();  // All slots are read before the next call overwrites them.
  return {
      after_prefix<Kind>(prefix, scan_value<Kind, Op>(whole_warp{}, w, inclusive), ptx::lane(), op),
      total};
}

/// Given a scan within part `part` of `parts`, whose totals `slot(i)` reads, scans them all.
template <class Kind, class Word, class Op, class Slot>
WARPLINE_DEVICE scanned<Word> scan_parts(Word value, unsigned rank, unsigned part, unsigned parts,
                                         Op op, Slot slot) {
  Word running = slot(0);
  Word prefix = running;
  for (unsigned i = 1; i < (Kind::total ? parts : part); ++i) {
    running = op(running, slot(i));
    if (i < part) prefix = running;
  }
  if (part > 0) value = after_prefix<Kind>(prefix, value, rank, op);
  return {value, running};
}

template <class Kind, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE scanned<Word> scan_warps(const Group& group, const Word& w, Op op, Scratch& given) {
  const warps_view<Group> view(group);
  Word* slots = warp_slots<Word>(given) + view.first;
  if constexpr (has_redux<Word, Op> && sizeof(Word) == 4) {
    if (!view.ragged()) return scan_with_redux<Kind>(group, view, w, op, slots);
  }
  const Word inclusive = scan_lanes(whole_warp{}, w, op);
  if (ptx::lane() == warp_size - 1 || !view.has_lane_above(1)) slots[view.warp] = inclusive;
  const Word value = scan_value<Kind, Op>(whole_warp{}, w, inclusive);
  group.sync();  // All slots are written.
  const auto result = scan_parts<Kind>(value, ptx::lane(), view.warp, view.count, op,
                                       [&](unsigned i) { return slots[i]; });
  group.sync();  // All slots are read before the next call overwrites them.
  return result;
}

template <class Group, class Word, class Scratch>
WARPLINE_DEVICE Word broadcast_warps(const Group& group, Word w, unsigned root, Scratch& given) {
  Word* slot = warp_slots<Word>(given) + group_traits<Group>::first_warp(group);
  if (group.thread_rank() == root) *slot = w;
  group.sync();  // The slot is written.
  w = *slot;
  group.sync();  // It is read before the next call overwrites it.
  return w;
}

}  // namespace detail
WARPLINE_END
