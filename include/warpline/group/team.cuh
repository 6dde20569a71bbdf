// Teams: consecutive warps of a block with a named barrier of their own.
#pragma once

#include <warpline/group/detail/block.cuh>
#include <warpline/ptx/barrier.cuh>
#include <warpline/ptx/warp.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Group>
struct group_traits;
struct team_access;

inline constexpr int barrier_ids = 16;

/// A team of one warp needs no barrier.
WARPLINE_HOST_DEVICE constexpr int barriers_of_team(int warps) { return warps > 1 ? 1 : 0; }

/// In a checked build, reports two different teams that wait at barrier `Id` together, before the
/// hardware lets both through. One word of shared memory says which team is arriving, and the last
/// of its warps clears it:
///
///     bits  63..32     31..16      15..8  7..0
///           block_tag  first_warp  warps  warps that have arrived
template <int Id>
WARPLINE_DEVICE void claim_barrier([[maybe_unused]] unsigned first_warp,
                                   [[maybe_unused]] unsigned warps,
                                   [[maybe_unused]] call_site site) {
  if constexpr (checked) {
    __shared__ unsigned long long word;
    const unsigned long long tag = block_tag();
    const unsigned long long own = (tag << 32) | (first_warp << 16) | (warps << 8);
    for (unsigned long long seen = 0;;) {
      const bool taken = seen >> 32 == tag;
      detail::expect(!taken || seen >> 8 == own >> 8, site,
                     "teams of {} and {} warps use barrier {} at once; put a __syncthreads between "
                     "two partitions",
                     (seen >> 8) & 0xff, warps, Id);
      const unsigned long long arrived = (taken ? seen & 0xff : 0) + 1;
      unsigned long long was = 0;
      if (ptx::lane() == 0) was = ::atomicCAS(&word, seen, arrived == warps ? 0 : own + arrived);
      // A loop of one lane would cost the caller its uniform registers.
      was = __shfl_sync(all_lanes, was, 0);
      if (was == seen) return;
      seen = was;
    }
  }
}

}  // namespace detail

/// One of `Teams` equal teams of `Warps` warps, the first of which starts at `FirstWarp` and owns
/// barrier `FirstBarrier`. Get it from a `partition` or from roles. It is a group for every
/// collective and copy.
template <int Warps, int FirstWarp, int FirstBarrier, int Teams = 1>
class team {
  static_assert(Warps > 0 && Teams > 0, "warpline: a team needs at least one warp");
  static_assert(FirstWarp + (Warps * Teams) <= detail::max_warps,
                "warpline: a block has at most 32 warps");
  static_assert(FirstBarrier > 0, "warpline: barrier id 0 belongs to __syncthreads");
  static_assert(FirstBarrier + (detail::barriers_of_team(Warps) * Teams) <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");

 public:
  static constexpr int warps = Warps;                        ///< In one team.
  static constexpr int threads = Warps * detail::warp_size;  ///< In one team.

  /// Whether warp number `warp` of the block is in one of these teams.
  WARPLINE_HOST_DEVICE static constexpr bool holds(unsigned warp) {
    return warp - FirstWarp < Warps * Teams;
  }

  /// The team of the calling thread, which is in warp number `warp` of the block.
  WARPLINE_DEVICE explicit team(unsigned warp) : warp_(warp - FirstWarp) {}

  /// `threads`, under the name that every group has.
  WARPLINE_HOST_DEVICE static constexpr unsigned num_threads() { return threads; }
  /// The calling thread's number in its team, from 0.
  WARPLINE_DEVICE unsigned thread_rank() const { return (warp_rank() * detail::warp_size) + lane_; }
  /// The calling warp's number in its team, from 0.
  WARPLINE_DEVICE unsigned warp_rank() const { return warp_ % Warps; }

  /// Which of the equal teams this is.
  WARPLINE_DEVICE int index() const { return Teams == 1 ? 0 : static_cast<int>(warp_ / Warps); }

  /// Waits for the whole team and orders its memory accesses, as `__syncthreads` does for a block.
  WARPLINE_DEVICE void sync(WARPLINE_SITE) const { sync_as<false>(site); }

 private:
  template <class>
  friend struct detail::group_traits;
  friend struct detail::team_access;

  template <bool Rejoined>
  WARPLINE_DEVICE void sync_as(detail::call_site site) const {
    if (is_block()) detail::expect_outside_roles(site);
    detail::shake();
    if constexpr (Warps == 1) {
      __syncwarp();
    } else {
      on_own_barrier([](auto id) { ptx::named_sync<decltype(id)::value, threads, Rejoined>(); },
                     site);
    }
    detail::shake();
  }

  /// Only the type that `block_team` returns can be the whole block, and then it takes barrier 0:
  /// a partition may still be using barrier 1.
  WARPLINE_DEVICE bool is_block() const {
    return FirstWarp == 0 && FirstBarrier == 1 && Teams == 1 && is_block_;
  }

  // Calls `use` with the team's barrier id as a constant. With a run-time id the kernel would count
  // as using all 16 barriers, which caps it at 4 blocks per SM.
  template <int Index = 0, class Use>
  WARPLINE_DEVICE auto on_own_barrier(Use use, detail::call_site site) const {
    if constexpr (Index + 1 < Teams) {
      if (index() != Index) return on_own_barrier<Index + 1>(use, site);
    } else if constexpr (FirstWarp == 0 && FirstBarrier == 1 && Teams == 1) {
      if (is_block_) return use(::cuda::std::integral_constant<int, 0>{});
    }
    detail::claim_barrier<FirstBarrier + Index>(FirstWarp + (Index * Warps), Warps, site);
    return use(::cuda::std::integral_constant<int, FirstBarrier + Index>{});
  }

  unsigned warp_;
  unsigned lane_ = ptx::lane();  // Read once, so that its uses can be hoisted out of loops.
  bool is_block_ = false;
};

/// A block cut into teams of `Warps...` warps, whose barrier ids start at `FirstBarrier`.
template <int FirstBarrier, int... Warps>
class basic_partition {
  /// The warps, or else the barriers, of the teams before `index`.
  WARPLINE_HOST_DEVICE static constexpr int sum_before(int index, bool barriers) {
    constexpr int sizes[] = {Warps...};
    int sum = 0;
    for (int i = 0; i < index; ++i) sum += barriers ? detail::barriers_of_team(sizes[i]) : sizes[i];
    return sum;
  }
  static constexpr int count = sizeof...(Warps);

