// The first and the last kernel of the backward pass. A block takes one tile of queries.
#pragma once

#include <warpline/kernels/attention/backward_plan.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Writes the row terms, and zeroes the sums of dQ if there are any.
template <class P, class T>
static __global__ void __launch_bounds__(256)
    row_terms_kernel(tensor<const T> out, tensor<const T> d_out, const float* log_sum_exp,
                     const float* d_log_sum_exp, float* terms, float4* sums, const problem p) {
  if constexpr (P::compiles) {
    constexpr int across = P::head_size / 8;
    constexpr int rounds = P::step * across / 256;
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
    const auto at = detail::query_tiles<P::step>(p).find(blockIdx.x / p.heads);
    const int head = static_cast<int>(blockIdx.x % p.heads);
    const sequence s(p, at.batch);
    if (at.row >= s.queries.count) return;
    const int64_t entry = P::entry_of(p, s, head, at.row);
    const auto lanes = cg::tiled_partition<across>(cg::this_thread_block());
    const int column = 8 * static_cast<int>(lanes.thread_rank());
    const auto row_in = [&](int round) {
      return (round * (256 / across)) + (static_cast<int>(threadIdx.x) / across);
    };

    wl::vec<T> values[rounds][2] = {};
    float logarithms[rounds];
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      const int row = at.row + row_in(i);
      logarithms[i] = row < s.queries.count ? log_sum_exp[s.index_of(p, head, row)] : -INFINITY;
      if (row >= s.queries.count || column >= p.head_size) continue;
      values[i][0] =
          wl::load(reinterpret_cast<const wl::vec<T>*>(s.queries.in(out, head, row) + column), {});
      values[i][1] = wl::load(
          reinterpret_cast<const wl::vec<T>*>(s.queries.in(d_out, head, row) + column), {});
    }
    if (sums != nullptr) {
      float4* const own = sums + (entry * P::squares * P::square_vectors);
#pragma unroll
      for (int i = 0; i < P::squares * P::square_vectors; i += 256) own[i + threadIdx.x] = {};
    }
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      float dot = 0;
#pragma unroll
      for (int j = 0; j < 8; ++j)
        dot += wl::convert<float>(values[i][0][j]) * wl::convert<float>(values[i][1][j]);
      dot = wl::reduce(lanes, dot, wl::plus{});
      if (column != 0) continue;
      // A row that sees no key, or lies past the end, gets weights of zero.
      const bool empty = logarithms[i] == -INFINITY;
      if (d_log_sum_exp != nullptr && !empty)
        dot -= d_log_sum_exp[s.index_of(p, head, at.row + row_in(i))];
      float* const own = terms + (entry * 2 * P::step) + row_in(i);
      own[0] = empty ? INFINITY : logarithms[i] * 1.44269504F;
      own[P::step] = empty ? 0 : dot;
    }
  }
}

/// Scales and rounds the sums of dQ. A warpgroup takes a square.
template <class P, class T>
static __global__ void __launch_bounds__(128 * P::squares)
    round_kernel(const float4* sums, tensor<T> d_q, const problem p) {
  if constexpr (P::compiles) {
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
    const unsigned block = gridDim.x - 1 - blockIdx.x;  // The last sums are still in L2.
    const auto at = detail::query_tiles<P::step>(p).find(block / p.heads);
    const int head = static_cast<int>(block % p.heads);
    const sequence s(p, at.batch);
    if (at.row >= s.queries.count) return;
    const wl::team<4, 0, 1, P::squares> team(threadIdx.x / 32);
    const int64_t square = (int64_t{P::entry_of(p, s, head, at.row)} * P::squares) + team.index();
    const auto* const own = reinterpret_cast<const wl::vec<float>*>(sums) +
                            (square * P::square_vectors) + team.thread_rank();
    typename P::square values(team);
    wl::vec<float> four;
    values.each([&](float& x, wl::cell c) {
      if (c.index % 4 == 0) four = own[c.index / 4 * 128];
      x = four[c.index % 4] * p.scale;
    });
    detail::store_rows(d_q, values, p, s.queries, head,
                       at.row + (team.index() / P::squares_across * 64),
                       team.index() % P::squares_across * 64);
  }
}

template <class P>
int64_t entries_of(const problem& p) {
  return detail::query_tiles<P::step>(p).count() * p.heads;
}

template <class P, class T>
static void write_row_terms(const backward_call<T>& c) {
  wl::launch(wl::config(c.stream).grid(detail::entries_of<P>(c.p)).block(256).dependent(),
             row_terms_kernel<P, T>, tensor<const T>(c.out), tensor<const T>(c.d_out),
             c.log_sum_exp, c.d_log_sum_exp, c.row_terms, c.sums_of_d_q, c.p);
}

template <class P, class T>
static void round_sums(const backward_call<T>& c) {
  wl::config launch(c.stream);
  wl::launch(launch.grid(detail::entries_of<P>(c.p)).block(128 * P::squares).dependent(),
             round_kernel<P, T>, c.sums_of_d_q, tensor<T>(c.d_q), c.p);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
