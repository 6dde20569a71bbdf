// A loop spread over the threads of a group.
#pragma once

#include <warpline/group/detail/sync.cuh>

WARPLINE_BEGIN

/// Calls `body(i)` for every i below `count`, spread over the group so that neighbouring threads
/// take neighbouring numbers. `i` has the type of `count`. Nothing is synchronised.
template <class Group, class Index, class Body>
WARPLINE_DEVICE void for_each(const Group& group, Index count, Body body) {
  using counter = decltype(count + 0);  // Holds the size of any group below a grid.
  const counter end = count + 0;
  const auto visit = [&](counter i) {
    auto index = static_cast<Index>(i);  // The body may take a reference.
    body(index);
  };
  if constexpr (constexpr int threads = detail::group_traits<Group>::threads; threads > 0) {
    // Whole rounds have a trip count that does not depend on the rank, so they unroll.
    const auto rank = static_cast<counter>(group.thread_rank());
    const counter rounds = end / threads;
    for (counter round = 0; round < rounds; ++round) visit((round * threads) + rank);
    if (rank < end % threads) visit((rounds * threads) + rank);
  } else {
    using wide = decltype(end + group.thread_rank());
    if (!(0 < end) || static_cast<wide>(group.thread_rank()) >= static_cast<wide>(end)) return;
    const auto step = static_cast<counter>(
        detail::smaller(static_cast<wide>(group.num_threads()), static_cast<wide>(end)));
    // Test before stepping, since `i + step` could overflow.
    for (auto i = static_cast<counter>(group.thread_rank());; i += step) {
      visit(i);
      if (i >= end - step) break;
    }
  }
}

WARPLINE_END
