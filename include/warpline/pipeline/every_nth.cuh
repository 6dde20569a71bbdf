// Dealing a block's schedule out to its teams.
#pragma once

#include <cuda/std/utility>

#include <warpline/core/detail/check.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Schedule, class = void>
inline constexpr bool is_static_schedule = false;
template <class Schedule>
inline constexpr bool is_static_schedule<
    Schedule, ::cuda::std::void_t<decltype(::cuda::std::declval<const Schedule&>().size())>> = true;

/// What `every_nth` returns: a range that is also its own iterator. It never steps past the end.
template <class Iterator, class Sentinel>
class strided_schedule {
 public:
  WARPLINE_DEVICE strided_schedule(Iterator at, Sentinel end, int step, int first)
      : at_(at), end_(end), step_(step) {
    skip(first);
  }

  WARPLINE_DEVICE strided_schedule begin() const { return *this; }
  WARPLINE_DEVICE Sentinel end() const { return end_; }
  WARPLINE_DEVICE auto operator*() const { return *at_; }
  WARPLINE_DEVICE void operator++() { skip(step_); }
  WARPLINE_DEVICE bool operator!=(Sentinel) const { return at_ != end_; }

 private:
  WARPLINE_DEVICE void skip(int count) {
    for (int i = 0; i < count && at_ != end_; ++i) ++at_;
  }

  Iterator at_;
  Sentinel end_;
  int step_;
};

}  // namespace detail

/// The schedule of items `first`, `first + n`, `first + 2 n` and so on of a static schedule, which
/// is one that has a `size()`. `n` is 1 or more, and `first` 0 or more.
template <class Schedule>
WARPLINE_DEVICE auto every_nth(const Schedule& schedule, int n, int first, WARPLINE_SITE) {
  static_assert(detail::is_static_schedule<Schedule>,
                "warpline: every_nth takes a schedule with a size; teams share a work_queue by "
                "items_per_group");
  detail::expect(n >= 1 && first >= 0, site,
                 "every_nth has a step of {} from item {}; the least are 1 and 0", n, first);
  return detail::strided_schedule<decltype(schedule.begin()), decltype(schedule.end())>(
      schedule.begin(), schedule.end(), n, first);
}

WARPLINE_END
