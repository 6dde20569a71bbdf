// Reductions of packed words over several warps of a block.
#pragma once

#include <warpline/collective/detail/warp_entries.cuh>

WARPLINE_BEGIN
namespace detail {

// A partial warp may shuffle with the full mask too, since its missing lanes count as exited. It
// only has to ignore what it reads from them, which costs a predicate and no branch.

/// Combines the caller's word with that of the lane `distance` above, if the group has it.
template <class Group, class Word, class Op>
WARPLINE_DEVICE Word combine_with_above(warps_view<Group> view, Word w, Op op, unsigned distance) {
  const Word above =
      detail::each_word(w, [&](unsigned x) { return __shfl_down_sync(all_lanes, x, distance); });
  if (view.has_lane_above(distance)) w = op(w, above);
  return w;
}

/// Leaves in lane c, for each c below `Columns`, the total of lanes c, c + `Columns`, and so on.
template <unsigned Columns, class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_downwards(warps_view<Group> view, Word w, Op op) {
#pragma unroll
  for (unsigned d = Columns; d < warp_size; d *= 2) w = detail::combine_with_above(view, w, op, d);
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

// A reduction has three steps, and a barrier between each two. Each method is a function of the
// step, from the word that the last step gave to the next. So the fields of a `several` can go by
// different methods and still share the barriers.
//
// If only the first warp needs the total, and is whole, two other steps do: all threads `offer`,
// and after one barrier that warp alone calls `gather`. Another barrier must follow.
enum class reduce_step : unsigned char { write, read, finish, offer, gather };

template <reduce_step Step>
inline constexpr bool writes_words = Step == reduce_step::write || Step == reduce_step::offer;

/// The places that `reduce_by_raking` has for a block, or for equal teams together.
inline constexpr unsigned raking_slots = 256;

/// How many of a warp's lanes get a place, where `threads` share the places.
WARPLINE_HOST_DEVICE constexpr unsigned raking_lanes(unsigned threads) {
  if (threads < warp_size) return 1;  // No whole warp could rake, so shuffles do it all.
  return threads <= raking_slots ? warp_size : (threads <= 2 * raking_slots ? 16 : 8);
}

/// The totals are still being read when a call ends, so each type of group has memory of its own.
template <class Group, class Word, size_t Offset>
struct raking_memory {
  static constexpr unsigned teams = team_count_of<Group>;
  static constexpr unsigned threads = group_traits<Group>::threads;
  static constexpr unsigned per_row = warp_size * vec<Word>::size;  // One load of a warp.
  static constexpr unsigned capacity = detail::round_up(
      threads > 0 ? threads / warp_size * detail::raking_lanes(teams * threads) : raking_slots,
      per_row);
  vec<Word, 4> totals;
  Word places[capacity];
};

/// Threads write their words to places, and the first warp alone folds those into four totals,
/// which every thread combines. That spares the shuffle unit, which would bound the throughput. A
/// large group first shuffles once or twice, to fit the places.
template <reduce_step Step, size_t Offset, class Group, class Word, class Op>
WARPLINE_DEVICE Word reduce_by_raking([[maybe_unused]] const Group& group, warps_view<Group> view,
                                      Word w, Op op) {
  using memory = raking_memory<Group, Word, Offset>;
  [[maybe_unused]] constexpr unsigned per_row = memory::per_row;
  memory* own = shared_words<memory, memory::teams>();
  if constexpr (memory::teams > 1) own += group.index();
  own = ptx::pinned(own);
  [[maybe_unused]] const Word none = lowering<Word, Op>::identity();
  [[maybe_unused]] const unsigned lanes = detail::raking_lanes(memory::teams * view.threads);
  [[maybe_unused]] const unsigned filled =
      (view.threads / warp_size * lanes) + detail::smaller(view.threads % warp_size, lanes);

  if constexpr (writes_words<Step>) {
    const unsigned lane = view.rank % warp_size;
    Word* const mine = ptx::pinned(own->places + (view.warp * lanes) + lane);
    if constexpr (view.fixed) {
#pragma unroll
      for (unsigned d = 16; d >= lanes; d /= 2) w = detail::combine_with_above(view, w, op, d);
    } else if (lanes < warp_size || view.has_partial_warp()) {
      // All that is unusual lies behind one branch, since each branch adds to the latency.
#pragma unroll 1
      for (unsigned d = 16; d >= lanes; d /= 2) w = detail::combine_with_above(view, w, op, d);
      if (view.rank < (0 - filled) % vec<Word>::size) mine[filled] = none;
      ptx::rejoin_warp();  // A lone warp has read the last call's totals.
      if (lanes == 1 && lane == 0) own->totals = {{w, none, none, none}};
    }
    if (lane < lanes) *mine = w;
  } else if constexpr (Step == reduce_step::finish) {
    const vec<Word, 4> totals = own->totals;
    w = detail::fold_tree<4>(totals.elements, op);
  } else {
    const auto* const mine =
        ptx::pinned(reinterpret_cast<const vec<Word>*>(own->places) + view.rank);
    Word* const total = ptx::pinned(own->totals.elements + view.rank);
    const bool rakes = view.rank < (view.threads < warp_size ? 0 : warp_size);
    // The vote shows the compiler that a warp goes one way, which saves it tests for divergence.
    if (Step == reduce_step::gather || __any_sync(all_lanes, rakes) != 0) {
      const auto parts = detail::array_of<memory::capacity / per_row>([&](unsigned row) {
        const vec<Word> some = mine[row * warp_size];
        const Word part = detail::fold_tree<vec<Word>::size>(some.elements, op);
        return (row * per_row) + (view.rank * vec<Word>::size) < filled ? part : none;
      });
      w = detail::fold_tree<memory::capacity / per_row>(parts.data(), op);
      w = detail::butterfly<Step == reduce_step::gather ? 1 : 4>(whole_warp{}, w, op);
      if (Step == reduce_step::read && view.rank < 4) *total = w;
    }
  }
  return w;
}

/// Each warp writes its total to its entry, and every warp combines all entries.
template <reduce_step Step, class Group, class Word, class Op, class Entries>
WARPLINE_DEVICE Word reduce_by_entries(warps_view<Group> view, Word w, Op op, Entries entries) {
  constexpr bool whole_is_faster =
      suits_reduce_scatter<Word, Op> || lanes_shortcut<Word, Op>::exists;
  if constexpr (writes_words<Step>) {
    if (has_redux<Word, Op> || (whole_is_faster && !view.has_partial_warp())) {
      w = detail::reduce_lanes(whole_warp{}, w, op);
    } else {
      w = detail::reduce_downwards<1>(view, w, op);
    }
    Word* const mine = ptx::pinned(__builtin_addressof(entries[view.warp]));
    if (ptx::lane() == 0) *mine = w;
  } else if constexpr (Step == reduce_step::gather) {
    w = detail::reduce_by_entries<reduce_step::read>(view, w, op, entries);
    w = detail::reduce_by_entries<reduce_step::finish>(view, w, op, entries);
  } else if constexpr (Step == reduce_step::read && has_redux<Word, Op>) {
    const Word none = lowering<Word, Op>::identity();
    const Word* const theirs = ptx::pinned(&entries[ptx::lane()]);
    w = ptx::lane() < view.count ? *theirs : none;
    // A partial warp may lack the lanes to read every entry.
    if (__builtin_expect(view.has_partial_warp(), 0))
      w = detail::choose(ptx::lane() == 0, detail::fold_serially(entries, view.count, op), none);
  } else if constexpr (Step == reduce_step::read) {
    w = view.has_partial_warp() ? detail::fold_serially(entries, view.count, op)
                                : detail::fold_across_lanes(entries, view.count, op);
  } else if constexpr (has_redux<Word, Op>) {
    w = detail::redux(all_lanes, w, op);
  }
  return w;
}

template <class Word, class Op>
WARPLINE_DEVICE void combine_atomically(Word* at, Word w, Op) {
  if constexpr (::cuda::std::is_same_v<Op, plus>) {
    ::atomicAdd(at, w);
  } else if constexpr (::cuda::std::is_same_v<Op, minimum>) {
    ::atomicMin(at, w);
  } else if constexpr (::cuda::std::is_same_v<Op, maximum>) {
    ::atomicMax(at, w);
  } else if constexpr (::cuda::std::is_same_v<Op, bit_and>) {
    ::atomicAnd(at, w);
  } else if constexpr (::cuda::std::is_same_v<Op, bit_or>) {
    ::atomicOr(at, w);
  } else {
    ::atomicXor(at, w);
  }
}

/// Each warp clears its own entry, and then combines its total into every warp's entry with one
/// atomic instruction. That takes one redux and not two. Integers give the same bits in any order.
/// The entries are still being read when the call ends, so no other method shares them.
template <reduce_step Step, size_t Offset, class Word, class Op>
WARPLINE_DEVICE Word reduce_by_atomics(warps_view<cg::thread_block> view, Word w, Op op) {
  Word* const entries = shared_words<Word, max_warps, 1 + Offset>();
  [[maybe_unused]] const Word none = lowering<Word, Op>::identity();
  [[maybe_unused]] Word* const mine = ptx::pinned(&entries[view.warp]);
  if constexpr (Step == reduce_step::write) {
    ptx::rejoin_warp();  // The other lanes have read the last call's result.
    if (ptx::lane() == 0) *mine = none;
  } else if constexpr (Step == reduce_step::read) {
    if (view.has_partial_warp()) {  // It may lack the lanes to reach every entry at once.
      const unsigned lanes = view.threads % warp_size;
      const Word total = detail::redux(all_lanes, w, op);
#pragma unroll 1
      for (unsigned first = lanes; first < view.count; first += lanes) {
        const unsigned to = first + ptx::lane();
        const bool missed = view.warp + 1 == view.count && to < view.count;
        detail::combine_atomically(&entries[to % warp_size], missed ? total : none, op);
      }
    }
    // All entries are the block's, so spare lanes may change spare entries. That saves a branch.
    detail::combine_atomically(ptx::pinned(&entries[ptx::lane()]), detail::redux(all_lanes, w, op),
                               op);
  } else {
    w = *mine;
  }
  return w;
}

/// One step of the method that suits the word, which lies at `Offset` if it is in a `several`.
template <reduce_step Step, size_t Offset = 0, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word take_step(const Group& group, warps_view<Group> view, const Word& w, Op op,
                               Scratch& given) {
  constexpr bool own_memory = ::cuda::std::is_same_v<Scratch, no_scratch>;
  constexpr bool scalar = (is_integer<Word> || is_float<Word>) && is_symmetric<Word, Op> &&
                          lowering<Word, Op>::has_identity;
  if constexpr (by_fields<Word, Op>) {
    return detail::each_field(w, [&](auto i) {
      return detail::take_step<Step, Offset + field_offset<decltype(i)::value, Word>()>(
          group, view, detail::field_at(w, i), detail::field_at(op, i), given);
    });
  } else if constexpr (own_memory && scalar && !has_redux<Word, Op> &&
                       group_traits<Group>::owns_barrier) {
    return detail::reduce_by_raking<Step, Offset>(group, view, w, op);
  } else if constexpr (own_memory && scalar && has_redux<Word, Op> && sizeof(Word) == 4 &&
                       ::cuda::std::is_same_v<Group, cg::thread_block> &&
                       Step <= reduce_step::finish) {
    return detail::reduce_by_atomics<Step, Offset>(view, w, op);
  } else {
    return detail::reduce_by_entries<Step>(view, w, op,
                                           detail::entries_from<Word, Offset>(given, view.first));
  }
}

template <class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word reduce_warps(const Group& group, Word w, Op op, Scratch& given,
                                  call_site site) {
  const warps_view<Group> view(group);
  w = detail::take_step<reduce_step::write>(group, view, w, op, given);
  detail::sync_group(group, site);  // All words are written, and the last call's totals are read.
  w = detail::take_step<reduce_step::read>(group, view, w, op, given);
  detail::sync_group(group, site);  // The totals are written, and the next call may write words.
  return detail::take_step<reduce_step::finish>(group, view, w, op, given);
}

}  // namespace detail
WARPLINE_END
