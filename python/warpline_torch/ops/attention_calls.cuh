// What attention's bindings share. The calls with a functor have files of their own, so that a
// program compiles only the kernels that it uses.
#pragma once

#include <cstddef>

#include <warpline/kernels/attention.cuh>

#include "binding.cuh"

/// An `attention::tensor` of any type.
struct strided {
  void* data;
  int64_t batch_stride, head_stride, row_stride;

  template <class T>
  warpline::kernels::attention::tensor<T> as() const {
    return {static_cast<T*>(data), batch_stride, head_stride, row_stride};
  }
};

using attention_problem = warpline::kernels::attention::problem;
static_assert(offsetof(attention_problem, pages) == 72 && sizeof(attention_problem) == 96,
              "warpline: AttentionProblem in sources.py must follow attention::problem");

namespace binding {

/// A soft cap, unless `cap` is 0, and then ALiBi, unless `slopes` is null.
struct cap_and_alibi {
  warpline::kernels::attention::soft_cap capped;
  warpline::kernels::attention::alibi biased;

  __device__ float operator()(float score, warpline::kernels::attention::place at) const {
    if (capped.cap != 0) score = capped(score, at);
    return biased.slopes != nullptr ? biased(score, at) : score;
  }
  __device__ float slope(float score, warpline::kernels::attention::place at) const {
    return capped.cap != 0 ? capped.slope(score, at) : 1;
  }
};

/// `x` is q, k, v and out.
template <class... Options>
void attend(cudaStream_t stream, int dtype, const strided* x, float* log_sum_exp,
            const attention_problem& p, const Options&... options) {
  with_half_type(dtype, [&](auto element) {
    with_head_size<64, 128, 256>(p.head_size, [&](auto size) {
      using T = decltype(element);
      wl::kernels::attention::forward<T, decltype(size)::value>(
          x[0].as<const T>(), x[1].as<const T>(), x[2].as<const T>(), x[3].as<T>(), log_sum_exp, p,
          stream, options...);
    });
  });
}

/// `x` is q, k, v and out, and then the gradients of out, q, k and v.
template <class... Functor>
void differentiate(cudaStream_t stream, int dtype, const strided* x, const float* log_sum_exp,
                   const float* d_log_sum_exp, const attention_problem& p, void* scratch,
                   size_t bytes, bool repeatable, const Functor&... functor) {
  with_half_type(dtype, [&](auto element) {
    with_head_size<64, 128>(p.head_size, [&](auto size) {
      using T = decltype(element);
      const auto run = [&](const auto&... options) {
        wl::kernels::attention::backward<T, decltype(size)::value>(
            x[0].as<const T>(), x[1].as<const T>(), x[2].as<const T>(), x[3].as<const T>(),
            log_sum_exp,
            {x[4].as<const T>(), x[5].as<T>(), x[6].as<T>(), x[7].as<T>(), d_log_sum_exp}, p,
            scratch, bytes, stream, options...);
      };
      repeatable ? run(wl::kernels::attention::repeatable{}, functor...) : run(functor...);
    });
  });
}

}  // namespace binding
