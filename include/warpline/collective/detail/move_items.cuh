// Moves items from any positions to any others.
#pragma once

#include <warpline/collective/detail/staging.cuh>
#include <warpline/memory/load_items.cuh>

WARPLINE_BEGIN
namespace detail {

/// The positions at which a thread's own items lie.
template <int N, class Arrangement>
struct own_positions {
  static constexpr bool adjacent = ::cuda::std::is_same_v<Arrangement, blocked>;
  static constexpr bool in_range = true;
  template <class Group>
  WARPLINE_DEVICE unsigned operator()(const Group& group, int i) const {
    return items<char, N, Arrangement>::position(group, i);
  }
};

/// Any positions. Those outside the group's items are passed over.
template <int N, class Arrangement>
struct given_positions {
  static constexpr bool adjacent = false;
  static constexpr bool in_range = false;
  items<unsigned, N, Arrangement> positions;
  template <class Group>
  WARPLINE_DEVICE unsigned operator()(const Group&, int i) const {
    return positions[i];
  }
};

/// Writes `units` to, or reads them from, those of their positions that lie in the `room` from
/// `base`.
template <bool Write, bool OneRound, bool Swizzled, class Staging, class Unit, int N,
          class Positions>
WARPLINE_DEVICE void access_units(const Staging& stage, Unit (&units)[N], const Positions& where,
                                  unsigned base, unsigned room) {
  constexpr size_t width = Positions::adjacent ? detail::widest_unit(sizeof(units)) : sizeof(Unit);
#pragma unroll
  for (int i = 0; i < N; i += width / sizeof(Unit)) {
    const unsigned index = where(stage.group, i) - base;
    if ((OneRound && Positions::in_range) || index < room) {
      auto& shared = stage.template at<unit<width>, Swizzled>(index * sizeof(Unit));
      unit<width> moved;
      if constexpr (Write) {
        ::memcpy(&moved, units + i, width);
        shared = moved;
      } else {
        moved = shared;
        ::memcpy(units + i, &moved, width);
      }
    }
  }
}

/// Every thread puts its item i at position `to(i)`, and then takes the one at `from(i)`. A round
/// serves as many positions as the staging holds.
template <class Staging, class Unit, int N, class To, class From>
WARPLINE_DEVICE void move_units(const Staging& stage, Unit (&units)[N], const To& to,
                                const From& from, call_site site) {
  constexpr bool one_round = sizeof(units) <= Staging::least;
  constexpr bool swizzled = (To::adjacent || From::adjacent) && sizeof(units) > 16;
  const unsigned threads = stage.group.num_threads();
  const unsigned room = threads * (one_round ? N : stage.each / sizeof(Unit));
  Unit sent[N];
  ::memcpy(sent, units, sizeof(units));
  // Another member may still be using its bytes in a smaller group.
  detail::sync_group(stage.group, site);
#pragma unroll 1
  for (unsigned base = 0; base < (one_round ? 1 : threads * N); base += room) {
    detail::access_units<true, one_round, swizzled>(stage, sent, to, base, room);
    detail::sync_group(stage.group, site);  // All units are written.
    detail::access_units<false, one_round, swizzled>(stage, units, from, base, room);
    detail::sync_group(stage.group, site);  // They are read before the next write.
    if constexpr (one_round) break;
  }
}

/// `move_units` for items of any type. The result has the arrangement `Result`.
template <class Result, class Group, class T, int N, class Arrangement, class To, class From,
          class Scratch>
WARPLINE_DEVICE items<T, N, Result> move_items(const Group& group,
                                               const items<T, N, Arrangement>& x, const To& to,
                                               const From& from, Scratch& given, call_site site) {
  static_assert(within_block<Group>, "warpline: items move within a block at most");
  require_value<T>();
  const auto stage = detail::staging_for<bytes_to_move<T, N>>(group, given, site);
  using moved = unit<unit_bytes<T>>;
  constexpr int per_item = (sizeof(T) + sizeof(moved) - 1) / sizeof(moved);
  moved split[N][per_item] = {};
#pragma unroll
  for (int i = 0; i < N; ++i)
    ::memcpy(split[i], static_cast<const void*>(__builtin_addressof(x[i])), sizeof(T));
#pragma unroll
  for (int nth = 0; nth < per_item; ++nth) {
    moved units[N];
#pragma unroll
    for (int i = 0; i < N; ++i) units[i] = split[i][nth];
    detail::move_units(stage, units, to, from, site);
#pragma unroll
    for (int i = 0; i < N; ++i) split[i][nth] = units[i];
  }
  return detail::items_of<N, Result>(x.limit,
                                     [&](int i) { return detail::from_bits<T>(split[i]); });
}

/// The same registers, taken to be in another arrangement.
template <class To, class T, int N, class From>
WARPLINE_DEVICE items<T, N, To> relabelled(const items<T, N, From>& x) {
  return detail::items_of<N, To>(x.limit, [&](int i) { return x[i]; });
}

/// Whether two arrangements give every thread the same positions.
template <class Group, int N, class A, class B>
inline constexpr bool same_positions =
    N == 1 || ::cuda::std::is_same_v<A, B> || group_traits<Group>::threads == 1 ||
    (reach_of<Group> == span::lanes && !is_one_of<blocked, A, B>);

template <class To, class Group, class T, int N, class From, class Scratch>
WARPLINE_DEVICE items<T, N, To> rearranged(const Group& group, const items<T, N, From>& x,
                                           [[maybe_unused]] Scratch& given,
                                           [[maybe_unused]] call_site site) {
  if constexpr (same_positions<Group, N, To, From>) {
    return detail::relabelled<To>(x);
  } else {
    return detail::move_items<To>(group, x, own_positions<N, From>{}, own_positions<N, To>{}, given,
                                  site);
  }
}

/// Item i of the result is the element of `x` at `positions[i]`, or any if there is no such
/// position. Within a warp it uses shuffles, and so no shared memory.
template <class Group, class T, int N, class Arrangement, class Scratch>
WARPLINE_DEVICE items<T, N, Arrangement> gathered(const Group& group,
                                                  const items<T, N, Arrangement>& x,
                                                  const items<unsigned, N, Arrangement>& positions,
                                                  [[maybe_unused]] Scratch& given,
                                                  [[maybe_unused]] call_site site) {
  if constexpr (reach_of<Group> == span::lanes) {
    constexpr bool is_blocked = ::cuda::std::is_same_v<Arrangement, blocked>;
    const auto lanes = detail::lanes_of(group);
    return positions.map([&](unsigned at) {
      const unsigned lane = lanes.lane_of((is_blocked ? at / N : at) % lanes.size());
      const unsigned item = is_blocked ? at % N : at / lanes.size();
      T found = detail::from_lane(lanes, x[0], lane);
#pragma unroll
      for (int i = 1; i < N; ++i)
        found = detail::choose(static_cast<int>(item) == i, detail::from_lane(lanes, x[i], lane),
                               found);
      return found;
    });
  } else {
    return detail::move_items<Arrangement>(group, x, own_positions<N, Arrangement>{},
                                           given_positions<N, Arrangement>{positions}, given, site);
  }
}

}  // namespace detail
WARPLINE_END
