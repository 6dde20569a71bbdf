// Reductions and scans that begin again at the start of each segment.
#pragma once

#include <warpline/collective/detail/segments.cuh>
#include <warpline/memory/items.cuh>

WARPLINE_BEGIN
namespace detail {

/// One value as one item. Items stay as they are.
template <class T>
WARPLINE_DEVICE auto as_sequence(const T& x) {
  if constexpr (is_items<T>) {
    static_assert(::cuda::std::is_same_v<typename T::arrangement, blocked>,
                  "warpline: segments need blocked items; exchange them first");
    require_value<typename T::value_type>();
    return x;
  } else {
    require_value<::cuda::std::remove_cv_t<T>>();
    return items<::cuda::std::remove_cv_t<T>, 1>{{detail::read_once(x)}};
  }
}

/// `result` in the form of `Given`: items, or one value.
template <class Given, class Items>
WARPLINE_DEVICE auto in_form_of(const Items& result) {
  if constexpr (is_items<Given>) {
    return result;
  } else {
    return result[0];
  }
}

template <class Group>
WARPLINE_DEVICE Group all_members(const Group& group) {
  static_assert(within_block<Group>, "warpline: segments reach a block at most");
  return group;
}
template <class Group>
WARPLINE_DEVICE Group all_members(const first_n_group<Group>& some) {
  return detail::all_members(some.group);
}

/// Whether the caller's item `i` is part of the sequence.
template <class Group, class Items>
WARPLINE_DEVICE bool takes_part(const Group& group, const Items& x, int i) {
  return x.holds(group, i);
}
template <class Group, class Items>
WARPLINE_DEVICE bool takes_part(const first_n_group<Group>& some, const Items& x, int i) {
  return static_cast<int64_t>(some.group.thread_rank()) < some.count && x.holds(some.group, i);
}

enum class segment_result : unsigned char { total, inclusive, exclusive };

/// Replaces each word by its `Result`. Only an exclusive scan reads `init`.
template <segment_result Result, class Group, class Word, int N, class Op, class Scratch>
WARPLINE_DEVICE void combine_segments(const Group& group, items<Word, N>& w, items<bool, N> starts,
                                      [[maybe_unused]] const Word& init, Op op, Scratch& given,
                                      call_site site) {
  if constexpr (N == 1 && Result == segment_result::inclusive) {
    w[0] = detail::scan_segments<true>(group, w[0], starts[0], op, given, site);
  } else if constexpr (N == 1 && Result == segment_result::total &&
                       reach_of<Group> == span::lanes) {
    w[0] = detail::reduce_segments(detail::lanes_of(group), w[0], starts[0], op);
  } else {
    if (group.thread_rank() == 0) starts[0] = true;
    Word open = w[0];
    bool any_start = starts[0];
#pragma unroll
    for (int i = 1; i < N; ++i) {
      const Word earlier = open;
      open = w[i];
      if (!starts[i]) open = op(earlier, open);
      any_start |= starts[i];
    }
    const Word before = detail::scan_segments<false>(group, open, any_start, op, given, site);

    Word running = Result == segment_result::exclusive ? init : before;
    [[maybe_unused]] Word previous = before;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if constexpr (Result == segment_result::exclusive) {
        const Word own = w[i];
        w[i] = init;
        if (!starts[i]) w[i] = op(running, previous);
        previous = own;
      } else {
        if (!starts[i]) w[i] = op(running, w[i]);
      }
      running = w[i];
    }

    if constexpr (Result == segment_result::total) {
      Word closed = before;
#pragma unroll
      for (int i = N - 1; i > 0; --i) {
        if (starts[i]) closed = w[i - 1];
      }
      if (starts[0]) closed = before;
      w[N - 1] = detail::total_of_open_segment(group, any_start, closed, w[N - 1], given, site);
#pragma unroll
      for (int i = N - 1; i > 0; --i) {
        if (!starts[i]) w[i - 1] = w[i];
      }
    }
  }
}

/// Packs, combines and unpacks. An element past the end is made a segment of its own, so `op` never
/// sees it.
template <segment_result Result, class Group, class Items, class Starts, class T, class Op,
          class Scratch>
WARPLINE_DEVICE auto by_segments(const Group& group, const Items& x, const Starts& flags,
                                 const T& init, const Op& op, Scratch& given, call_site site) {
  const auto members = detail::all_members(group);
  using packing = contribution<::cuda::std::decay_t<decltype(members)>, T, Op>;
  const auto marked = detail::as_sequence(flags);
  constexpr int n = Items::size;
  static_assert(::cuda::std::is_same_v<typename decltype(marked)::value_type, bool>,
                "warpline: a segment's start is marked by a bool; for keys, pass "
                "segment_starts(group, keys)");
  static_assert(decltype(marked)::size == n, "warpline: give one flag for each item");
  detail::expect_reachable(members, site);
  shake();
  auto w = x.map([](const T& element) { return packing::pack(element); });
  const auto starts = detail::items_of<n, blocked>(
      x.limit, [&](int i) -> bool { return marked[i] || !detail::takes_part(group, x, i); });
  detail::combine_segments<Result>(members, w, starts, packing::pack(init), packing::op(op), given,
                                   site);
  return detail::items_of<n, blocked>(x.limit, [&](int i) -> T { return packing::unpack(w[i]); });
}

