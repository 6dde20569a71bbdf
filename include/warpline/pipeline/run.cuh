// Runs a block's roles around the rings and turns that connect them.
#pragma once

#include <warpline/core/detail/poll.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/pipeline/roles.cuh>

WARPLINE_BEGIN
namespace detail {

/// What `run` needs of a part, which is a ring or a turn order:
///  - `roles_type`, `spans_cluster`, and `init()` and `destroy()` for one thread;
///  - `handle<I>`, the handle type of role I, or void;
///  - on a handle, `finish()`: one step of tidying up that never blocks, true when done.
struct runner {
  template <class Roles, class... Parts, class... Bodies>
  WARPLINE_DEVICE static void run(call_site site, ::cuda::std::tuple<Parts&...> parts,
                                  Bodies&... bodies) {
    static_assert((::cuda::std::is_same_v<Roles, typename Parts::roles_type> && ...),
                  "warpline: all parts of a run have the same roles");
    static_assert(sizeof...(Bodies) == Roles::count, "warpline: give one function for each role");
    constexpr bool clustered = (Parts::spans_cluster || ...);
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
    if (rank_in_block() == 0) {
      ::cuda::std::apply([&](auto&... part) { (part.init(site), ...); }, parts);
      if constexpr (checked) roles_mark::word() = roles_mark::running;
    }
    if constexpr (clustered) {
      publish_barriers_to_cluster();  // No block may signal one whose barriers do not exist yet.
    } else {
      sync_block();  // Nobody may use a barrier before it exists.
    }

    dispatch<Roles, 0>(site, warp, parts, bodies...);

    // Nobody may still be waiting. Roles with budgets have met already.
    if constexpr (!has_budgets<Roles>) sync_block();
    if constexpr (clustered && checked) cluster::sync();  // A peer's count may follow its arrival.
    if (rank_in_block() == 0) {
      ::cuda::std::apply([](auto&... part) { (part.destroy(), ...); }, parts);
      if constexpr (checked) roles_mark::word() = 0;
    }
    sync_block();  // Nobody may reuse the bytes before that.
  }

 private:
  template <class Roles>
  static constexpr bool has_budgets = has_setmaxnreg && needs_of<Roles>.register_total > 0;

  /// One if/else chain, which is the shape that ptxas needs to honour register budgets.
  template <class Roles, int Index, class Parts, class Body, class... Rest>
  WARPLINE_DEVICE static void dispatch(call_site site, unsigned warp, Parts& parts, Body& body,
                                       Rest&... rest) {
    using team = typename Roles::template team<Index>;
    using role = role_of<Roles, Index>;
    constexpr bool padded = role::placed_warps > role::warps * role::team_count;
    if (sizeof...(Rest) == 0 || warp - first_warp_of<team> < role::placed_warps) {
      detail::set_budget<Index>(Roles{});
      if (!padded || team::holds(warp)) open<Roles, Index, 0>(site, team(warp), parts, body);
      if constexpr (has_budgets<Roles>) {
        // A role that took its registers back early could leave none for one that has yet to start.
        ptx::named_sync<0, Roles::threads>();
        detail::restore_budget<Index>(Roles{});
      }
    } else if constexpr (sizeof...(Rest) > 0) {
      dispatch<Roles, Index + 1>(site, warp, parts, rest...);
    }
  }

  /// Opens role I's handle on each part from `Next` on, then runs its body.
  template <class Roles, int Index, size_t Next, class Team, class... Parts, class Body,
            class... Handles>
  WARPLINE_DEVICE static void open(call_site site, Team team, ::cuda::std::tuple<Parts&...>& parts,
                                   Body& body, Handles&... handles) {
    if constexpr (Next < sizeof...(Parts)) {
      using handle = typename ::cuda::std::tuple_element_t<
          Next, ::cuda::std::tuple<Parts...>>::template handle<Index>;
      if constexpr (::cuda::std::is_void_v<handle>) {
        open<Roles, Index, Next + 1>(site, team, parts, body, handles...);
      } else {
        handle opened(::cuda::std::get<Next>(parts), team);
        open<Roles, Index, Next + 1>(site, team, parts, body, handles..., opened);
      }
    } else if constexpr (sizeof...(Handles) == 0) {
      body(team);
    } else {
      body(handles...);
      // All handles together: waiting on one ring could starve a role that is stuck on another.
      detail::poll<pace::back_off>(
          [&] { return (static_cast<int>(handles.finish()) & ...) != 0; },
          [&] {
            detail::fail(site, role_of<Roles, Index>::name(),
                         "wait for the other roles timed out|this role has returned");
          });
    }
  }
};

/// Whether all lanes of the warp saw `ready`, so that they go on together.
WARPLINE_DEVICE bool whole_warp_saw(bool ready) {
  return __all_sync(all_lanes, static_cast<int>(ready)) != 0;
}

template <class... Parts>
struct part_list {
  ::cuda::std::tuple<Parts&...> parts;
  call_site site;

  /// Every thread of the block calls it, with one function per role. Each function takes its role's
  /// handles on the parts, in their order, or the role's team if it has none. The parts are set up
  /// before, and drained and destroyed after.
  template <class... Bodies>
  WARPLINE_DEVICE void run(Bodies&&... bodies) {
    using roles_type =
        typename ::cuda::std::tuple_element_t<0, ::cuda::std::tuple<Parts...>>::roles_type;
    runner::run<roles_type>(site, parts, bodies...);
  }
};

}  // namespace detail

/// Several rings and turn orders under one set of roles: `together(q, k, v).run(load, attend)`.
template <class... Parts>
WARPLINE_DEVICE detail::part_list<Parts...> together(Parts&... parts) {
  return {{parts...}, detail::call_site::here()};
}

WARPLINE_END
