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
    return detail::jobs_per_head(p, queries);
  }
};

}  // namespace kernels::attention
WARPLINE_END
