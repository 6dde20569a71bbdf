// The forward pass for GPUs without wgmma, in the manner of FlashAttention-2. Every warp copies by
// cp.async, and multiplies its own queries by mma.sync.
//
// Tiles of K and of V take turns in one ring, which needs less memory than a ring for each:
//
//     step    0        1          2        3
//     stage   K last   V last     K ...    V ...
//     does    Q K^T    exp, P V   Q K^T    exp, P V
#pragma once

#include <warpline/kernels/attention/mask.cuh>
#include <warpline/kernels/attention/rows.cuh>
#include <warpline/kernels/attention/schedule.cuh>
#include <warpline/kernels/attention/softmax.cuh>
#include <warpline/kernels/detail/targets.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// With 32 queries for a warp, each operand that it reads from shared memory serves two
/// instructions. Eight warps share an SM, and the softmax of some overlaps the products of others.
template <class T, int HeadSize, int Warps, int OwnQueries>
struct warps_plan {
  using value_type = T;
  static constexpr int head_size = HeadSize;
  static constexpr int warps = Warps;
  static constexpr int blocks = 8 / Warps;
  static constexpr int own_queries = OwnQueries;
  static constexpr int queries = warps * own_queries;
  static constexpr int keys = 8192 / HeadSize;

  using q_tile = wl::swizzled_tile<T, 128, 1, 1, queries, HeadSize>;
  using kv_tile = wl::swizzled_tile<T, 128, 1, 1, keys, HeadSize>;
  using scores = wl::warp_fragment<own_queries, keys>;
  using values = wl::warp_fragment<own_queries, HeadSize>;

  struct arrays {
    wl::source<q_tile, wl::via_cp_async> q;
    wl::source<kv_tile, wl::via_cp_async> k_and_v[2];
    wl::sink<q_tile, wl::via_cp_async> out;
    float* log_sum_exp;
  };
  struct shared {
    wl::multistage<1, q_tile, wl::via_cp_async> q;
    wl::multistage<2, kv_tile, wl::via_cp_async> k_and_v;
  };
};

/// Works out the task `t` from its queries in `q`, and leaves the results there.
template <class P, class Block, class Score>
__device__ __forceinline__ void attend_by_warps(const Block& block, const typename P::arrays& in,
                                                const problem& p, const task& t, const Score& score,
                                                typename P::q_tile& q) {
  using T = typename P::value_type;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int own_row = P::own_queries * static_cast<int>(block.warp_rank());
  const auto own = wl::submatrix<P::own_queries, P::head_size>(q, own_row);
  const int row = t.row + own_row;
  const mask<Score> seen(p, t.s, score, t.keys);
  const key_walk<P::queries, P::keys, Score> walk(seen, t);
  int to_load = walk.start();
  int to_use = walk.start();

  typename P::scores scores(warp);
  typename P::values sums(warp);
  running_softmax<typename P::scores> softmax(seen.scale());
  wl::dynamic_shared<typename P::shared>().k_and_v.run(
      block, 2 * walk.count(),
      [&](auto& slot, int step) {
        slot.load(in.k_and_v[step % 2], t.s.keys.at(t.kv_head, to_load), t.s.keys.limit());
        if (step % 2 == 1) to_load = walk.next(to_load);
      },
      [&](const typename P::kv_tile& tile, int step) {
        if (step % 2 == 0) {
          wl::accumulator<typename P::scores> qk(warp);
          qk.add(own, wl::transposed(tile));
          scores = qk.wait();
          seen.apply(scores, t.head, row, to_use);
          to_use = walk.next(to_use);
          softmax.follow(scores);
          softmax.rescale(sums);
        } else {
          // Here, the later keys' exponentials overlap the earlier keys' products.
          softmax.exponentiate(scores);
          wl::accumulator<typename P::values> pv(warp);
          pv = sums;
          pv.add(wl::pack<T>(scores), tile);
          sums = pv.wait();
        }
      });

  const auto logarithms = softmax.normalize(sums);
  detail::store_logarithms(warp, in.log_sum_exp, logarithms, sums, p, t.s, t.head, row);
  wl::pack<T>(sums).store(own);
}

template <class P, class Score>
static __global__ void __launch_bounds__(32 * P::warps, P::blocks)
    warps_kernel(const __grid_constant__ typename P::arrays in, const __grid_constant__ problem p,
                 const __grid_constant__ job_list jobs, const __grid_constant__ Score score) {
  if constexpr (kernels::detail::compiles_mma_sync) {
    const auto block = wl::block_team<P::warps>();
    tasks<P::queries, P::keys> own(p, jobs);
    while (true) {
      const task t = own.next();
      if (!t.exists()) return;
      const wl::coord<4> at = t.s.queries.at(t.head, t.row);
      wl::dynamic_shared<typename P::shared>().q.run(
          block, 1, [&](auto& slot, int) { slot.load(in.q, at); },
          [&](typename P::q_tile& q, int) {
            detail::attend_by_warps<P>(block, in, p, t, score, q);
            wl::store_async(block, in.out, at, q, t.s.queries.limit());
            wl::wait_stores_read(block);
          });
    }
  }
}

template <class P, class T, class Score>
static void forward_by_warps(const call<T>& c, order how, const Score& score) {
  const typename P::arrays in{
      c.q.template source<typename P::q_tile, wl::via_cp_async>(),
      {c.k.template source<typename P::kv_tile, wl::via_cp_async>(),
       c.v.template source<typename P::kv_tile, wl::via_cp_async>()},
      wl::make_sink<typename P::q_tile, wl::via_cp_async>(c.out.data, c.out.shape),
      c.log_sum_exp};
  wl::config launch(c.stream);
  launch.shared<typename P::shared>();
  wl::launch(launch.grid(detail::jobs_of<P::queries>(c.p, how)).block(32 * P::warps),
             warps_kernel<P, Score>, in, c.p, job_list::of<P::queries>(c.p, how), score);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
