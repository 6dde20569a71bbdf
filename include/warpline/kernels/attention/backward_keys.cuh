// The main kernel of the backward pass. A block owns a tile of keys, and keeps their dK and dV in
// registers while the queries of every head that shares them stream past. Scores are transposed
// here, so that P and dS are left operands straight from registers.
//
// dQ needs the dS of all teams, which meets in shared memory. It lags by one step, so that the
// teams seldom wait for each other. In each step, the tensor cores run one product ahead:
//
//     tensor cores   S    dP         dV      dQ of the last step    dK
//     threads             P from S   dS      store dS               add dQ
#pragma once

#include <warpline/kernels/attention/backward_plan.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

template <class P, bool WithDq>
struct keys_pass {
  using T = typename P::value_type;
  using keys_tile = typename P::template tile<P::owned>;
  using queries_tile = typename P::template tile<P::step>;
  using d_s_tile = wl::swizzled_tile<T, 128, P::owned, P::step>;

  struct owned {
    keys_tile k, v;
  };
  struct stage {
    queries_tile q, d_out;
    typename P::row_terms terms;
  };
  using stream = typename P::template stream<owned, stage>;
  struct shared {
    stream tiles;
    ::std::conditional_t<WithDq, d_s_tile, char> d_s[2];
    wl::barrier d_s_stored;
  };
  struct arrays {
    typename P::template source<keys_tile> k, v;
    typename P::template source<queries_tile> q, d_out;
    typename P::template source<typename P::row_terms> terms;
    tensor<T> d_k, d_v;
    float4* sums_of_d_q;
    block_order blocks;
  };
};

/// The tiles of queries that see a tile of keys, in each head that shares those keys.
template <class P, class Score>
class query_walk {
 public:
  struct spot {
    int head, query;
  };

  __device__ __forceinline__ query_walk(const mask<Score>& seen, const problem& p,
                                        const sequence& s, int kv_head, int key)
      : seen_(seen), key_(key) {
    const int last_key = (::min)(key + P::owned, s.keys.count) - 1;
    const band queries = seen.queries();
    span_ = queries.tiles<P::step>(key, last_key);
    first_head_ = kv_head * (p.heads / p.kv_heads);
    end_head_ =
        first_head_ + (queries.begin(key) < queries.end(last_key) ? p.heads / p.kv_heads : 0);
  }

  __device__ __forceinline__ spot start() const { return next({first_head_ - 1, span_.last}); }
  __device__ __forceinline__ spot next(spot at) const {
    do {
      at = at.query == span_.last ? spot{at.head + 1, span_.first}
                                  : spot{at.head, at.query + P::step};
    } while (at.head < end_head_ &&
             seen_.template skips<P::step, P::owned>(at.head, at.query, key_));
    return at;
  }

  __device__ __forceinline__ int count() const {
    if constexpr (!hides_tiles<Score>)
      return (end_head_ - first_head_) * (((span_.last - span_.first) / P::step) + 1);
    int tiles = 0;
    for (spot at = start(); at.head < end_head_; at = next(at)) ++tiles;
    return tiles;
  }

 private:
  const mask<Score>& seen_;
  int key_;
  int first_head_ = 0;
  int end_head_ = 0;
  tile_span span_ = {};
};

/// Adds a square of dQ to its sums, in the order of the registers. Through shared memory and
/// TMA, the whole pass takes 9% longer.
template <class Team, class Square>
__device__ __forceinline__ void add_square(const Team& team, float4* sums, const Square& values) {
  wl::vec<float> four;
  values.each([&](float x, wl::cell at) {
    four[at.index % 4] = x;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (at.index % 4 == 3)
      atomicAdd(sums + (at.index / 4 * 128) + team.thread_rank(),
                {four[0], four[1], four[2], four[3]});
#else
    atomicAdd(&sums[(at.index / 4 * 128) + team.thread_rank()].x + (at.index % 4), x);
#endif
  });
}

