// Teams: consecutive warps of a block with a named barrier of their own.
#pragma once

#include <warpline/group/block.cuh>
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

/// Partitions that start at one barrier id share ids, so a block's warps must all have left one
/// before any enters another. `cuts` has a bit for the first warp of each team.
///
/// A word in shared memory remembers the last partition, beside the block's tag.
/// Every warp makes the same calls and writes what it reads next, so
/// all agree on when to wait, and a kernel with one partition never does.
template <int FirstBarrier>
WARPLINE_DEVICE void leave_other_partition(unsigned cuts) {
  __shared__ unsigned long long last;
  const unsigned tag = block_tag();
  const unsigned long long own = (static_cast<unsigned long long>(tag) << 32) | cuts;
  unsigned long long seen = own;
  if (ptx::lane() == 0) seen = ::atomicCAS(&last, own, own);
  if (__any_sync(all_lanes, static_cast<int>(seen != own && seen >> 32 == tag)) != 0) sync_block();
  if (seen != own) ::atomicExch(&last, own);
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
  static constexpr int warps = Warps;
  static constexpr int threads = Warps * detail::warp_size;

  /// Whether warp number `warp` of the block is in one of these teams.
  WARPLINE_HOST_DEVICE static constexpr bool holds(unsigned warp) {
    return warp - FirstWarp < Warps * Teams;
  }

  /// The team of the calling thread, which is in warp number `warp` of the block.
  WARPLINE_DEVICE explicit team(unsigned warp) : warp_(warp - FirstWarp) {}

  WARPLINE_HOST_DEVICE static constexpr unsigned num_threads() { return threads; }
  WARPLINE_DEVICE unsigned thread_rank() const { return (warp_rank() * detail::warp_size) + lane_; }
  WARPLINE_DEVICE unsigned warp_rank() const { return warp_ % Warps; }

  /// Which of the equal teams this is.
  WARPLINE_DEVICE int index() const { return Teams == 1 ? 0 : static_cast<int>(warp_ / Warps); }

  /// Waits for the whole team and orders its memory accesses, as `__syncthreads` does for a block.
  WARPLINE_DEVICE void sync(WARPLINE_SITE) const {
    if (is_block()) detail::expect_outside_roles(site);
    detail::shake();
    if constexpr (Warps == 1) {
      __syncwarp();
    } else {
      on_own_barrier([](auto id) { ptx::named_sync<decltype(id)::value, threads>(); });
    }
    detail::shake();
  }

 private:
  template <class>
  friend struct detail::group_traits;
  friend struct detail::team_access;

  /// Only the type that `block_team` returns can be the whole block, and then it takes barrier 0:
  /// a partition may still be using barrier 1.
  WARPLINE_DEVICE bool is_block() const {
    return FirstWarp == 0 && FirstBarrier == 1 && Teams == 1 && is_block_;
  }

  // A run-time id would charge the kernel all 16 barriers and cap it at 4 blocks per SM.
  template <int Index = 0, class Use>
  WARPLINE_DEVICE auto on_own_barrier(Use use) const {
    if constexpr (Index + 1 < Teams) {
      if (index() != Index) return on_own_barrier<Index + 1>(use);
    } else if constexpr (FirstWarp == 0 && FirstBarrier == 1 && Teams == 1) {
      if (is_block_) return use(::cuda::std::integral_constant<int, 0>{});
    }
    return use(::cuda::std::integral_constant<int, FirstBarrier + Index>{});
  }

  unsigned warp_;
  unsigned lane_ = ptx::lane();  // Read once, or nothing that depends on it could leave a loop.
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

  WARPLINE_HOST_DEVICE static constexpr unsigned cuts() {
    unsigned bits = 0;
    for (int i = 0; i < count; ++i) bits |= 1U << sum_before(i, false);
    return bits;
  }

 public:
  static constexpr int threads = (Warps + ...) * detail::warp_size;

  /// The lowest barrier id left for the kernel's own use.
  static constexpr int next_barrier = FirstBarrier + (detail::barriers_of_team(Warps) + ...);
  static_assert(next_barrier <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");

  template <int Index>
  using team = warpline::team<sum_before(Index + 1, false) - sum_before(Index, false),
                              sum_before(Index, false), FirstBarrier + sum_before(Index, true)>;

  /// Calls `body(team)` with the calling thread's team. Give one body for all teams, or one each.
  /// The block must have exactly `threads` threads. Nothing is synchronised, except that the block
  /// first leaves another partition that ran on the same `FirstBarrier`.
  template <class... Bodies>
  WARPLINE_DEVICE static void run(Bodies&&... bodies) {
    static_assert(sizeof...(Bodies) == 1 || sizeof...(Bodies) == count,
                  "warpline: give one function for all teams, or one for each");
    detail::expect(detail::block_threads() == threads, detail::call_site::here(),
                   "the block has {} threads but its teams have {}", detail::block_threads(),
                   threads);
    if constexpr (next_barrier > FirstBarrier) detail::leave_other_partition<FirstBarrier>(cuts());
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
