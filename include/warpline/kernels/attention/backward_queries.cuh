// The repeatable dQ. A block owns a tile of queries, and sums their dQ in registers while the keys
// stream past. That makes S and dP a second time: seven products in all, in place of five.
#pragma once

#include <warpline/kernels/attention/backward_plan.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

template <class P>
struct queries_pass {
  static constexpr int keys = 64 * P::teams;
  using queries_tile = typename P::template tile<P::owned>;
  using keys_tile = typename P::template tile<keys>;

  struct owned {
    queries_tile q, d_out;
  };
  struct stage {
    keys_tile k, v;
  };
  using stream = typename P::template stream<owned, stage>;
  struct arrays {
    typename P::template source<queries_tile> q, d_out;
    typename P::template source<keys_tile> k, v;
    const float* row_terms;
    tensor<typename P::value_type> d_q;
    block_order blocks;
  };
};

template <class P, class Team, class Score, class Walk, class Each, class Done>
__device__ __forceinline__ void sum_over_keys(const Team& team,
                                              const typename queries_pass<P>::arrays& in,
                                              const problem& p, const task& t,
                                              const mask<Score>& seen, const Walk& walk,
                                              const typename queries_pass<P>::owned& queries,
                                              Each each, Done done) {
  using pass = queries_pass<P>;
  using scores = wl::warpgroup_fragment<64, pass::keys>;
  using values = wl::warpgroup_fragment<64, P::head_size>;
  const sequence& s = t.s;
  const int head = t.head;
  const int own_row = 64 * team.index();
  const int query = t.row + own_row;
  const float scale = seen.scale() * 1.44269504F;
  int key = walk.start();

  wl::mma_order products;
  wl::accumulator<values, typename pass::stream::held> d_q(team, products);
  typename scores::per_row logarithms;
  typename scores::per_row dots;
#pragma unroll
  for (int r = 0; r < scores::own_rows; ++r) {
    const int own = (::min)(query + values(team).row(r), s.queries.count - 1);
    const float* const terms =
        in.row_terms + (int64_t{P::entry_of(p, s, head, own)} * 2 * P::step) + (own % P::step);
    logarithms[r] = terms[0];
    dots[r] = terms[P::step];
  }

  each([&](const typename pass::stage& keys, auto& held) {
    wl::accumulator<scores> qk(team, products);
    wl::accumulator<scores> d_p(team, products);
    qk.set(wl::submatrix<64, P::head_size>(queries.q, own_row), wl::transposed(keys.k),
           wl::no_stage{});
    d_p.set(wl::submatrix<64, P::head_size>(queries.d_out, own_row), wl::transposed(keys.v),
            wl::no_stage{});

    scores weights = qk.wait();
    weights.each([&](float& x, wl::cell c) {
      const float changed = seen.changed(x, head, query + c.row, key + c.column);
      x = detail::weight_of(changed, scale, logarithms[c.own_row]) *
          seen.slope(x, head, query + c.row, key + c.column);
    });
    seen.keys().hide(weights, query, key, 0);
    scores d_scores = d_p.wait();
    d_scores.each([&](float& x, wl::cell c) { x = weights[c] * (x - dots[c.own_row]); });
    const auto d_s = wl::pack<typename P::value_type>(d_scores);
    d_q.add(d_s, keys.k, ::cuda::std::move(held));
    (void)d_q.wait();
    key = walk.next(key);
  });
  done();

  values sums = d_q.wait();
  sums.each([&](float& x, wl::cell) { x *= p.scale; });
  detail::store_rows(in.d_q, sums, p, s.queries, head, query);
}

template <class P, class Score>
static __global__ void __launch_bounds__(queries_pass<P>::stream::threads, 1)
    queries_kernel(const __grid_constant__ typename queries_pass<P>::arrays in,
                   const __grid_constant__ problem p, const __grid_constant__ Score score) {
  if constexpr (P::compiles) {
    using pass = queries_pass<P>;
    if (threadIdx.x == 32) wl::prefetch_maps(in.q, in.d_out, in.k, in.v);
    wl::wait_for_previous_kernel();
    const auto at = in.blocks.find(detail::query_tiles<P::owned>(p), p.heads, true);
    const sequence s(p, at.batch);
    if (at.row >= s.queries.count) return;
    const task t =
        task::of<P::owned, pass::keys>(p, s, at.head, at.head / (p.heads / p.kv_heads), at.row);
    const mask<Score> seen(p, s, score, t.keys);
    const key_walk<P::owned, pass::keys, Score> walk(seen, t);
    int next = walk.start();
    wl::dynamic_shared<typename pass::stream>().run(
        s.keys.count > 0 ? walk.count() : 0,
        [&](auto& slot) {
          slot.load(&pass::owned::q, in.q, s.queries.at(t.head, t.row));
          slot.load(&pass::owned::d_out, in.d_out, s.queries.at(t.head, t.row));
        },
        [&](auto& slot) {
          const wl::coord<4> from = s.keys.at(t.kv_head, next);
          slot.load(&pass::stage::k, in.k, from, s.keys.limit_within(p.keys));
          slot.load(&pass::stage::v, in.v, from, s.keys.limit_within(p.keys));
          next = walk.next(next);
        },
        [&](const auto& team, const typename pass::owned& queries, auto each, auto done) {
          detail::sum_over_keys<P>(team, in, p, t, seen, walk, queries, each, done);
        });
  }
}

/// Checks all that can fail, and returns the launch, to be made later.
template <class P, class T, class Score>
static auto queries_launch(const backward_call<T>& c, const Score& score) {
  using pass = queries_pass<P>;
  const problem& p = c.p;
  const double streamed = 4.0 * P::head_size * p.keys / (p.key_starts != nullptr ? p.batches : 1) *
                          p.kv_heads / p.heads;
  const typename pass::arrays in{
      P::template source_of<typename pass::queries_tile>(c.q.data, c.q.shape),
      P::template source_of<typename pass::queries_tile>(c.d_out.data, c.d_out.shape),
      P::template source_of<typename pass::keys_tile>(c.k.data, c.k.shape),
      P::template source_of<typename pass::keys_tile>(c.v.data, c.v.shape),
      c.row_terms,
      c.d_q,
      block_order::of(detail::query_tiles<P::owned>(p), p.heads, streamed)};
  wl::config launch(c.stream);
  launch.shared<typename pass::stream>();
  launch.block(pass::stream::threads).grid(in.blocks.tiles * in.blocks.heads);
  wl::prepare(launch, queries_kernel<P, Score>);
  return [=]() mutable { wl::launch(launch.dependent(), queries_kernel<P, Score>, in, p, score); };
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
