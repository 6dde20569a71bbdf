// The forward pass of attention, in the manner of FlashAttention-3: softmax(Q K^T * scale) V, with
// the scores never leaving registers.
#pragma once

#include "problem.cuh"
#include "softmax.cuh"

namespace attention {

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

/// A tile of queries, and the first key of the last tile of keys that it sees.
struct task {
  int batch, head, row, last_key;
};

template <class P, class Visit>
__device__ __forceinline__ void each_task(const problem& p, Visit visit) {
  const unsigned per_head = P::jobs_per_head(p);
  const int last_tile = (p.queries - 1) / P::queries;
  for (unsigned job = blockIdx.x; job < per_head * p.batches * p.heads; job += gridDim.x) {
    const int head = static_cast<int>(job / per_head);
    const int early = static_cast<int>(job % per_head);
#pragma unroll 1
    for (int tile = last_tile - early;; tile = early) {
      const int row = tile * P::queries;
      const int keys = p.causal ? (::min)(p.keys, row + P::queries) : p.keys;
      visit(task{head / p.heads, head % p.heads, row, (keys - 1) / P::keys * P::keys});
      if (!p.causal || tile == early) break;
    }
  }
}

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
    attention::each_task<P>(p, [&](task t) {
      const int kv_head = t.head / (p.heads / p.kv_heads);
      qs.load(q, {t.batch, t.head, t.row, 0});
      ks.load(k, {t.batch, kv_head, t.last_key, 0});
      for (int key = t.last_key; key >= 0; key -= P::keys) {
        if (key > 0) ks.load(k, {t.batch, kv_head, key - P::keys, 0});
        vs.load(v, {t.batch, kv_head, key, 0});
      }
    });
  };

  const auto consume = [&](auto& qs, auto& ks, auto& vs, auto& turn) {
    using scores = wl::warpgroup_fragment<64, P::keys>;
    using values = wl::warpgroup_fragment<64, P::head_size>;
    const auto team = qs.team();
    auto writer = shared.out[team.index()].open(team);

    attention::each_task<P>(p, [&](task t) {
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
      const auto keys_seen_by = [&](int r) { return p.causal ? (::min)(p.keys, r + 1) : p.keys; };
      const auto weights_from = [&](int key, bool may_mask) {
        scores s = qk.wait();
        if (may_mask && key + P::keys > keys_seen_by(row))
          s.mask([&](int r) { return keys_seen_by(row + r) - key; }, -INFINITY);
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
        weights = wl::pack<T>(next);
        softmax.rescale(sums);
        pv = sums;
      }
      add_values();

      values sums = pv.wait();
      const auto logarithms = softmax.normalize(sums);
      wl::pack<T>(sums).store(writer.acquire());
      writer.store(out, {t.batch, t.head, row, 0});
      const int64_t first = (((int64_t{t.batch} * p.heads) + t.head) * p.queries) + row;
#pragma unroll
      for (int r = 0; r < values::own_rows; ++r) {
        if (log_sum_exp != nullptr && team.thread_rank() % 4 == 0 && row + sums.row(r) < p.queries)
          log_sum_exp[first + sums.row(r)] = logarithms[r];
      }
    });
  };

  wl::together(shared.q, shared.k, shared.v, shared.order).run(produce, consume);
}

/// `forward` by a given plan.
template <class P, class T>
void forward_by(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
                float* log_sum_exp, const problem& p, cudaStream_t stream) {
  attention::require_valid(p);
  wl::require(p.head_size == P::head_size, "head_size is ", p.head_size, ", but the plan's is ",
              P::head_size);
  wl::require(wl::facts(kernel<P, T>).arch >= 80, "attention needs a build for sm_80 or newer");
  const auto qs = wl::make_source<typename P::q_tile>(
      q.data, attention::shape_of("q", q, p, p.heads, p.queries));
  const auto ks = wl::make_source<typename P::kv_tile>(
      k.data, attention::shape_of("k", k, p, p.kv_heads, p.keys));
  const auto vs = wl::make_source<typename P::kv_tile>(
      v.data, attention::shape_of("v", v, p, p.kv_heads, p.keys));
  const auto outs = wl::make_sink<typename P::out_tile>(
      out.data, attention::shape_of("out", out, p, p.heads, p.queries));
  const int64_t jobs = int64_t{P::jobs_per_head(p)} * p.batches * p.heads;
  if (jobs == 0) return;
  wl::config how(stream);
  how.roles<typename P::roles>();
  how.shared<typename P::shared>();
  wl::launch(how.fill_evenly(jobs), kernel<P, T>, qs, ks, vs, outs, log_sum_exp, p);
}

/// `T` is `__half` or `__nv_bfloat16`. `log_sum_exp`, if not null, gets the natural logarithm of
/// each row's sum of exponentials, packed as [batch, head, query]. `out` must not overlap an input.
template <class T>
void forward(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
             float* log_sum_exp, const problem& p, cudaStream_t stream) {
  const auto run = p.head_size == 64 ? forward_by<plan<T, 64>, T> : forward_by<plan<T, 128>, T>;
  run(q, k, v, out, log_sum_exp, p, stream);
}

}  // namespace attention
