// The forward pass of attention: softmax(Q K^T * scale) V, with the scores never leaving registers.
#pragma once

#include <warpline/kernels/attention/by_warps.cuh>
#include <warpline/kernels/attention/forward.cuh>
#include <warpline/kernels/attention/plan.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// `forward` by Hopper's kernel with the plan `P`, whose head size must be that of the problem.
template <class P, class T>
void forward_by(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
                float* log_sum_exp, const problem& p, cudaStream_t stream) {
  detail::require_runnable<P>(detail::kernel<P, T>, p);
  const auto qs =
      wl::make_source<typename P::q_tile>(q.data, detail::shape_of("q", q, p, p.heads, p.queries));
  const auto ks =
      wl::make_source<typename P::kv_tile>(k.data, detail::shape_of("k", k, p, p.kv_heads, p.keys));
  const auto vs =
      wl::make_source<typename P::kv_tile>(v.data, detail::shape_of("v", v, p, p.kv_heads, p.keys));
  const auto outs = wl::make_sink<typename P::out_tile>(
      out.data, detail::shape_of("out", out, p, p.heads, p.queries));
  const int64_t jobs = int64_t{P::jobs_per_head(p)} * p.batches * p.heads;
  if (jobs == 0) return;
  wl::config how(stream);
  how.roles<typename P::roles>();
  how.shared<typename P::shared>();
  wl::launch(how.fill_evenly(jobs), detail::kernel<P, T>, qs, ks, vs, outs, log_sum_exp, p);
}

/// Queues `out = softmax(q * k^T * scale) * v`. `T` is `__half` or `__nv_bfloat16`. `log_sum_exp`,
/// if not null, gets the natural logarithm of each row's sum of exponentials, packed as [batch,
/// head, query]. `out` must not overlap an input.
///
/// With a `HeadSize`, only the kernels for that size are compiled.
template <class T, int HeadSize = 0>
void forward(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
             float* log_sum_exp, const problem& p, cudaStream_t stream) {
  static_assert(HeadSize == 0 || HeadSize == 64 || HeadSize == 128,
                "warpline: attention's head size is 64 or 128");
  if constexpr (HeadSize == 0) {
    const auto run = p.head_size == 64 ? attention::forward<T, 64> : attention::forward<T, 128>;
    run(q, k, v, out, log_sum_exp, p, stream);
  } else {
    attention::require_valid(p);  // Before the choice, which asks the GPU.
    const auto run =
        wl::has_wgmma() ? forward_by<plan<T, HeadSize>, T> : detail::by_warps<T, HeadSize>();
    run(q, k, v, out, log_sum_exp, p, stream);
  }
}

}  // namespace kernels::attention
WARPLINE_END
