// The forward pass for GPUs without wgmma, in the manner of FlashAttention-2. Every warp copies by
// cp.async, and multiplies its own queries by mma.sync.
//
// Tiles of K and of V take turns in one ring, which needs less memory than a ring for each:
//
//     step    0        1          2        3
//     stage   K last   V last     K ...    V ...
//     does    Q K^T    exp, P V   Q K^T    exp, P V
#pragma once

#include <warpline/kernels/attention/rows.cuh>
#include <warpline/kernels/attention/softmax.cuh>
#include <warpline/kernels/detail/targets.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// A warp has 32 queries, so that each operand that it reads from shared memory serves two
/// instructions. Two blocks share an SM, and one's softmax overlaps the other's products.
template <class T, int HeadSize, int Keys, int Stages>
struct warps_plan {
  using value_type = T;
  static constexpr int head_size = HeadSize;
  static constexpr int warps = 4;
  static constexpr int own_queries = 32;
  static constexpr int queries = warps * own_queries;
  static constexpr int keys = Keys;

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
    wl::multistage<Stages, kv_tile, wl::via_cp_async> k_and_v;
  };

  __host__ __device__ static int jobs_per_head(const problem& p) {
    return detail::jobs_per_head(p, queries);
  }
};

/// Works out the task `t` from its queries in `q`, and leaves the results there.
template <class P, class Block>
__device__ __forceinline__ void attend(const Block& block, const typename P::arrays& in,
                                       const problem& p, const task& t, typename P::q_tile& q) {
  using T = typename P::value_type;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int own_row = P::own_queries * static_cast<int>(block.warp_rank());
  const auto own = wl::submatrix<P::own_queries, P::head_size>(q, own_row);
  const int row = t.row + own_row;
  const int kv_head = t.head / (p.heads / p.kv_heads);
  const auto key_of = [&](int step) { return t.last_key - (step / 2 * P::keys); };

  typename P::scores scores(warp);
  typename P::values sums(warp);
  running_softmax<typename P::scores> softmax(p.scale);
  wl::dynamic_shared<typename P::shared>().k_and_v.run(
      block, 2 * ((t.last_key / P::keys) + 1),
      [&](auto& slot, int step) {
        slot.load(in.k_and_v[step % 2], {t.batch, kv_head, key_of(step), 0});
      },
      [&](const typename P::kv_tile& tile, int step) {
        if (step % 2 == 0) {
          wl::accumulator<typename P::scores> qk(warp);
          qk.add(own, wl::transposed(tile));
          scores = qk.wait();
          detail::hide_unseen(scores, p, row, key_of(step));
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
  detail::store_logarithms(warp, in.log_sum_exp, logarithms, sums, p, t, row);
  wl::pack<T>(sums).store(own);
}

template <class P>
static __global__ void __launch_bounds__(32 * P::warps, 2)
    warps_kernel(const __grid_constant__ typename P::arrays in, const problem p) {
  if constexpr (kernels::detail::compiles_mma_sync) {
    const auto block = wl::block_team<P::warps>();
    for (const task t : tasks<P>(p)) {
      const wl::coord<4> at{t.batch, t.head, t.row, 0};
      wl::dynamic_shared<typename P::shared>().q.run(
          block, 1, [&](auto& slot, int) { slot.load(in.q, at); },
          [&](typename P::q_tile& q, int) {
            detail::attend<P>(block, in, p, t, q);
            wl::store_async(block, in.out, at, q);
            wl::wait_stores_read(block);
          });
    }
  }
}

template <class P, class T>
static void forward_by_warps(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
                             float* log_sum_exp, const problem& p, cudaStream_t stream) {
  detail::require_runnable<P>(warps_kernel<P>, p);
  const auto keys = [&](const char* name, tensor<const T> t) {
    return wl::make_source<typename P::kv_tile, wl::via_cp_async>(
        t.data, detail::shape_of(name, t, p, p.kv_heads, p.keys));
  };
  const typename P::arrays in{wl::make_source<typename P::q_tile, wl::via_cp_async>(
                                  q.data, detail::shape_of("q", q, p, p.heads, p.queries)),
                              {keys("k", k), keys("v", v)},
                              wl::make_sink<typename P::q_tile, wl::via_cp_async>(
                                  out.data, detail::shape_of("out", out, p, p.heads, p.queries)),
                              log_sum_exp};
  const int64_t jobs = int64_t{P::jobs_per_head(p)} * p.batches * p.heads;
  if (jobs == 0) return;
  wl::config how(stream);
  how.shared<typename P::shared>();
  wl::launch(how.grid(jobs).block(32 * P::warps), warps_kernel<P>, in, p);
}

/// The launcher of the plan with the most keys in a tile for which two blocks fit an SM.
template <class T, int HeadSize>
static auto by_warps() {
  using large = warps_plan<T, HeadSize, 64, 3>;
  if constexpr (HeadSize > 64) {
    const wl::device_facts& gpu = wl::facts();
    if ((2 * wl::dynamic_shared_bytes<typename large::shared>)+gpu.shared_reserved >
        gpu.shared_per_block)
      return &forward_by_warps<warps_plan<T, HeadSize, 32, 2>, T>;
  }
  return &forward_by_warps<large, T>;
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
