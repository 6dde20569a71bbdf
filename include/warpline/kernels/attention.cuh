// Attention, softmax(Q K^T * scale) V, and its gradients, with the scores never leaving registers.
#pragma once

#include <warpline/kernels/attention/backward.cuh>
#include <warpline/kernels/attention/choice.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// Queues `out = softmax(q * k^T * scale) * v`. `T` is `__half` or `__nv_bfloat16`. `log_sum_exp`,
/// if not null, gets the natural logarithm of each row's sum of exponentials, as [batch, head,
/// query] without gaps, or for packed queries as [head, query]. `out` must not overlap an input.
///
/// The options are `scratch` and a functor on scores. With a `HeadSize` of 64, 128 or 256, only the
/// kernels for that size are compiled. They also serve the sizes above the next smaller one.
template <class T, int HeadSize = 0, class... Options>
void forward(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
             float* log_sum_exp, const problem& p, cudaStream_t stream, const Options&... options) {
  static_assert(HeadSize == 0 || HeadSize == 64 || HeadSize == 128 || HeadSize == 256,
                "warpline: attention is compiled for a head size of 64, 128 or 256");
  const wl::named_range range("warpline::attention::forward");
  attention::require_valid(p);
  if (HeadSize != 0) detail::require_head_size(p, HeadSize);
  const detail::call<T> c(q, k, v, out, log_sum_exp, p, stream);
  const auto score = detail::functor_among(options...);
  const scratch room = detail::scratch_among(options...);
  if constexpr (HeadSize != 0) {
    detail::forward_by_best<HeadSize>(c, room, score);
  } else if (p.head_size <= 64) {
    detail::forward_by_best<64>(c, room, score);
  } else if (p.head_size <= 128) {
    detail::forward_by_best<128>(c, room, score);
  } else {
    detail::forward_by_best<256>(c, room, score);
  }
}

/// The `scratch` that suits `forward` for `p`, at most 64 MiB. It works with less, or with none.
inline size_t scratch_bytes(const problem& p) {
  attention::require_valid(p);
  if (detail::has_no_queries(p)) return 0;
  const size_t each = detail::bytes_of_part(p);
  const size_t parts = (::std::min<size_t>)(detail::most_parts(p), (size_t{64} << 20) / each);
  return parts > 1 ? parts * each : 0;
}

/// `forward` by Hopper's kernel with the plan `P`, in any build. The keys are not paged.
template <class P, class T>
void forward_by(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<T> out,
                float* log_sum_exp, const problem& p, cudaStream_t stream) {
  const wl::named_range range("warpline::attention::forward_by");
  attention::require_valid(p);
  detail::require_head_size(p, P::head_size);
  wl::require(p.pages.table == nullptr, "the keys are paged; use forward, not forward_by");
  const detail::call<T> c(q, k, v, out, log_sum_exp, p, stream);
  if (detail::has_no_queries(p)) return;
  detail::forward_by_teams<P, true>(c, detail::usual_order(p), detail::as_given{});
}

/// The scratch that `backward` needs for `p` with these options. It grows as Q does.
template <class... Options>
size_t backward_scratch_bytes(const problem& p, const Options&...) {
  detail::require_derivative(p);
  return detail::backward_scratch(p, detail::has_option<repeatable, Options...>).layout.bytes();
}

/// Queues the gradients of `q`, `k` and `v`, from the `out` and `log_sum_exp` that `forward` gave
/// for the same problem and functor. Rows that belong to no sequence are left alone. `scratch` has
/// `scratch_size` bytes, at least `backward_scratch_bytes`, with any contents.
///
/// The options are `repeatable` and a functor on scores. `HeadSize` is as for `forward`, up to 128.
template <class T, int HeadSize = 0, class... Options>
void backward(tensor<const T> q, tensor<const T> k, tensor<const T> v, tensor<const T> out,
              const float* log_sum_exp, const gradients<T>& d, const problem& p, void* scratch,
              size_t scratch_size, cudaStream_t stream, const Options&... options) {
  static_assert(HeadSize == 0 || HeadSize == 64 || HeadSize == 128,
                "warpline: attention's backward pass is compiled for a head size of 64 or 128");
  static_assert(!detail::has_option<kernels::scratch, Options...>,
                "warpline: the backward pass takes its scratch as an argument, not as an option");
  const wl::named_range range("warpline::attention::backward");
  constexpr bool in_order = detail::has_option<repeatable, Options...>;
  const auto score = detail::functor_among(options...);
  static_assert(detail::has_slope<::std::remove_const_t<decltype(score)>>,
                "warpline: the backward pass needs the functor's derivative, as float slope(float "
                "score, place at) const");
  const auto c = detail::checked_backward(q, k, v, out, log_sum_exp, d, p, scratch, scratch_size,
                                          stream, in_order);
  if constexpr (HeadSize != 0) {
    detail::require_head_size(p, HeadSize);
    detail::backward_for_build<HeadSize, in_order>(c, score);
  } else if (p.head_size <= 64) {
    detail::backward_for_build<64, in_order>(c, score);
  } else {
    detail::backward_for_build<128, in_order>(c, score);
  }
}

}  // namespace kernels::attention
WARPLINE_END
