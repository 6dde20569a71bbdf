// Teams: consecutive warps of a block with a named barrier of their own.
#pragma once

#include <warpline/core/check.cuh>
#include <warpline/ptx/barrier.cuh>
#include <warpline/ptx/warp.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Group>
struct group_traits;

inline constexpr int barrier_ids = 16;

WARPLINE_DEVICE unsigned rank_in_block() {
  return threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
}

WARPLINE_DEVICE unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

/// The warp's place in its block. The shuffle shows the compiler that all lanes agree.
WARPLINE_DEVICE unsigned uniform_warp() {
  return __shfl_sync(all_lanes, rank_in_block() / warp_size, 0);
}

/// A team of one warp needs no barrier.
WARPLINE_HOST_DEVICE constexpr int barriers_of_team(int warps) { return warps > 1 ? 1 : 0; }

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
  WARPLINE_DEVICE void sync() const {
    if constexpr (Warps == 1) {
      __syncwarp();
    } else {
      on_own_barrier([](auto id) { ptx::named_sync<decltype(id)::value, threads>(); });
    }
  }

 private:
  template <class>
  friend struct detail::group_traits;

  // A run-time id would charge the kernel all 16 barriers and cap it at 4 blocks per SM.
  template <int I = 0, class Use>
  WARPLINE_DEVICE auto on_own_barrier(Use use) const {
    if constexpr (I + 1 < Teams) {
      if (index() != I) return on_own_barrier<I + 1>(use);
    }
    return use(cuda::std::integral_constant<int, FirstBarrier + I>{});
  }

  unsigned warp_;
  unsigned lane_ = ptx::lane();  // Read once, or nothing that depends on it could leave a loop.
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
  static constexpr int threads = (Warps + ...) * detail::warp_size;

  /// The lowest barrier id left for the kernel's own use.
  static constexpr int next_barrier = FirstBarrier + (detail::barriers_of_team(Warps) + ...);
  static_assert(next_barrier <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");

  template <int I>
  using team = warpline::team<sum_before(I + 1, false) - sum_before(I, false), sum_before(I, false),
                              FirstBarrier + sum_before(I, true)>;

  /// Calls `body(team)` with the calling thread's team. Give one body for all teams, or one each.
  /// The block must have exactly `threads` threads. Nothing is synchronised.
  template <class... Bodies>
  WARPLINE_DEVICE static void run(Bodies&&... bodies) {
    static_assert(sizeof...(Bodies) == 1 || sizeof...(Bodies) == count,
                  "warpline: give one function for all teams, or one for each");
    detail::expect(detail::block_threads() == threads, detail::call_site::here(),
                   "the block has {} threads but its teams have {}", detail::block_threads(),
                   threads);
    dispatch<0>(detail::uniform_warp(), bodies...);
  }

 private:
  template <int I, class Body, class... Rest>
  WARPLINE_DEVICE static void dispatch(unsigned warp, Body& body, Rest&... rest) {
    if (team<I>::holds(warp)) {
      body(team<I>(warp));
    } else if constexpr (sizeof...(Rest) > 0) {
      dispatch<I + 1>(warp, rest...);
    } else if constexpr (I + 1 < count) {
      dispatch<I + 1>(warp, body);
    }
  }
};

/// A partition that takes barrier ids from 1 up.
template <int... Warps>
using partition = basic_partition<1, Warps...>;

/// The whole block as one team, which lets the compiler unroll copies. The block must have
/// exactly `Warps` warps.
template <int Warps>
WARPLINE_DEVICE team<Warps, 0, 1> block_team(WARPLINE_SITE) {
  detail::expect(detail::block_threads() == Warps * detail::warp_size, site,
                 "the block has {} threads but its team has {}", detail::block_threads(),
                 Warps * detail::warp_size);
  return team<Warps, 0, 1>(detail::uniform_warp());
}

WARPLINE_END
