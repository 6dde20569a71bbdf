// The order of the backward pass's kernels, and its scratch.
#pragma once

#include <warpline/kernels/attention/backward_keys.cuh>
#include <warpline/kernels/attention/backward_queries.cuh>
#include <warpline/kernels/attention/backward_rows.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

inline void require_derivative(const problem& p) {
  attention::require_valid(p);
  wl::require(p.head_size <= 128, "head_size is ", p.head_size,
              "; the backward pass takes sizes up to 128");
  wl::require(p.pages.table == nullptr,
              "the keys are paged; the backward pass takes only contiguous or packed keys");
  wl::require((p.queries / 64.0 + (p.query_starts != nullptr ? p.batches : 1)) *
                      (p.query_starts != nullptr ? 1 : p.batches) * p.heads <
                  0x1p29,
              "the backward pass takes under 2^29 tiles of 64 queries, in all heads together");
}

/// Has room for every plan, whose tiles have 64 or `8192 / head size` queries.
struct backward_scratch {
  wl::scratch_layout layout;
  wl::scratch_layout::array<float> row_terms;
  wl::scratch_layout::array<float4> sums_of_d_q;

  backward_scratch(const problem& p, bool is_repeatable) {
    const int size = detail::padded(p.head_size);
    const int64_t rows = p.heads * (size == 64 ? 128 * detail::query_tiles<128>(p).count()
                                               : 64 * detail::query_tiles<64>(p).count());
    row_terms = layout.add<float>(2 * rows);
    sums_of_d_q = layout.add<float4>(is_repeatable ? 0 : rows * size / 4);
  }
};

template <class T>
backward_call<T> checked_backward(tensor<const T> q, tensor<const T> k, tensor<const T> v,
                                  tensor<const T> out, const float* log_sum_exp,
                                  const gradients<T>& d, const problem& p, void* memory,
                                  size_t bytes, cudaStream_t stream, bool is_repeatable) {
  detail::require_derivative(p);
  wl::require(log_sum_exp != nullptr || detail::has_no_queries(p),
              "log_sum_exp is null; the backward pass needs the one that forward wrote");
  const backward_scratch room(p, is_repeatable);
  room.layout.require(memory, bytes);
  return {detail::like_queries("q", q, p),
          detail::like_keys("k", k, p),
          detail::like_keys("v", v, p),
          detail::like_queries("out", out, p),
          detail::like_queries("the gradient of out", d.out, p),
          detail::like_queries("the gradient of q", d.q, p),
          detail::like_keys("the gradient of k", d.k, p),
          detail::like_keys("the gradient of v", d.v, p),
          log_sum_exp,
          d.log_sum_exp,
          p,
          stream,
          room.row_terms.in(memory),
          is_repeatable ? nullptr : room.sums_of_d_q.in(memory)};
}

template <class P, bool Repeatable, class T, class Score>
static void backward_by(const backward_call<T>& c, const Score& score) {
  const int64_t entries = detail::entries_of<P>(c.p);
  auto over_queries = detail::keys_launch<P, !Repeatable>(c, entries, score);
  if (entries == 0) return over_queries();
  auto last = [&] {
    if constexpr (Repeatable) {
      return detail::queries_launch<P>(c, score);
    } else {
      return [&] { detail::round_sums<P>(c); };
    }
  }();
  detail::write_row_terms<P>(c);
  over_queries();
  last();
}

template <int Size, bool Repeatable, class T, class Score>
static void backward_for_build(const backward_call<T>& c, const Score& score) {
  using by_warps = backward_plan<T, Size, false>;
  wl::require(wl::facts(row_terms_kernel<by_warps, T>).arch >= 80,
              "attention needs a build for sm_80 or newer");
  if (c.p.batches == 0 || c.p.kv_heads <= 0) return;
  if (wl::has_wgmma()) {
    detail::backward_by<backward_plan<T, Size, true>, Repeatable>(c, score);
  } else {
    detail::backward_by<by_warps, Repeatable>(c, score);
  }
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
