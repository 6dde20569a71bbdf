// The tiles, roles and shared memory of the forward pass.
#pragma once

#include <warpline/kernels/attention/problem.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// Two overlaps keep the tensor cores busy during softmax. With `Overlap`, a team weighs one tile
/// of scores while it multiplies the tile before by V. With `PingPong`, teams start their products
/// in strict turns; that pays at head size 64, where the exponentials take as long as the products.
template <class T, int HeadSize, bool PingPong = HeadSize == 64, bool Overlap = true>
struct plan {
  static constexpr int head_size = HeadSize;
  static constexpr bool ping_pong = PingPong;
  static constexpr bool overlap = Overlap;
  static constexpr int teams = HeadSize == 64 ? 3 : 2;
  static constexpr bool q_in_registers = teams == 2;  // Three teams have none to spare.
  static constexpr int queries = 64 * teams;
  static constexpr int keys = 128;

  using roles = wl::roles<wl::producer<1, wl::registers<teams == 2 ? 24 : 32>>,
                          wl::consumer<4, wl::teams<teams>, wl::registers<teams == 2 ? 240 : 160>>>;
  template <int Rows>
  using tile = wl::swizzled_tile<T, 128, 1, 1, Rows, HeadSize>;
  using q_tile = tile<queries>;
  using kv_tile = tile<keys>;
  using out_tile = tile<64>;
  using kv_ring = wl::pipeline<teams, roles, kv_tile>;

  struct shared {
    wl::pipeline<q_in_registers ? 1 : 2, roles, q_tile> q;
    kv_ring k;
    kv_ring v;
    wl::store_ring<1, out_tile> out[teams];
    wl::rotation<roles> order;
  };

  /// A causal tile's cost grows with its row, so a job pairs a late tile with an early one.
  __host__ __device__ static int jobs_per_head(const problem& p) {
    return wl::ceil_div(p.queries, p.causal ? 2 * queries : queries);
  }
};

}  // namespace kernels::attention
WARPLINE_END