template <bool Total>
struct segmented_fn {
  template <class Group, class Values, class Starts, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const Values& x, const Starts& starts,
                                  const Op& op, Scratch&& given = {}, WARPLINE_SITE) const {
    constexpr auto result = Total ? segment_result::total : segment_result::inclusive;
    const auto values = detail::as_sequence(x);
    return detail::in_form_of<Values>(
        detail::by_segments<result>(group, values, starts, values[0], op, given, site));
  }
};

template <class Values>
struct element_in {
  using type = ::cuda::std::remove_cv_t<Values>;
};
template <class T, int N, class Arrangement>
struct element_in<items<T, N, Arrangement>> {
  using type = T;
};

struct segmented_exclusive_scan_fn {
  template <class Group, class Values, class Starts, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const Values& x, const Starts& starts,
                                  const typename element_in<Values>::type& init, const Op& op,
                                  Scratch&& given = {}, WARPLINE_SITE) const {
    return detail::in_form_of<Values>(detail::by_segments<segment_result::exclusive>(
        group, detail::as_sequence(x), starts, init, op, given, site));
  }
};

template <class Key, class = void>
inline constexpr bool has_equality = false;
template <class Key>
inline constexpr bool has_equality<
    Key, ::cuda::std::void_t<decltype(static_cast<bool>(
             ::cuda::std::declval<const Key&>() == ::cuda::std::declval<const Key&>()))>> = true;

/// `a == b`, also where the operators of half and bfloat16 are switched off.
template <class Key>
WARPLINE_DEVICE bool equal_keys(const Key& a, const Key& b) {
  if constexpr (is_half<Key>) {
    return warpline::convert<float>(a) == warpline::convert<float>(b);
  } else if constexpr (is_pair<Key>) {
    return detail::equal_keys(a.x, b.x) && detail::equal_keys(a.y, b.y);
  } else if constexpr (has_equality<Key>) {
    return static_cast<bool>(a == b);
  } else {
    static_assert(never<Key>, "warpline: a segment's key needs operator==");
    return false;
  }
}

struct segment_starts_fn {
  template <class Group, class Keys, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const Keys& keys, Scratch&& given = {},
                                  WARPLINE_SITE) const {
    const auto members = detail::all_members(group);
    const auto k = detail::as_sequence(keys);
    constexpr int n = decltype(k)::size;
    detail::expect_reachable(members, site);
    shake();
    const auto before = detail::from_previous_rank(members, k[n - 1], given, site);
    return detail::in_form_of<Keys>(detail::items_of<n, blocked>(k.limit, [&](int i) -> bool {
      if (!detail::takes_part(group, k, i)) return false;
      if (i > 0) return !detail::equal_keys(k[i - 1], k[i]);
      return members.thread_rank() == 0 || !detail::equal_keys(before, k[0]);
    }));
  }
};

}  // namespace detail

/// Collective, up to a block. `segmented_reduce(group, x, starts, op[, scratch])` gives each
/// element the total of its own segment, with the same bits throughout the segment. `x` is one
/// value and `starts` a `bool`, or both are blocked `items`. A segment starts at the first element
/// and wherever `starts` is true. `op` is associative, and applied in order.
WARPLINE_FUNCTION_OBJECT detail::segmented_fn<true> segmented_reduce{};

/// `segmented_inclusive_scan(group, x, starts, op[, scratch])` combines the elements from the start
/// of the segment up to and including each one. The rules are those of `segmented_reduce`.
WARPLINE_FUNCTION_OBJECT detail::segmented_fn<false> segmented_inclusive_scan{};

/// `segmented_exclusive_scan(group, x, starts, init, op[, scratch])` combines `init` and the
/// earlier elements of the segment. The rules are those of `segmented_reduce`.
WARPLINE_FUNCTION_OBJECT detail::segmented_exclusive_scan_fn segmented_exclusive_scan{};

/// Collective, up to a block. `segment_starts(group, keys[, scratch])` gives the `starts` that make
/// a segment of each run of equal keys: true for the first key and for each that differs by `==`
/// from the one before, and false past the end. `keys` is one value or blocked `items`.
WARPLINE_FUNCTION_OBJECT detail::segment_starts_fn segment_starts{};

/// The segment of each element from `first` on, where segment s is the elements from `offsets[s]`
/// up to `offsets[s + 1]`. The `segments + 1` offsets do not decrease, and neither they nor `first`
/// are negative. The sequence ends with the last segment, or with the group's items. Those past its
/// end are 0, as are any before `offsets[0]`. Every member passes the same arguments, and nothing
/// is synchronised.
template <int N, class Arrangement = blocked, class Group, class Offset, class Index>
[[nodiscard]] WARPLINE_DEVICE items<Index, N, Arrangement> segment_numbers(const Group& group,
                                                                           const Offset* offsets,
                                                                           Index segments,
                                                                           int64_t first) {
  static_assert(::cuda::std::is_integral_v<Offset> && ::cuda::std::is_integral_v<Index>,
                "warpline: offsets and the number of segments are integers");
  const int64_t count = static_cast<int64_t>(offsets[segments]) - first;
  Index low = 0;
  bool has_previous = false;
  return warpline::make_items<N, Arrangement>(group, count, [&](int position) {
    const auto element = static_cast<Offset>(first + position);
    Index high = segments;  // The element's segment is at least `low`, and below `high`.
    // It is mostly near the previous item's, so doubling steps from there find a close bound.
    for (Index step = 1; has_previous && step < high - low; step *= 2)
      (offsets[low + step] <= element ? low : high) = low + step;
    while (high - low > 1) {
      const Index middle = low + ((high - low) / 2);
      (offsets[middle] <= element ? low : high) = middle;
    }
    has_previous = true;
    return low;
  });
}

WARPLINE_END
