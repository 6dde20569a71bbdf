// Reductions and scans of items: each thread folds its own, and the group combines one word a
// thread.
#pragma once

#include <warpline/collective/detail/move_items.cuh>
#include <warpline/collective/detail/scan_threads.cuh>

WARPLINE_BEGIN
namespace detail {

/// The group over which items are arranged. Beyond a block, each block has a sequence of its own.
template <class Group>
WARPLINE_DEVICE auto holder_of(const Group& group) {
  if constexpr (within_block<Group>) {
    return group;
  } else {
    return cg::this_thread_block();
  }
}

template <class Group>
WARPLINE_DEVICE auto holder_of(const first_n_group<Group>& some) {
  static_assert(never<Group>, "warpline: items have their own length; use keep_first, not first_n");
  return detail::holder_of(some.group);
}

/// Calls `use(words, op, packing)` with the items packed as words, in which the positions past the
/// end change no result.
template <class Group, class T, int N, class Arrangement, class Op, class Use>
WARPLINE_DEVICE auto with_item_words(const Group& group, const items<T, N, Arrangement>& x,
                                     const Op& op, Use use) {
  using whole = contribution<Group, T, Op>;
  const auto holder = detail::holder_of(group);
  const auto pack = [](const T& value) { return whole::pack(value); };
  if constexpr (whole::low::has_identity) {
    return use(detail::padded(holder, x.map(pack), whole::low::identity()), whole::op(op), whole{});
  } else {
    // Blocks may differ in whether they are ragged, and must all send the same kind of word.
    if (within_block<Group> && !x.limit.is_set()) return use(x.map(pack), whole::op(op), whole{});
    using some = contribution<first_n_group<Group>, T, Op>;
    return use(detail::items_of<N, Arrangement>(
                   x.limit, [&](int i) { return some::pack(x[i], x.holds(holder, i)); }),
               some::op(op), some{});
  }
}

template <class Op>
inline constexpr bool is_extremum = false;
template <bool Max, bool NanWins>
inline constexpr bool is_extremum<extremum<Max, NanWins>> = true;

template <class Group, class T, int N, class Arrangement, class Op, class Scratch>
WARPLINE_DEVICE T reduce_items(const Group& group, const items<T, N, Arrangement>& x, const Op& op,
                               Scratch& given, call_site site) {
  const auto holder = detail::holder_of(group);
  using low = lower<T, Op>;
  if constexpr (!::cuda::std::is_same_v<Arrangement, blocked> && !low::has_identity &&
                !is_commutative<Op>) {
    no_scratch own;
    return detail::reduce_items(group, detail::rearranged<blocked>(holder, x, own, site), op, given,
                                site);
  } else if constexpr (is_extremum<Op> && (is_half<T> || ::cuda::std::is_same_v<T, float>) &&
                       WARPLINE_ARCH >= 800) {
    // One instruction compares two floats, so only the thread's best becomes a key.
    using wide = lower<float, Op>;
    const auto floats = x.map([](T value) { return warpline::convert<float>(value); });
    const float best = detail::fold_as_tree<0, N>(
        detail::padded(holder, floats, wide::unpack(wide::identity())), [&](float a, float b) {
          if constexpr (is_one_of<Op, minimum, maximum>) {
            return ptx::extreme_or_nan<::cuda::std::is_same_v<Op, maximum>>(a, b);
          } else {
            return op(a, b);
          }
        });
    return warpline::convert<T>(
        wide::unpack(detail::reduce_words(group, wide::pack(best), wide::op(op), given, site)));
  } else {
    return detail::with_item_words(group, x, op, [&](const auto& w, auto combine, auto packing) {
      return packing.unpack(detail::reduce_words(group, detail::fold_as_tree<0, N>(w, combine),
                                                 combine, given, site));
    });
  }
}

template <class Items, class T>
struct scanned_items {
  Items value;
  T total;
};

/// `init` is null for an inclusive scan. The total means nothing unless `Kind` asks for it.
template <class Kind, class Group, class T, int N, class Arrangement, class Op, class Scratch>
WARPLINE_DEVICE scanned_items<items<T, N, Arrangement>, T> scan_items(
    const Group& group, const items<T, N, Arrangement>& x, [[maybe_unused]] const T* init,
    const Op& op, Scratch& given, call_site site) {
  const auto holder = detail::holder_of(group);
  no_scratch own;
  const auto s = detail::with_item_words(
      group, detail::rearranged<blocked>(holder, x, own, site), op,
      [&](const auto& w, auto combine, auto packing) {
        using before = scan_kind<false, Kind::total>;
        const auto around = detail::scan_threads<Kind::total>(
            group, detail::fold_as_tree<0, N>(w, combine), combine, given, site);
        const unsigned later = group.thread_rank() == 0 ? 0 : 1;
        auto running = w[0];
        if constexpr (!Kind::inclusive) {
          running = detail::after_prefix<before>(packing.pack(*init), around.value, later, combine);
        } else if (later != 0) {
          running = combine(around.value, running);
        }
        return scanned_items<items<T, N>, T>{
            detail::items_of<N, blocked>(x.limit,
                                         [&](int i) {
                                           if (i > 0)
                                             running =
                                                 combine(running, w[Kind::inclusive ? i : i - 1]);
                                           return packing.unpack(running);
                                         }),
            packing.unpack(around.total)};
      });
  return {detail::rearranged<Arrangement>(holder, s.value, own, site), s.total};
}

}  // namespace detail
WARPLINE_END
