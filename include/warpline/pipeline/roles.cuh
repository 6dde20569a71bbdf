// Roles: which warps of a block do what, and with how many registers.
#pragma once

#include <cuda/std/tuple>

#include <warpline/core/detail/needs.cuh>
#include <warpline/core/detail/options.cuh>
#include <warpline/group/detail/traits.cuh>

WARPLINE_BEGIN

/// Option for a role: this many equal teams run the same code.
template <int Count>
struct teams {};

/// Option for a role: its registers per thread on sm_90a. If one role has a budget, all need one.
/// The role is then padded to a multiple of 4 warps with warps that do nothing.
template <int Count>
struct registers {};

namespace detail {

template <bool Produces, int Warps, class... Options>
struct role {
  static constexpr bool produces = Produces;
  static constexpr int warps = Warps;
  static constexpr int team_count = number_of<teams, 1, Options...>;
  static constexpr int budget = number_of<registers, 0, Options...>;
  /// Budgets go by whole warpgroups, so spare warps fill the last one.
  static constexpr int placed_warps = detail::round_up(Warps * team_count, budget > 0 ? 4 : 1);
  WARPLINE_HOST_DEVICE static constexpr const char* name() {
    return Produces ? "producer" : "consumer";
  }

  static_assert((is_one_of<Options, teams<team_count>, registers<budget>> && ...),
                "warpline: a role's options are teams<N> and registers<N>");
  static_assert(budget == 0 || (budget >= 24 && budget <= 256 && budget % 8 == 0),
                "warpline: a register budget is a multiple of 8 from 24 to 256");
};

template <class Roles, int Index>
struct role_access {
  using role = typename Roles::template role<Index>;
};

template <class Roles, int Index>
using role_of = typename role_access<Roles, Index>::role;

/// The placement of roles, and their registers.
template <class... Roles>
struct role_table {
  static constexpr int count = sizeof...(Roles);
  static constexpr int threads = warp_size * (Roles::placed_warps + ...);
  static constexpr int register_total = warp_size * ((Roles::placed_warps * Roles::budget) + ...);

  /// Teams of whole warpgroups go first, because wgmma needs them aligned.
  WARPLINE_HOST_DEVICE static constexpr int first_warp(int index) {
    constexpr int warps[] = {Roles::warps...};
    constexpr int placed[] = {Roles::placed_warps...};
    int first = 0;
    for (int i = 0; i < count; ++i) {
      const bool whole = warps[i] % 4 == 0;
      if (whole == (warps[index] % 4 == 0) ? i < index : whole) first += placed[i];
    }
    return first;
  }

  WARPLINE_HOST_DEVICE static constexpr int barriers_before(int index) {
    constexpr int barriers[] = {(detail::barriers_of_team(Roles::warps) * Roles::team_count)...};
    int sum = 0;
    for (int i = 0; i < index; ++i) sum += barriers[i];
    return sum;
  }

  /// The registers per thread at entry when `blocks` blocks share an SM.
  WARPLINE_HOST_DEVICE static constexpr int entry_registers(int blocks) {
    return detail::smaller(registers_per_sm / (blocks * threads) / 8 * 8, 256);
  }

  /// The same for the most blocks per SM that the budgets allow. A role with a higher budget raises
  /// its registers, and any other lowers them.
  WARPLINE_HOST_DEVICE static constexpr int least_entry_registers() {
    int blocks = 1;
    while (register_total > 0 && entry_registers(blocks + 1) * threads >= register_total) ++blocks;
    return entry_registers(blocks);
  }

  WARPLINE_HOST_DEVICE static constexpr launch_needs needs() {
    launch_needs n;
    n.threads = threads;
    n.register_total = register_total;
    n.registers_to = 256;
    constexpr int budgets[] = {Roles::budget...};
    for (const int budget : budgets) {
      if (budget > least_entry_registers()) {
        n.registers_to = detail::smaller(n.registers_to, budget);
      } else {
        n.registers_from = detail::larger(n.registers_from, budget);
      }
    }
    n.registers_after = detail::larger(
        detail::round_up(warpline::ceil_div(register_total, threads), 8), n.registers_from);
    return n;
  }
};

}  // namespace detail

