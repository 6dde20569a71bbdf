// The tiles, roles and shared memory of the forward pass on Hopper.
#pragma once

#include <warpline/kernels/attention/schedule.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// The tiles, roles and overlaps of the kernel. Two overlaps keep the tensor cores busy during
/// softmax. With `Overlap`, a team takes the softmax of one tile of scores while it multiplies the
/// tile before by V. With `PingPong`, teams start their products in strict turns; that pays at head
/// size 64, where the exponentials take as long as the products.
template <class T, int HeadSize, bool PingPong = HeadSize == 64, bool Overlap = true>
struct plan {
  static constexpr int head_size = HeadSize;   ///< 64 or 128.
  static constexpr bool ping_pong = PingPong;  ///< Whether teams take turns.
  static constexpr bool overlap = Overlap;     ///< Whether softmax overlaps the team's own product.
  /// Consumer warpgroups, of 64 queries each.
  static constexpr int teams = HeadSize == 64 ? 3 : 2;
  /// Whether a team keeps its queries in registers. Three teams have none to spare.
  static constexpr bool q_in_registers = teams == 2;
  static constexpr int queries = 64 * teams;  ///< In a tile of Q.
  static constexpr int keys = 128;            ///< In a tile of K or V.

  /// One producer warp, which gives most of its registers to the consumers.
  using roles = wl::roles<wl::producer<1, wl::registers<teams == 2 ? 24 : 32>>,
                          wl::consumer<4, wl::teams<teams>, wl::registers<teams == 2 ? 240 : 160>>>;
  /// `Rows` rows of one head of one batch.
  template <int Rows>
  using tile = wl::swizzled_tile<T, 128, 1, 1, Rows, HeadSize>;
  using q_tile = tile<queries>;                         ///< The block's queries.
  using kv_tile = tile<keys>;                           ///< The keys or values of one step.
  using out_tile = tile<64>;                            ///< One team's results.
  using kv_ring = wl::pipeline<teams, roles, kv_tile>;  ///< A ring of K or of V.

  /// The block's shared memory: a ring each for `q`, `k` and `v`, a store ring for each team's
  /// `out`, and the `order` of the teams' turns.
  struct shared {
    wl::pipeline<q_in_registers ? 1 : 2, roles, q_tile> q;
    kv_ring k;
    kv_ring v;
    wl::store_ring<1, out_tile> out[teams];
    wl::rotation<roles> order;
  };

  /// How many jobs a head is cut into: one for each tile of queries, or for two if it is causal.
  __host__ __device__ static int jobs_per_head(const problem& p) {
    return detail::jobs_per_head<queries>(p, detail::usual_order(p));
  }
};

namespace detail {

/// A plan in which K and V take turns in one ring. Up to a head size of 128 it has one team, and
/// several blocks share an SM, which suits short sequences. At 256 it has two, whose results leave
/// straight from registers, since shared memory is full. With `Spare` that plan gives up a stage,
/// to leave room for the static shared memory of a checked or traced build.
template <class T, int HeadSize, int Keys, bool Spare = HeadSize == 256 && wl::instrumented_build>
struct lean_plan {
  static constexpr int head_size = HeadSize;
  static constexpr bool ping_pong = false;
  static constexpr bool overlap = true;
  static constexpr int teams = HeadSize == 256 ? 2 : 1;
  static constexpr int blocks = HeadSize == 256 ? 1 : (HeadSize + Keys < 192 ? 3 : 2);
  static constexpr bool q_in_registers = teams == 1 && (blocks == 2 || Keys == 64);
  static constexpr int queries = 64 * teams;
  static constexpr int keys = Keys;

  using roles =
      wl::roles<wl::producer<1, wl::registers<24>>,
                wl::consumer<4, wl::teams<teams>,
                             wl::registers<blocks == 3 ? 136 : (blocks == 2 ? 232 : 240)>>>;
  using q_tile = wl::swizzled_tile<T, 128, 1, 1, queries, HeadSize>;
  using kv_tile = wl::swizzled_tile<T, 128, 1, 1, Keys, HeadSize>;
  using out_tile = q_tile;
  // Queries that are read from shared memory to the end leave no time to load the next.
  static constexpr int q_stages = q_in_registers || teams == 2 ? 1 : 2;
  // An SM has 228 KB. Each block loses 4 to the driver, to alignment and to the rings' barriers.
  static constexpr int stages =
      (((((228 / blocks) - 4) * 1024) - ((q_stages + 2 - teams) * sizeof(q_tile))) /
       sizeof(kv_tile)) -
      (Spare ? 1 : 0);
  using kv_ring = wl::pipeline<stages, roles, kv_tile>;

  struct rings {
    wl::pipeline<1, roles, q_tile> q;
    kv_ring k_and_v;
  };
  struct rings_and_out {
    wl::pipeline<q_stages, roles, q_tile> q;
    kv_ring k_and_v;
    wl::store_ring<1, out_tile> out[1];
  };
  using shared = ::std::conditional_t<teams == 1, rings_and_out, rings>;
};

template <class P>
inline constexpr bool is_lean = false;
template <class T, int HeadSize, int Keys, bool Spare>
inline constexpr bool is_lean<lean_plan<T, HeadSize, Keys, Spare>> = true;

template <class P>
inline constexpr bool stores_directly = is_lean<P> && P::head_size == 256;

template <class P>
__host__ __device__ constexpr int blocks_per_sm() {
  if constexpr (is_lean<P>) {
    return P::blocks;
  } else {
    return 1;
  }
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
