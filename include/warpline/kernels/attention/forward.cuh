// The forward pass for Hopper, in the manner of FlashAttention-3.
#pragma once

#include <warpline/kernels/attention/mask.cuh>
#include <warpline/kernels/attention/plan.cuh>
#include <warpline/kernels/attention/rows.cuh>
#include <warpline/kernels/attention/softmax.cuh>
#include <warpline/kernels/detail/targets.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Collective. TMA has loaded whatever follows the sequence in V, and a weight of zero times NaN is
/// NaN. So each team zeroes the rows from `first` on, for itself.
template <class Team, class Tile>
__device__ __forceinline__ void zero_rows(const Team& team, Tile& tile, int first) {
#pragma unroll 1
  for (unsigned i = (first * (Tile::vectors / Tile::extent(2))) + team.thread_rank();
       i < Tile::vectors; i += team.num_threads())
    *reinterpret_cast<uint4*>(&tile.vector(i)) = {};
  wl::sync_for_mma(team);
}

/// One team's 64 queries of a task, which ends with `finish(means, logarithms, sequence, row)`. It
/// returns the next of `rest`, which it works out while it would wait for its last product.
template <class P, class T, class Tasks, class Score, class Qs, class Ks, class Turn, class Finish>
__device__ __forceinline__ task attend_by_team(const problem& p, const task& t, Tasks& rest,
                                               const Score& score, Qs& qs, Ks& ks, Ks& vs,
                                               Turn& turn, Finish finish) {
  using scores = wl::warpgroup_fragment<64, P::keys>;
  using values = wl::warpgroup_fragment<64, P::head_size>;
  const auto team = qs.team();
  const sequence& s = t.s;
  const int own_row = t.row + (64 * team.index());
  const mask<Score> seen(p, s, score, t.keys);
  const key_walk<P::queries, P::keys, Score> walk(seen, t);
  // Only the first tile can cross the sequence's end. Past the tensor's end, TMA gives zeros.
  int own_values = s.keys.start + s.keys.count < p.keys ? s.keys.count - walk.start() : P::keys;

  auto q_stage = qs.next();
  const auto query = [&] {
    const auto own = wl::submatrix<64, P::head_size>(q_stage.tile(), 64 * team.index());
    if constexpr (P::q_in_registers) {
      return wl::packed_fragment<T, values>(team, own);
    } else {
      return own;
    }
  }();
  if constexpr (P::q_in_registers) q_stage.release();

  wl::mma_order products;
  wl::accumulator<scores, typename P::kv_ring::stage> qk(team, products);
  wl::accumulator<values, typename P::kv_ring::stage> pv(team, products);
  running_softmax<scores> softmax(seen.scale());
  const auto weights_from = [&](int key) {
    scores x = qk.wait();
    seen.apply(x, t.head, own_row, key);
    softmax.weigh(x);
    return x;
  };

  auto keys = ks.next();
  qk.set(query, wl::transposed(keys.tile()), ::cuda::std::move(keys));
  auto weights = wl::pack<T>(weights_from(walk.start()));
  const auto add_values = [&] {
    auto stage = vs.next();
    if (own_values < P::keys) {
      detail::zero_rows(team, stage.tile(), own_values);
      own_values = P::keys;
    }
    pv.add(weights, stage.tile(), ::cuda::std::move(stage));
  };
#pragma unroll 1
  for (int key = walk.next(walk.start()); walk.has(key); key = walk.next(key)) {
    keys = ks.next();
    if constexpr (P::ping_pong) turn.take();
    qk.set(query, wl::transposed(keys.tile()), ::cuda::std::move(keys));
    add_values();
    if constexpr (P::ping_pong) turn.pass();
    if constexpr (!P::overlap) pv = pv.wait();
    const scores next = weights_from(key);
    values sums = pv.wait();
    weights.repack(next);
    if (softmax.moved()) {  // Assigning in every step makes checked and traced builds spill.
      softmax.rescale(sums);
      pv = sums;
    }
  }
  if constexpr (!P::q_in_registers) q_stage.release();
  add_values();
  const task later = rest.next();
  const sequence again(p, s.batch);  // Keeping its rows through the loop would take registers.

  values sums = pv.wait();
  const auto logarithms = softmax.normalize(sums);
  finish(sums, logarithms, again, own_row);
  return later;
}