template <class P, bool WithDq, class Team, class Score, class Each, class Done>
__device__ __forceinline__ void sum_over_queries(const Team& team,
                                                 const typename keys_pass<P, WithDq>::arrays& in,
                                                 const problem& p, const sequence& s, int kv_head,
                                                 int key, const mask<Score>& seen,
                                                 const query_walk<P, Score>& walk,
                                                 const typename keys_pass<P, WithDq>::owned& keys,
                                                 Each each, Done done) {
  using T = typename P::value_type;
  using pass = keys_pass<P, WithDq>;
  using scores = wl::warpgroup_fragment<64, P::step>;
  using values = wl::warpgroup_fragment<64, P::head_size>;
  auto& shared = wl::dynamic_shared<typename pass::shared>();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int own_row = 64 * team.index();
  const int own_key = key + own_row;
  const float scale = seen.scale() * 1.44269504F;
  const int first_entry = P::entry_of(p, s, 0, 0);
  auto at = walk.start();
  int last_entry = -1;
  int buffer = 0;
  wl::phase stored = wl::phase::before_first();

  wl::mma_order products;
  wl::accumulator<values, typename pass::stream::held> d_k(team, products);
  wl::accumulator<values> d_v(team, products);
  // The team's squares of dQ from the dS of the last step. `meanwhile` starts a product.
  const auto add_d_q = [&](auto meanwhile) {
    if constexpr (WithDq) {
      shared.d_s_stored.wait(stored);
#pragma unroll
      for (int i = 0; i < P::squares / P::teams; ++i) {
        const int square = (i * P::teams) + team.index();
        const auto d_s =
            wl::submatrix<P::owned, 64>(shared.d_s[1 - buffer], 0, square / P::squares_across * 64);
        wl::accumulator<typename P::square> d_q(team, products);
        d_q.set(wl::transposed(d_s),
                wl::submatrix<P::owned, 64>(keys.k, 0, square % P::squares_across * 64),
                wl::no_stage{});
        if (i == 0) meanwhile();
        const auto sums = d_q.wait();
        // Once all warps are here, this step's dS is complete, and the last one's has been read.
        if (i + 1 == P::squares / P::teams && warp.thread_rank() == 0) shared.d_s_stored.arrive();
        const int64_t first = ((int64_t{last_entry} * P::squares) + square) * P::square_vectors;
        if (last_entry >= 0) detail::add_square(team, in.sums_of_d_q + first, sums);
      }
    } else {
      meanwhile();
    }
  };

  each([&](const typename pass::stage& queries, auto& held) {
    wl::accumulator<scores> kq(team, products);
    wl::accumulator<scores> d_p(team, products);
    kq.set(wl::submatrix<64, P::head_size>(keys.k, own_row), wl::transposed(queries.q),
           wl::no_stage{});
    d_p.set(wl::submatrix<64, P::head_size>(keys.v, own_row), wl::transposed(queries.d_out),
            wl::no_stage{});

    const scores products_of_k = kq.wait();
    scores weights = products_of_k;
    weights.each([&](float& x, wl::cell c) {
      x = seen.changed(x, at.head, at.query + c.column, own_key + c.row);
    });
    seen.queries().hide(weights, own_key, at.query, -INFINITY);
    if (own_key + 64 > s.keys.count)
      weights.mask([&](int r) { return own_key + r < s.keys.count ? P::step : 0; }, -INFINITY);
    weights.each(
        [&](float& x, wl::cell c) { x = detail::weight_of(x, scale, queries.terms(0, c.column)); });
    const auto rounded = wl::pack<T>(weights);
    weights.each([&](float& x, wl::cell c) {
      x *= seen.slope(products_of_k[c], at.head, at.query + c.column, own_key + c.row);
    });
    d_v.add(rounded, queries.d_out, wl::no_stage{});

    scores d_scores = d_p.wait();
    d_scores.each([&](float& x, wl::cell c) { x = weights[c] * (x - queries.terms(1, c.column)); });
    const auto d_s = wl::pack<T>(d_scores);
    add_d_q([&] {
      d_k.add(d_s, queries.q, ::cuda::std::move(held));
      if constexpr (WithDq) d_s.store(wl::submatrix<64, P::step>(shared.d_s[buffer], own_row));
      wl::sync_for_mma(warp);  // For dS, and so that TMA cannot overtake the reads of the terms.
    });
    (void)d_k.wait();
    (void)d_v.wait();
    last_entry = first_entry + (static_cast<unsigned>(at.query) / P::step * p.heads) + at.head;
    at = walk.next(at);
    buffer = 1 - buffer;
  });
  add_d_q([] {});
  done();

  values sums = d_k.wait();
  sums.each([&](float& x, wl::cell) { x *= p.scale; });
  detail::store_rows(in.d_k, sums, p, s.keys, kv_head, own_key);
  detail::store_rows(in.d_v, d_v.wait(), p, s.keys, kv_head, own_key);
}

