// Prefix scans over any group.
#pragma once

#include <warpline/collective/detail/dispatch.cuh>

WARPLINE_BEGIN

/// A thread's own result, and the reduction of all members' values (without `init`).
template <class T>
struct scan_result {
  T value;
  T total;
};

namespace detail {

template <bool Total, class Part, class Word>
WARPLINE_DEVICE auto unpack_scan(const scanned<Word>& s) {
  if constexpr (Total) {
    return scan_result<decltype(Part::unpack(s.value))>{Part::unpack(s.value),
                                                        Part::unpack(s.total)};
  } else {
    return Part::unpack(s.value);
  }
}

template <bool Total>
struct inclusive_scan_fn {
  template <class Group, class T, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const T& x, const Op& op,
                                  Scratch&& given = {}, WARPLINE_SITE) const {
    using part = contribution<Group, ::cuda::std::remove_cv_t<T>, Op>;
    return detail::unpack_scan<Total, part>(detail::scan_words<scan_kind<true, Total>>(
        part::members(group), part::pack(group, detail::plain(x)), part::op(op), given, site));
  }
};

template <bool Total>
struct exclusive_scan_fn {
  template <class Group, class T, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE auto operator()(const Group& group, const T& x,
                                  const same<::cuda::std::remove_cv_t<T>>& init, const Op& op,
                                  Scratch&& given = {}, WARPLINE_SITE) const {
    using part = contribution<Group, ::cuda::std::remove_cv_t<T>, Op>;
    using kind = scan_kind<false, Total>;
    const auto members = part::members(group);
    auto s = detail::scan_words<kind>(members, part::pack(group, detail::plain(x)), part::op(op),
                                      given, site);
    s.value = detail::after_prefix<kind>(part::pack(init), s.value,
                                         members.thread_rank() == 0 ? 0 : 1, part::op(op));
    return detail::unpack_scan<Total, part>(s);
  }
};

}  // namespace detail

/// `inclusive_scan(group, x, op[, scratch])` combines the values of the ranks up to and including
/// the caller's, in order. The rules are those of `reduce`.
WARPLINE_FUNCTION_OBJECT detail::inclusive_scan_fn<false> inclusive_scan{};

/// `exclusive_scan(group, x, init, op[, scratch])` combines `init` and the ranks below the
/// caller's.
WARPLINE_FUNCTION_OBJECT detail::exclusive_scan_fn<false> exclusive_scan{};

/// The same two, returning a `scan_result`.
WARPLINE_FUNCTION_OBJECT detail::inclusive_scan_fn<true> inclusive_scan_with_total{};
WARPLINE_FUNCTION_OBJECT detail::exclusive_scan_fn<true> exclusive_scan_with_total{};

WARPLINE_END