/// A role of `Warps` warps per team, with the options `teams<N>` and `registers<N>`. Its position
/// among the roles decides which rings it fills; the name appears only in reports.
template <int Warps, class... Options>
using producer = detail::role<true, Warps, Options...>;
/// Like `producer`, but reports call it "consumer".
template <int Warps, class... Options>
using consumer = detail::role<false, Warps, Options...>;

/// A block divided into roles, whose barrier ids start at `FirstBarrier`. The library places the
/// warps.
template <int FirstBarrier, class... Roles>
class basic_roles {
  template <class, int>
  friend struct detail::role_access;

  using table = detail::role_table<Roles...>;
  template <int Index>
  using role = ::cuda::std::tuple_element_t<Index, ::cuda::std::tuple<Roles...>>;

 public:
  static constexpr int count = table::count;  ///< The number of roles.

  /// The block's size, for `__launch_bounds__(threads, 1)` and the launch.
  static constexpr int threads = table::threads;

  /// The lowest barrier id left for the kernel's own use.
  static constexpr int next_barrier = FirstBarrier + table::barriers_before(count);

  /// The type of the teams of role number `Index`.
  template <int Index>
  using team =
      warpline::team<role<Index>::warps, table::first_warp(Index),
                     FirstBarrier + table::barriers_before(Index), role<Index>::team_count>;

  static_assert(threads <= 1024, "warpline: a block has at most 32 warps");
  static_assert(next_barrier <= detail::barrier_ids,
                "warpline: a block has only 16 barrier ids; use fewer teams");
  static_assert(table::register_total == 0 || ((Roles::budget > 0) && ...),
                "warpline: if one role has a register budget, all need one");
  static_assert(table::register_total <= table::entry_registers(1) * threads,
                "warpline: the register budgets add up to more than the block can own");
};

/// Roles that take barrier ids from 1 up.
template <class... Roles>
using roles = basic_roles<1, Roles...>;

/// Within role number `Index`: all its teams as one group, for collectives across them. It takes
/// barrier id `Barrier`, which a `rotation` must not be using.
template <class Roles, int Index = 1, int Barrier = Roles::next_barrier>
WARPLINE_DEVICE auto all_teams() {
  using role = detail::role_of<Roles, Index>;
  return team<role::warps * role::team_count,
              detail::first_warp_of<typename Roles::template team<Index>>, Barrier>(
      detail::uniform_warp());
}

namespace detail {

template <int FirstBarrier, class... Roles>
inline constexpr launch_needs needs_of<basic_roles<FirstBarrier, Roles...>> =
    role_table<Roles...>::needs();

template <int Index, int FirstBarrier, class... Roles>
WARPLINE_DEVICE void set_budget(basic_roles<FirstBarrier, Roles...>) {
  constexpr int budget = role_of<basic_roles<FirstBarrier, Roles...>, Index>::budget;
  if constexpr (budget > 0)
    ptx::set_registers<budget, (budget > role_table<Roles...>::least_entry_registers())>();
}

/// Gives every role the same registers again, for the code after the run. How many the kernel
/// started with is not known here, so they are the fewest that the launch accepts.
template <int Index, int FirstBarrier, class... Roles>
WARPLINE_DEVICE void restore_budget(basic_roles<FirstBarrier, Roles...>) {
  constexpr int budget = role_of<basic_roles<FirstBarrier, Roles...>, Index>::budget;
  constexpr int even = role_table<Roles...>::needs().registers_after;
  if constexpr (budget != even) ptx::set_registers<even, (even > budget)>();
}

}  // namespace detail
WARPLINE_END
