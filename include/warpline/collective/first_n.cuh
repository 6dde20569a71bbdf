// Reductions and scans in which only some members have data.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Group>
struct first_n_group {
  Group group;
  int64_t count;
};

}  // namespace detail

/// `group` for a reduction or scan in which only the first `count` ranks have data. Every member
/// still calls, and gets the result; the values of the rest are ignored. With no data at all the
/// result is the identity of a built-in operator, and unspecified for any other.
template <class Group, class Count = int64_t>
WARPLINE_DEVICE detail::first_n_group<Group> first_n(const Group& group, Count count) {
  if constexpr (::cuda::std::is_integral_v<Count> && sizeof(Count) >= 8) {
    constexpr auto everyone = static_cast<Count>(int64_t{1} << 62);
    count = detail::larger<Count>(detail::smaller(count, everyone), 0);
  }
  return {group, static_cast<int64_t>(count)};
}

WARPLINE_END