 public:
  /// The block's size, for the launch.
  static constexpr int threads = (Warps + ...) * detail::warp_size;

  /// The lowest barrier id left for the kernel's own use.
  static constexpr int next_barrier = FirstBarrier + (detail::barriers_of_team(Warps) + ...);
  static_assert(next_barrier <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");

  /// The type of team number `Index`.
  template <int Index>
  using team = warpline::team<sum_before(Index + 1, false) - sum_before(Index, false),
                              sum_before(Index, false), FirstBarrier + sum_before(Index, true)>;

  /// Calls `body(team)` with the calling thread's team. Give one body for all teams, or one each.
  /// The block must have exactly `threads` threads. Nothing is synchronised, so a different
  /// partition on the same barrier ids needs a `__syncthreads` in between.
  template <class... Bodies>
  WARPLINE_DEVICE static void run(Bodies&&... bodies) {
    static_assert(sizeof...(Bodies) == 1 || sizeof...(Bodies) == count,
                  "warpline: give one function for all teams, or one for each");
    detail::expect(detail::block_threads() == threads, detail::call_site::here(),
                   "the block has {} threads but its teams have {}", detail::block_threads(),
                   threads);

    detail::shake();
    dispatch<0>(detail::uniform_warp(), bodies...);
  }

 private:
  template <int Index, class Body, class... Rest>
  WARPLINE_DEVICE static void dispatch(unsigned warp, Body& body, Rest&... rest) {
    if (team<Index>::holds(warp)) {
      body(team<Index>(warp));
    } else if constexpr (sizeof...(Rest) > 0) {
      dispatch<Index + 1>(warp, rest...);
    } else if constexpr (Index + 1 < count) {
      dispatch<Index + 1>(warp, body);
    }
  }
};

/// A partition that takes barrier ids from 1 up.
template <int... Warps>
using partition = basic_partition<1, Warps...>;

namespace detail {

struct team_access {
  template <int Warps>
  WARPLINE_DEVICE static team<Warps, 0, 1> whole_block() {
    team<Warps, 0, 1> all(uniform_warp());
    all.is_block_ = true;
    return all;
  }

  template <class Team>
  WARPLINE_DEVICE static bool is_block(const Team& own) {
    return own.is_block();
  }

  template <class Team>
  WARPLINE_DEVICE static void sync_rejoined(const Team& own, call_site site) {
    own.template sync_as<true>(site);
  }
};

}  // namespace detail

/// The whole block as one team, which lets the compiler unroll copies. The block must have
/// exactly `Warps` warps.
template <int Warps>
WARPLINE_DEVICE team<Warps, 0, 1> block_team(WARPLINE_SITE) {
  detail::expect(detail::block_threads() == Warps * detail::warp_size, site,
                 "the block has {} threads but its team has {}", detail::block_threads(),
                 Warps * detail::warp_size);
  detail::expect_outside_roles(site);
  return detail::team_access::whole_block<Warps>();
}

WARPLINE_END