/// The whole kernel. `out` is a sink, or a tensor if the plan `stores_directly`.
template <class P, class T, class Queries, class Keys, class Out, class Score>
__device__ __forceinline__ void attend_by_teams(const Queries& q, const Keys& k, const Keys& v,
                                                const Out& out, float* log_sum_exp,
                                                const problem& p, const job_list& jobs,
                                                const Score& score) {
  auto& shared = wl::dynamic_shared<typename P::shared>();
  if (threadIdx.x == 32) {
    wl::prefetch_maps(q, k, v);
    if constexpr (!stores_directly<P>) wl::prefetch_maps(out);
  }

  // K runs one tile ahead of V.
  const auto produce = [&](auto& qs, auto& ks, auto& vs) {
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
    tasks<P::queries, P::keys> own(p, jobs);
    while (true) {
      const task t = own.next();
      if (!t.exists()) return;
      const mask<Score> seen(p, t.s, score, t.keys);
      const key_walk<P::queries, P::keys, Score> walk(seen, t);
      qs.load(q, t.s.queries.at(t.head, t.row));
      ks.load(k, t.s.keys.at(t.kv_head, walk.start()));
      for (int key = walk.start(); walk.has(key);) {
        const int next = walk.next(key);
        if (walk.has(next)) ks.load(k, t.s.keys.at(t.kv_head, next));
        vs.load(v, t.s.keys.at(t.kv_head, key));
        key = next;
      }
    }
  };

  const auto attend = [&](auto& qs, auto& ks, auto& vs, auto& turn, auto store) {
    wl::wait_for_previous_kernel();
    tasks<P::queries, P::keys> own(p, jobs);
    for (task t = own.next(); t.exists();) {
      const auto finish = [&](const auto& sums, const auto& logarithms, const sequence& s,
                              int row) {
        store(sums, s.queries, t.head, row);
        detail::store_logarithms(qs.team(), log_sum_exp, logarithms, sums, p, s, t.head, row);
      };
      t = detail::attend_by_team<P, T>(p, t, own, score, qs, ks, vs, turn, finish);
    }
  };
  const auto consume = [&](auto& qs, auto& ks, auto& vs, auto& turn) {
    if constexpr (stores_directly<P>) {
      attend(qs, ks, vs, turn, [&](const auto& sums, rows own, int head, int row) {
        detail::store_rows(out, sums, p, own, head, row);
      });
    } else {
      auto writer = shared.out[qs.team().index()].open(qs.team());
      attend(qs, ks, vs, turn, [&](const auto& sums, rows own, int head, int row) {
        wl::pack<T>(sums).store(writer.acquire());
        writer.store(out, own.at(head, row), own.limit_within(p.queries));
      });
      writer.close();
    }
  };

  if constexpr (is_lean<P>) {
    wl::together(shared.q, shared.k_and_v)
        .run([&](auto& qs, auto& both) { produce(qs, both, both); },
             [&](auto& qs, auto& both) { consume(qs, both, both, qs); });  // It takes no turns.
  } else {
    wl::together(shared.q, shared.k, shared.v, shared.order).run(produce, consume);
  }
}

template <class P>
using queries_source = wl::source<typename P::q_tile, wl::read_only>;
template <class P>
using keys_source = wl::source<typename P::kv_tile, wl::read_only>;

template <class P, class T, class Out, class Score, bool InAnyBuild>
static __global__ void __launch_bounds__(P::roles::threads, blocks_per_sm<P>())
    teams_kernel(const __grid_constant__ queries_source<P> q,
                 const __grid_constant__ keys_source<P> k, const __grid_constant__ keys_source<P> v,
                 const __grid_constant__ Out out, float* log_sum_exp,
                 const __grid_constant__ problem p, const __grid_constant__ job_list jobs,
                 const __grid_constant__ Score score) {
  if constexpr (InAnyBuild || kernels::detail::compiles_wgmma)
    detail::attend_by_teams<P, T>(q, k, v, out, log_sum_exp, p, jobs, score);
}

template <class P, bool InAnyBuild = false, class T, class Score>
static void forward_by_teams(const call<T>& c, order how, const Score& score) {
  const auto out = [&] {
    if constexpr (stores_directly<P>) {
      return tensor<T>(c.out);
    } else {
      return wl::make_sink<typename P::out_tile>(c.out.data, c.out.shape);
    }
  }();
  const auto kernel = teams_kernel<P, T, ::std::remove_const_t<decltype(out)>, Score, InAnyBuild>;
  if constexpr (InAnyBuild)
    wl::require(wl::facts(kernel).arch >= 80, "attention needs a build for sm_80 or newer");
  wl::config launch(c.stream);
  launch.roles<typename P::roles>();
  launch.shared<typename P::shared>();
  const job_list jobs = job_list::of<P::queries>(c.p, how);
  wl::launch(
      (how == order::by_tile ? launch.fill_device(jobs.count) : launch.fill_evenly(jobs.count))
          .dependent(),
      kernel, c.q.template source<typename P::q_tile, wl::read_only>(),
      c.k.template source<typename P::kv_tile, wl::read_only>(),
      c.v.template source<typename P::kv_tile, wl::read_only>(), out, c.log_sum_exp, c.p, jobs,
      score);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
