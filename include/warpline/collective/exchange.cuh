// Moving items between the threads of a group.
#pragma once

#include <warpline/collective/detail/move_items.cuh>

WARPLINE_BEGIN

/// Collective, up to a block. Returns the same sequence in the arrangement `To`. The optional last
/// argument is an `items_scratch`.
template <class To, class Group, class T, int N, class From, class Scratch = detail::no_scratch>
[[nodiscard]] WARPLINE_DEVICE items<T, N, To> exchange(const Group& group,
                                                       const items<T, N, From>& x,
                                                       Scratch&& given = {}, WARPLINE_SITE) {
  return detail::rearranged<To>(group, x, given, site);
}

/// Collective, up to a block. Returns a sequence as long as `x`, with `x[i]` at position
/// `ranks[i]`, in the arrangement `To`, by default that of `x`. No two ranks are equal, except that
/// a negative one drops its item. A position that gets no item holds any bits. The optional last
/// argument is an `items_scratch`.
template <class To = void, class Group, class T, class Rank, int N, class From,
          class Scratch = detail::no_scratch>
[[nodiscard]] WARPLINE_DEVICE auto scatter(const Group& group, const items<T, N, From>& x,
                                           const items<Rank, N, From>& ranks, Scratch&& given = {},
                                           WARPLINE_SITE) {
  static_assert(detail::is_integer<Rank>, "warpline: a rank is an integer");
  using result = ::cuda::std::conditional_t<::cuda::std::is_void_v<To>, From, To>;
  auto positions = ranks.map([](Rank rank) {
    if constexpr (sizeof(Rank) == 8) {
      return static_cast<unsigned>(detail::smaller<uint64_t>(rank, ~0U));
    } else {
      return static_cast<unsigned>(rank + 0);
    }
  });
  positions.keep_first(x.count(group));
  positions = detail::padded(group, positions, ~0U);
  if constexpr (detail::checked) {
    for (const unsigned at : positions) {
      detail::expect(static_cast<int>(at) < x.count(group), site,
                     "rank {} is not in a sequence of {}", at, x.count(group));
    }
  }
  return detail::move_items<result>(group, x, detail::given_positions<N, From>{positions},
                                    detail::own_positions<N, result>{}, given, site);
}

WARPLINE_END
