// Prefix scans over any group.
#pragma once

#include <warpline/collective/detail/fold_items.cuh>

WARPLINE_BEGIN

/// A thread's own `value`, and the `total` of all members' values, which leaves out `init`.
template <class T, class Total = T>
struct scan_result {
  T value;
  Total total;
};

namespace detail {

template <bool Total, class Packing, class Word>
WARPLINE_DEVICE auto unpack_scan(const scanned<Word>& s) {
  if constexpr (Total) {
    return scan_result<decltype(Packing::unpack(s.value))>{Packing::unpack(s.value),
                                                           Packing::unpack(s.total)};
  } else {
    return Packing::unpack(s.value);
  }
}

template <bool Total, class Items, class T>
WARPLINE_DEVICE auto unpack_scan(const scanned_items<Items, T>& s) {
  if constexpr (Total) {
    return scan_result<Items, T>{s.value, s.total};
  } else {
    return s.value;
  }
}

template <bool Total>
struct inclusive_scan_fn {
  template <class Group, class T, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const T& x, const Op& op,
                                  Scratch&& given = {}, WARPLINE_SITE) const {
    using packing = contribution<Group, ::cuda::std::remove_cv_t<T>, Op>;
    return detail::unpack_scan<Total, packing>(detail::scan_words<scan_kind<true, Total>>(
        packing::members(group), packing::pack(group, detail::read_once(x)), packing::op(op), given,
        site));
  }

  template <class Group, class T, int N, class Arrangement, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const items<T, N, Arrangement>& x,
                                  const Op& op, Scratch&& given = {}, WARPLINE_SITE) const {
    return detail::unpack_scan<Total>(detail::scan_items<scan_kind<true, Total>>(
        group, x, static_cast<const T*>(nullptr), op, given, site));
  }
};

template <bool Total>
struct exclusive_scan_fn {
  template <class Group, class T, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(
      const Group& group, const T& x,
      const typename unless_items<T, ::cuda::std::remove_cv_t<T>>::type& init, const Op& op,
      Scratch&& given = {}, WARPLINE_SITE) const {
    using packing = contribution<Group, ::cuda::std::remove_cv_t<T>, Op>;
    using kind = scan_kind<false, Total>;
    const auto members = packing::members(group);
    auto s = detail::scan_words<kind>(members, packing::pack(group, detail::read_once(x)),
                                      packing::op(op), given, site);
    s.value = detail::after_prefix<kind>(packing::pack(init), s.value,
                                         members.thread_rank() == 0 ? 0 : 1, packing::op(op));
    return detail::unpack_scan<Total, packing>(s);
  }

  template <class Group, class T, int N, class Arrangement, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const items<T, N, Arrangement>& x,
                                  const same<T>& init, const Op& op, Scratch&& given = {},
                                  WARPLINE_SITE) const {
    return detail::unpack_scan<Total>(detail::scan_items<scan_kind<false, Total>>(
        group, x, __builtin_addressof(init), op, given, site));
  }
};

}  // namespace detail

/// `inclusive_scan(group, x, op[, scratch])` combines the values of the ranks up to and including
/// the caller's, in order. The rules are those of `reduce`. A scan of `items` runs along their
/// sequence, and returns items.
WARPLINE_FUNCTION_OBJECT detail::inclusive_scan_fn<false> inclusive_scan{};

/// `exclusive_scan(group, x, init, op[, scratch])` combines `init` and the values of the ranks
/// below the caller's, in order. The rules are those of `reduce`.
WARPLINE_FUNCTION_OBJECT detail::exclusive_scan_fn<false> exclusive_scan{};

/// `inclusive_scan` that returns a `scan_result`, with the total of the group.
WARPLINE_FUNCTION_OBJECT detail::inclusive_scan_fn<true> inclusive_scan_with_total{};
/// `exclusive_scan` that returns a `scan_result`, with the total of the group.
WARPLINE_FUNCTION_OBJECT detail::exclusive_scan_fn<true> exclusive_scan_with_total{};

WARPLINE_END
