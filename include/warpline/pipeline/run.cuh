// Runs a block's roles around the rings and turns that connect them.
#pragma once

#include <warpline/core/detail/poll.cuh>
#include <warpline/group/detail/trace.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/pipeline/roles.cuh>

WARPLINE_BEGIN
namespace detail {

/// What `run` needs of a channel, which is a ring, a `turns` or a `rotation`:
///  - `roles_type`, `spans_cluster`, and `init()` and `destroy()` for a warp;
///  - `handle<I>`, the handle type of role I, or void;
///  - on a handle, `finish()`: one step of tidying up that never blocks, true when done. If it
///    `finishes_alone`, `finish_alone(report)` does it all, and reports a wait that times out.
struct runner {
  /// `alone` says that no channel reaches another block in this launch.
  template <class Roles, class... Channels, class... Bodies>
  WARPLINE_DEVICE static void run(call_site site, bool alone,
                                  ::cuda::std::tuple<Channels&...> channels, Bodies&... bodies) {
    static_assert((::cuda::std::is_same_v<Roles, typename Channels::roles_type> && ...),
                  "warpline: rings and turns that run together must have the same roles");
    static_assert(sizeof...(Bodies) == Roles::count, "warpline: give one function for each role");
    constexpr bool clustered = (Channels::spans_cluster || ...);
    // With too few warps nothing would ever complete, so any build stops here.
    if (block_threads() != Roles::threads) {
      detail::fail(site, "", "the block has {} threads but its roles have {}", block_threads(),
                   Roles::threads);
    }
    const unsigned warp = uniform_warp();
    if constexpr (checked) {
      detail::expect_outside_roles(site);
      __syncthreads();  // A warp that is not here yet must not see the mark.
    }
    if (warp == 0) {
      ::cuda::std::apply([&](auto&... channel) { (channel.init(site), ...); }, channels);
      if constexpr (checked) {
        if (rank_in_block() == 0) roles_mark::word() = roles_mark::running;
      }
    }
    if (clustered && !alone) {
      publish_barriers_to_cluster();  // No block may signal one whose barriers do not exist yet.
    } else {
      sync_block();  // Nobody may use a barrier before it exists.
    }

    dispatch<Roles, 0, ::cuda::std::tuple<Bodies&...>>(site, warp, channels, bodies...);

    // Nobody may still be waiting. Roles with budgets have synchronised in `dispatch`.
    if constexpr (!has_budgets<Roles>) sync_block();
    trace_end();
    // In a checked build a peer may still be updating the counters of this block's barriers.
    if constexpr (clustered && checked) cluster::sync();
    if (rank_in_block() < warp_size) {
      ::cuda::std::apply([](auto&... channel) { (channel.destroy(), ...); }, channels);
      if constexpr (checked) {
        if (rank_in_block() == 0) roles_mark::word() = 0;
      }
    }
    sync_block();  // Nobody may reuse the bytes before that.
  }

 private:
  template <class Roles>
  static constexpr bool has_budgets = has_setmaxnreg && needs_of<Roles>.register_total > 0;

  /// One if/else chain, which is the shape that ptxas needs to honour register budgets.
  /// `Call` is a type that only this call of `run` has.
  template <class Roles, int Index, class Call, class Channels, class Body, class... Rest>
  WARPLINE_DEVICE static void dispatch(call_site site, unsigned warp, Channels& channels,
                                       Body& body, Rest&... rest) {
    using team = typename Roles::template team<Index>;
    using role = role_of<Roles, Index>;
    constexpr bool padded = role::placed_warps > role::warps * role::team_count;
    if (sizeof...(Rest) == 0 || warp - first_warp_of<team> < role::placed_warps) {
      if constexpr (tracing) {
        const team own(warp);
        detail::trace_role<Call>({Index, static_cast<unsigned>(own.index()), role::produces,
                                  team::holds(warp) && own.warp_rank() == 0});
      }
      detail::set_budget<Index>(Roles{});
      if (!padded || team::holds(warp)) open<Roles, Index, 0>(site, team(warp), channels, body);
      if constexpr (has_budgets<Roles>) {
        // A role that took its registers back early could leave none for one that has yet to start.
        ptx::named_sync<0, Roles::threads>();
        detail::restore_budget<Index>(Roles{});
      }
    } else if constexpr (sizeof...(Rest) > 0) {
      dispatch<Roles, Index + 1, Call>(site, warp, channels, rest...);
    }
  }

  /// Opens role I's handle on each channel from `Next` on, then runs its body.
  template <class Roles, int Index, size_t Next, class Team, class... Channels, class Body,
            class... Handles>
  WARPLINE_DEVICE static void open(call_site site, Team team,
                                   ::cuda::std::tuple<Channels&...>& channels, Body& body,
                                   Handles&... handles) {
    if constexpr (Next < sizeof...(Channels)) {
      using handle = typename ::cuda::std::tuple_element_t<
          Next, ::cuda::std::tuple<Channels...>>::template handle<Index>;
      if constexpr (::cuda::std::is_void_v<handle>) {
        open<Roles, Index, Next + 1>(site, team, channels, body, handles...);
      } else {
        handle opened(::cuda::std::get<Next>(channels), team);
        open<Roles, Index, Next + 1>(site, team, channels, body, handles..., opened);
      }
    } else if constexpr (sizeof...(Handles) == 0) {
      body(team);
      detail::trace_mark(event::returned);
    } else {
      body(handles...);
      detail::trace_mark(event::returned);
      const auto report = [&] {
        detail::fail(site, role_of<Roles, Index>::name(),
                     "wait for the other roles timed out|this role has returned");
      };
      if constexpr (sizeof...(Handles) == 1 && (Handles::finishes_alone && ...)) {
        // Sleeping between tests would end a short kernel a microsecond or two late.
        (handles.finish_alone(report), ...);
      } else {
        // Poll all handles in one loop: waiting on one ring could starve a role that is stuck on
        // another.
        detail::poll<pace::back_off>(
            [&] { return (static_cast<int>(handles.finish()) & ...) != 0; }, report);
      }
    }
  }
};

/// Whether all lanes of the warp saw `ready`, so that they go on together.
WARPLINE_DEVICE bool whole_warp_saw(bool ready) {
  return __all_sync(all_lanes, static_cast<int>(ready)) != 0;
}

template <class Channel>
inline constexpr bool is_sliced_ring = false;

/// What `together` returns. Call `run` on it.
template <class... Channels>
struct channel_list {
  ::cuda::std::tuple<Channels&...> channels;  ///< The arguments of `together`.
  call_site site;                             ///< For the reports of a checked build.

  /// Every thread of the block calls it, with one function per role. Each function takes its role's
  /// handles on the channels, in their order, or the role's team if it has none. The channels are
  /// set up before, and drained and destroyed after.
  template <class... Bodies>
  WARPLINE_DEVICE void run(Bodies&&... bodies) {
    static_assert(!(is_sliced_ring<Channels> || ...), "warpline: a sliced pipeline runs by itself");
    using roles_type =
        typename ::cuda::std::tuple_element_t<0, ::cuda::std::tuple<Channels...>>::roles_type;
    runner::run<roles_type>(site, false, channels, bodies...);
  }
};

}  // namespace detail

/// Joins several channels (rings, `turns` and rotations) under one set of roles, as in `together(q,
/// k, v).run(load, attend)`. See `channel_list::run`.
template <class... Channels>
WARPLINE_DEVICE detail::channel_list<Channels...> together(Channels&... channels) {
  return {{channels...}, detail::call_site::here()};
}

WARPLINE_END
