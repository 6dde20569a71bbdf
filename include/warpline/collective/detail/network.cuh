// A bitonic sorting network over the blocked items of a group.
//
// Each thread sorts its own items. Then runs of 2, 4, 8 ... threads are merged: every position is
// compared with its mirror image in the run, and then with the positions a quarter, an eighth ...
// of the run away. Every comparison leaves the smaller element at the lower position. So positions
// past the end behave as infinite elements that never move, and the group may have any size.
#pragma once

#include <warpline/collective/detail/comparers.cuh>
#include <warpline/collective/detail/move_items.cuh>

WARPLINE_BEGIN
namespace detail {

/// One step between the caller and rank `rank ^ flip`. `swap_with_partner` gives that thread's
/// items.
template <bool Mirror, class Word, int N, class Comparer, class Swap>
WARPLINE_DEVICE void step_between_threads(items<Word, N>& x, unsigned rank, unsigned distance,
                                          const Comparer& compare, Swap swap_with_partner) {
  const unsigned flip = Mirror ? (2 * distance) - 1 : distance;
  const bool upper = (rank & distance) != 0;
  const items<Word, N> other = swap_with_partner(x, flip);
  const unsigned upper_rank = upper ? rank : rank ^ flip;
  if (!compare.has(upper_rank)) return;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int j = Mirror ? N - 1 - i : i;
    compare.keep(x[i], other[j], upper, upper_rank, upper ? i : j);
  }
}

template <int Size, class Word, int N>
WARPLINE_DEVICE items<Word, N> partners_items(aligned_lanes<Size> lanes, const items<Word, N>& x,
                                              unsigned flip) {
  return x.map(
      [&](const Word& e) { return detail::from_partner(lanes, e, static_cast<int>(flip)); });
}

template <class Word, int N>
WARPLINE_DEVICE items<Word, N> partners_items(some_lanes lanes, const items<Word, N>& x,
                                              unsigned flip) {
  const unsigned lane = lanes.lane_of(detail::smaller(lanes.rank() ^ flip, lanes.size() - 1));
  return x.map([&](const Word& e) { return detail::from_lane(lanes, e, lane); });
}

/// The items of rank `rank ^ flip` in another warp, or any if the group has no such rank.
template <class Group, unsigned Least, class Word, int N>
WARPLINE_DEVICE items<Word, N> partners_items(const staging<Group, Least>& stage, items<Word, N> x,
                                              unsigned flip, call_site site) {
  constexpr size_t width = sizeof(x.elements) <= 4 ? 4 : (sizeof(x.elements) <= 8 ? 8 : 16);
  constexpr int count = (sizeof(x.elements) + width - 1) / width;
  constexpr int per_round = Least / width;
  const unsigned rank = stage.group.thread_rank();
  const unsigned partner = (rank ^ flip) < stage.group.num_threads() ? rank ^ flip : rank;
  auto* const own = stage.template of_warp<unit<width>>(rank / warp_size) + (rank % warp_size);
  const auto* const other =
      stage.template of_warp<unit<width>>(partner / warp_size) + (partner % warp_size);
  unit<width> units[count] = {};
  ::memcpy(units, static_cast<const void*>(x.elements), sizeof(x.elements));
#pragma unroll
  for (int first = 0; first < count; first += per_round) {
#pragma unroll
    for (int i = first; i < detail::smaller(first + per_round, count); ++i)
      own[(i - first) * warp_size] = units[i];
    detail::sync_group(stage.group, site);  // All items are written.
#pragma unroll
    for (int i = first; i < detail::smaller(first + per_round, count); ++i)
      units[i] = other[(i - first) * warp_size];
    detail::sync_group(stage.group, site);  // They are read before the next write.
  }
  ::memcpy(static_cast<void*>(x.elements), units, sizeof(x.elements));
  return x;
}

/// Whether the group's size is known to be a power of two.
template <class Group>
inline constexpr bool fills_network =
    group_traits<Group>::threads > 0 &&
    (group_traits<Group>::threads & (group_traits<Group>::threads - 1)) == 0;

template <class Group, class Word, int N, class Comparer, class Scratch>
WARPLINE_DEVICE void sort_network(const Group& group, items<Word, N>& x, const Comparer& compare,
                                  [[maybe_unused]] Scratch& given,
                                  [[maybe_unused]] call_site site) {
  constexpr unsigned fixed = group_traits<Group>::threads;
  constexpr unsigned in_warp = fixed > 0 ? detail::smaller<unsigned>(fixed, warp_size) : warp_size;
  const unsigned rank = group.thread_rank();
  const auto lanes = detail::lanes_in_own_warp(group);
  const auto by_shuffles = [&](const auto& own, unsigned flip) {
    return detail::partners_items(lanes, own, flip);
  };
  const auto finish_merge = [&](unsigned from) {
#pragma unroll
    for (unsigned d = warp_size / 2; d > 0; d /= 2) {
      if (d <= from) detail::step_between_threads<false>(x, rank, d, compare, by_shuffles);
    }
    detail::sort_in_thread<true>(x, compare);
  };

  detail::sort_in_thread<false>(x, compare);
  if constexpr (fixed > 0 && sizeof(x.elements) <= 64) {
#pragma unroll
    for (unsigned half = 1; half < in_warp; half *= 2) {
      detail::step_between_threads<true>(x, rank, half, compare, by_shuffles);
      finish_merge(half / 2);
    }
  } else {  // One copy of the merge, which keeps the code short.
#pragma unroll 1
    for (unsigned half = 1; half < detail::smaller(in_warp, group.num_threads()); half *= 2) {
      detail::step_between_threads<true>(x, rank, half, compare, by_shuffles);
      finish_merge(half / 2);
    }
  }
  if constexpr (reach_of<Group> == span::warps) {
    constexpr auto wanted = static_cast<unsigned>(detail::round_up(sizeof(x.elements), 16));
    const auto stage = detail::staging_for<wanted>(group, given, site);
    const auto by_staging = [&](const auto& own, unsigned flip) {
      return detail::partners_items(stage, own, flip, site);
    };
    __syncwarp();  // Some lanes may still be using the warp's bytes in a smaller group.
#pragma unroll 1
    for (unsigned half = warp_size; half < group.num_threads(); half *= 2) {
      detail::step_between_threads<true>(x, rank, half, compare, by_staging);
#pragma unroll 1
      for (unsigned d = half / 2; d >= warp_size; d /= 2)
        detail::step_between_threads<false>(x, rank, d, compare, by_staging);
      finish_merge(warp_size / 2);
    }
  }
}

}  // namespace detail
WARPLINE_END