template <class P, bool WithDq, class Score>
static __global__ void __launch_bounds__(keys_pass<P, WithDq>::stream::threads, 1)
    keys_kernel(const __grid_constant__ typename keys_pass<P, WithDq>::arrays in,
                const __grid_constant__ problem p, const __grid_constant__ Score score) {
  if constexpr (P::compiles) {
    using pass = keys_pass<P, WithDq>;
    auto& shared = wl::dynamic_shared<typename pass::shared>();
    if (threadIdx.x == 32) wl::prefetch_maps(in.k, in.v, in.q, in.d_out, in.terms);
    wl::wait_for_previous_kernel();
    const auto at = in.blocks.find(detail::key_tiles<P::owned>(p), p.kv_heads, false);
    const sequence s(p, at.batch);
    if (at.row >= s.keys.count) return;
    if constexpr (WithDq) shared.d_s_stored.init(cg::this_thread_block(), 4 * P::teams);
    const mask<Score> seen(p, s, score);
    const query_walk<P, Score> walk(seen, p, s, at.head, at.row);
    auto next = walk.start();
    shared.tiles.run(
        walk.count(),
        [&](auto& slot) {
          const wl::coord<4> from = s.keys.at(at.head, at.row);
          slot.load(&pass::owned::k, in.k, from, s.keys.limit_within(p.keys));
          slot.load(&pass::owned::v, in.v, from, s.keys.limit_within(p.keys));
        },
        [&](auto& slot) {
          const wl::coord<4> from = s.queries.at(next.head, next.query);
          slot.load(&pass::stage::q, in.q, from, s.queries.limit_within(p.queries));
          slot.load(&pass::stage::d_out, in.d_out, from, s.queries.limit_within(p.queries));
          slot.load(&pass::stage::terms, in.terms,
                    {2 * P::entry_of(p, s, next.head, next.query), 0});
          next = walk.next(next);
        },
        [&](const auto& team, const typename pass::owned& keys, auto each, auto done) {
          detail::sum_over_queries<P, WithDq>(team, in, p, s, at.head, at.row, seen, walk, keys,
                                              each, done);
        });
  }
}

/// Checks all that can fail, and returns the launch, to be made later.
template <class P, bool WithDq, class T, class Score>
static auto keys_launch(const backward_call<T>& c, int64_t entries, const Score& score) {
  using pass = keys_pass<P, WithDq>;
  const problem& p = c.p;
  const double streamed = 1.0 * p.queries / (p.query_starts != nullptr ? p.batches : 1) * p.heads /
                          p.kv_heads * P::head_size * (WithDq ? 8 : 4);
  const typename pass::arrays in{
      P::template source_of<typename pass::keys_tile>(c.k.data, c.k.shape),
      P::template source_of<typename pass::keys_tile>(c.v.data, c.v.shape),
      P::template source_of<typename pass::queries_tile>(c.q.data, c.q.shape),
      P::template source_of<typename pass::queries_tile>(c.d_out.data, c.d_out.shape),
      P::template source_of<typename P::row_terms>(c.row_terms,
                                                   wl::shape<2>::packed({2 * entries, P::step})),
      c.d_k,
      c.d_v,
      c.sums_of_d_q,
      block_order::of(detail::key_tiles<P::owned>(p), p.kv_heads, streamed)};
  wl::config launch(c.stream);
  launch.shared<typename pass::shared>();
  launch.block(pass::stream::threads).grid((::std::max)(in.blocks.tiles * in.blocks.heads, 1U));
  wl::prepare(launch, keys_kernel<P, WithDq, Score>);
  return [=]() mutable {
    if (in.blocks.tiles > 0)
      wl::launch(launch.dependent(), keys_kernel<P, WithDq, Score>, in, p, score);
  };
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
