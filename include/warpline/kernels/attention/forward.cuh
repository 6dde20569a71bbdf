// The forward pass for Hopper, in the manner of FlashAttention-3.
#pragma once

#include <warpline/kernels/attention/rows.cuh>
#include <warpline/kernels/attention/softmax.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

template <class P, class T>
__global__ void __launch_bounds__(P::roles::threads, 1)
    kernel(const __grid_constant__ wl::source<typename P::q_tile> q,
           const __grid_constant__ wl::source<typename P::kv_tile> k,
           const __grid_constant__ wl::source<typename P::kv_tile> v,
           const __grid_constant__ wl::sink<typename P::out_tile> out, float* log_sum_exp,
           const problem p) {
  auto& shared = wl::dynamic_shared<typename P::shared>();

  // Keys go from last to first, so the masked tiles come first. K runs one tile ahead of V.
  const auto produce = [&](auto& qs, auto& ks, auto& vs) {
    for (const task t : tasks<P>(p)) {
      const int kv_head = t.head / (p.heads / p.kv_heads);
      qs.load(q, {t.batch, t.head, t.row, 0});
      ks.load(k, {t.batch, kv_head, t.last_key, 0});
      for (int key = t.last_key; key >= 0; key -= P::keys) {
        if (key > 0) ks.load(k, {t.batch, kv_head, key - P::keys, 0});
        vs.load(v, {t.batch, kv_head, key, 0});
      }
    }
  };

  const auto consume = [&](auto& qs, auto& ks, auto& vs, auto& turn) {
    using scores = wl::warpgroup_fragment<64, P::keys>;
    using values = wl::warpgroup_fragment<64, P::head_size>;
    const auto team = qs.team();
    auto writer = shared.out[team.index()].open(team);

    for (const task t : tasks<P>(p)) {
      const int row = t.row + (64 * team.index());
      auto q_stage = qs.next();
      const auto query = [&] {
        const auto own = wl::submatrix<64, P::head_size>(q_stage.tile(), row - t.row);
        if constexpr (P::q_in_registers) {
          return wl::packed_fragment<T, values>(team, own);
        } else {
          return own;
        }
      }();
      if constexpr (P::q_in_registers) q_stage.release();

      wl::mma_order order;
      wl::accumulator<scores, typename P::kv_ring::stage> qk(team, order);
      wl::accumulator<values, typename P::kv_ring::stage> pv(team, order);
      running_softmax<scores> softmax(p.scale);
      const auto weights_from = [&](int key, bool may_mask) {
        scores s = qk.wait();
        if (may_mask) detail::hide_unseen(s, p, row, key);
        softmax.weigh(s);
        return s;
      };

      auto keys = ks.next();
      qk.set(query, wl::transposed(keys.tile()), ::cuda::std::move(keys));
      auto weights = wl::pack<T>(weights_from(t.last_key, true));
      const auto add_values = [&] {
        auto stage = vs.next();
        pv.add(weights, stage.tile(), ::cuda::std::move(stage));
      };
#pragma unroll 1
      for (int key = t.last_key - P::keys; key >= 0; key -= P::keys) {
        keys = ks.next();
        if constexpr (P::ping_pong) turn.take();
        qk.set(query, wl::transposed(keys.tile()), ::cuda::std::move(keys));
        add_values();
        if constexpr (P::ping_pong) turn.pass();
        if constexpr (!P::overlap) pv = pv.wait();
        const scores next = weights_from(key, P::queries > P::keys);
        values sums = pv.wait();
        weights.repack(next);
        if (softmax.moved()) {  // Assigning in every step makes checked and traced builds spill.
          softmax.rescale(sums);
          pv = sums;
        }
      }
      add_values();

      values sums = pv.wait();
      const auto logarithms = softmax.normalize(sums);
      wl::pack<T>(sums).store(writer.acquire());
      writer.store(out, {t.batch, t.head, row, 0});
      detail::store_logarithms(team, log_sum_exp, logarithms, sums, p, t, row);
    }
  };

  wl::together(shared.q, shared.k, shared.v, shared.order).run(produce, consume);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
