// Reductions and scans of packed words within one warp.
#pragma once

#include <warpline/collective/detail/redux.cuh>
#include <warpline/group/for_each.cuh>

WARPLINE_BEGIN
namespace detail {

/// Whether swapping the operands leaves every bit of the unpacked result alone. That a user's
/// operator is commutative does not promise it: the compiler may fuse a multiply with an add.
template <class Word, class Op>
inline constexpr bool is_symmetric =
    (::cuda::std::is_integral_v<Word> || is_float<Word>) &&
    is_one_of<Op, plus, minimum, maximum, bit_and, bit_or, bit_xor>;
template <class Key, class Index, bool Max>
inline constexpr bool is_symmetric<indexed<Key, Index>, arg_extremum<Max>> = is_integer<Key>;
template <class Word, size_t N, class Op>
inline constexpr bool is_symmetric<::cuda::std::array<Word, N>, elementwise_op<Op>> =
    is_symmetric<Word, Op>;
template <class... Word, class... Op>
inline constexpr bool is_symmetric<several<Word...>, several<Op...>> =
    (is_symmetric<Word, Op> && ...);

/// Whether a word and its operator are taken apart, so that each field goes its own fastest way.
template <class Word, class Op>
inline constexpr bool by_fields = is_several<Word> && is_several<Op>;

/// `first ? a : b`, in registers. The compiler would choose between addresses, in local memory.
template <class Word>
WARPLINE_DEVICE Word choose(bool first, const Word& a, const Word& b) {
  words<Word> chosen(a);
  const words<Word> other(b);
#pragma unroll
  for (int i = 0; i < words<Word>::count; ++i)
    chosen.at[i] = ptx::select(first, chosen.at[i], other.at[i]);
  return chosen.value();
}

/// One butterfly step. Both lanes compute the same bits: the lower lane's word goes first.
template <class Lanes, class Word, class Op>
WARPLINE_DEVICE Word combine_with_partner(Lanes lanes, const Word& w, Op op, int distance) {
  const Word other = detail::from_partner(lanes, w, distance);
  if constexpr (is_symmetric<Word, Op>) {
    return op(w, other);
  } else {
    const bool upper = (ptx::lane() & distance) != 0;
    return op(detail::choose(upper, other, w), detail::choose(upper, w, other));
  }
}

/// Reduces over lane distances from `Distance` up.
template <int Distance = 1, int Size, class Word, class Op>
WARPLINE_DEVICE Word butterfly(aligned_lanes<Size> lanes, Word w, Op op) {
#pragma unroll
  for (int d = Distance; d < Size; d *= 2) w = detail::combine_with_partner(lanes, w, op, d);
  return w;
}

/// Reduces an array element by element, and leaves each lane the totals of only some elements. At
/// each step a lane keeps half of its elements and gives its partner the rest, so 8 elements take 9
/// shuffles and not 40.
template <int Distance, int Size, class Word, size_t N, class Op>
WARPLINE_DEVICE auto reduce_scatter(aligned_lanes<Size> lanes, const ::cuda::std::array<Word, N>& w,
                                    Op op) {
  if constexpr (Distance == Size) {
    return w;
  } else if constexpr (N == 1) {
    return ::cuda::std::array<Word, 1>{detail::butterfly<Distance>(lanes, w[0], op)};
  } else {
    const bool upper = (ptx::lane() & Distance) != 0;
    const auto kept = detail::array_of<(N + 1) / 2>([&](size_t i) -> Word {
      const Word& even = w[2 * i];
      const Word& odd = w[detail::smaller((2 * i) + 1, N - 1)];
      return op(detail::choose(upper, odd, even),
                detail::from_partner(lanes, detail::choose(upper, even, odd), Distance));
    });
    return detail::reduce_scatter<Distance * 2>(lanes, kept, op);
  }
}

template <class Word, class Op>
inline constexpr bool suits_reduce_scatter = false;
template <class Word, size_t N, class Op>
inline constexpr bool suits_reduce_scatter<::cuda::std::array<Word, N>, elementwise_op<Op>> =
    N > 2 && is_commutative<Op>;

/// Specialised for a word that aligned lanes reduce faster than by applying its operator at every
/// step, with `exists` and `reduce(lanes, w)`.
template <class Word, class Op>
struct lanes_shortcut {
  static constexpr bool exists = false;
};

/// The word of the member `distance` ranks below. A member that has none gets its own back.
template <int Size, class Word>
WARPLINE_DEVICE Word from_previous(aligned_lanes<Size> lanes, const Word& w, int distance = 1) {
  return detail::each_word(
      w, [&](unsigned x) { return __shfl_up_sync(lanes.mask(), x, distance, Size); });
}

WARPLINE_DEVICE unsigned previous_lane(some_lanes lanes) {
  const unsigned below = lanes.mask() & ptx::lanes_below();
  return below == 0 ? ptx::lane() : detail::last_lane(some_lanes{below});
}

template <class Word>
WARPLINE_DEVICE Word from_previous(some_lanes lanes, const Word& w) {
  return detail::from_lane(lanes, w, detail::previous_lane(lanes));
}

/// Combines the word of the member `distance` ranks below, if there is one, with the caller's.
template <int Size, class Word, class Op>
WARPLINE_DEVICE Word scan_step(aligned_lanes<Size> lanes, Word w, Op op, int distance) {
  if constexpr (by_fields<Word, Op>) {
    return detail::each_field(w, [&](auto i) {
      return detail::scan_step(lanes, detail::field_at(w, i), detail::field_at(op, i), distance);
    });
  } else if constexpr (Size == warp_size && is_one_of<Word, int, unsigned> &&
                       ::cuda::std::is_same_v<Op, plus>) {
    return static_cast<Word>(ptx::add_from_below(w, distance));
  } else {
    const Word before = detail::from_previous(lanes, w, distance);
    if (static_cast<int>(lanes.rank()) >= distance) w = op(before, w);
    return w;
  }
}

/// The steps of an inclusive scan at distances from `From` up to, but not including, `To`.
template <int From = 1, int To = warp_size, int Size, class Word, class Op>
WARPLINE_DEVICE Word scan_lanes(aligned_lanes<Size> lanes, Word w, Op op) {
#pragma unroll
  for (int d = From; d < detail::smaller(To, Size); d *= 2) w = detail::scan_step(lanes, w, op, d);
  return w;
}

/// An inclusive scan over any lanes, by pointer jumping: `link` is the lane of the member `d` ranks
/// below, and following it twice gives the link for the next step.
template <class Word, class Op>
WARPLINE_DEVICE Word scan_lanes(some_lanes lanes, Word w, Op op) {
  unsigned link = detail::previous_lane(lanes);
#pragma unroll 1
  for (unsigned d = 1; d < lanes.size(); d *= 2) {
    const Word before = detail::from_lane(lanes, w, link);
    link = detail::from_lane(lanes, link, link);
    if (lanes.rank() >= d) w = op(before, w);
  }
  return w;
}

template <int Size, class Word, class Op>
WARPLINE_DEVICE Word reduce_lanes(aligned_lanes<Size> lanes, Word w, Op op) {
  // Only a whole warp uses redux: smaller groups would run it one after another, but shuffle at
  // once.
  if constexpr (has_redux<Word, Op> && Size == warp_size) {
    return detail::redux(all_lanes, w, op);
  } else if constexpr (by_fields<Word, Op>) {
    return detail::each_field(w, [&](auto i) {
      return detail::reduce_lanes(lanes, detail::field_at(w, i), detail::field_at(op, i));
    });
  } else if constexpr (lanes_shortcut<Word, Op>::exists) {
    return lanes_shortcut<Word, Op>::reduce(lanes, w);
  } else if constexpr (suits_reduce_scatter<Word, Op>) {
    const auto totals = detail::reduce_scatter<1>(lanes, w, op.op);
#pragma unroll
    for (unsigned i = 0; i < w.size(); ++i)
      w[i] = detail::from_lane(lanes, totals[i / Size], lanes.lane_of(i % Size));
    return w;
  } else {
    return detail::butterfly(lanes, w, op);
  }
}

template <class Word, class Op>
WARPLINE_DEVICE Word reduce_lanes(some_lanes lanes, const Word& w, Op op) {
  if constexpr (has_redux<Word, Op>) {
    return detail::redux(lanes.mask(), w, op);
  } else if constexpr (by_fields<Word, Op>) {
    return detail::each_field(w, [&](auto i) {
      return detail::reduce_lanes(lanes, detail::field_at(w, i), detail::field_at(op, i));
    });
  } else {
    return detail::from_lane(lanes, detail::scan_lanes(lanes, w, op), detail::last_lane(lanes));
  }
}

/// A scan's result for one thread. An exclusive `value` means nothing at rank 0.
template <class Word>
struct scanned {
  Word value;
  Word total;
};

/// Which results a scan has to produce. The compiler cannot remove an unused shuffle, so the code
/// must not issue one.
template <bool Inclusive, bool Total>
struct scan_kind {
  static constexpr bool inclusive = Inclusive;
  static constexpr bool total = Total;
};

/// The result of `Kind` for a thread that gave `own` and whose inclusive scan is `inclusive`.
template <class Kind, class Op, class Lanes, class Word>
WARPLINE_DEVICE Word scan_value(Lanes lanes, const Word& own, const Word& inclusive) {
  if constexpr (Kind::inclusive) {
    return inclusive;
  } else if constexpr (is_integer<Word> && ::cuda::std::is_same_v<Op, plus>) {
    using bits = unsigned_of<sizeof(Word)>;
    return static_cast<Word>(static_cast<bits>(inclusive) - static_cast<bits>(own));
  } else {
    return detail::from_previous(lanes, inclusive);
  }
}

/// Combines `prefix`, the total of all earlier subgroups, with `value`, the result of a scan within
/// the thread's own subgroup, where it has `rank`.
template <class Kind, class Word, class Op>
WARPLINE_DEVICE Word after_prefix(const Word& prefix, const Word& value, unsigned rank, Op op) {
  // An exclusive integer sum is zero at rank 0, so it needs no exception.
  constexpr bool always = Kind::inclusive || (is_integer<Word> && ::cuda::std::is_same_v<Op, plus>);
  if (always || rank != 0) return op(prefix, value);
  return prefix;
}

}  // namespace detail
WARPLINE_END
