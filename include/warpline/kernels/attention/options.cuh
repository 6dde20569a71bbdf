// What may follow the stream in a call of attention, in any order.
//
// One option may be a functor on scores, which has these device functions:
//
//     float operator()(float score, place at) const;  // The new score; -INFINITY hides the key.
//     float slope(float score, place at) const;       // Its derivative. Only `backward` needs it.
//     bool hides(place first, place last) const;      // Optional: all between these corners are
//                                                     // hidden, so the tile may be skipped.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>
#include <warpline/kernels/scratch.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// Which score a functor is given. It has been scaled, and its query and key exist.
struct place {
  int batch;     ///< The sequence.
  int head;      ///< Of Q.
  int query;     ///< Counted within the sequence.
  int key;       ///< Counted within the sequence.
  int position;  ///< The key at which the query stands, which need not exist; see `problem`.
};

/// Option: a score becomes `cap * tanh(score / cap)`. `cap` is positive.
struct soft_cap {
  float cap;  ///< The bound on a score's size.

  /// The new score.
  __device__ float operator()(float score, place) const {
    // The error of `fast_tanh`, times the cap, would show in the weights. So would that of the
    // quotient where it cancels, and there a series takes over.
    const float x = score * (1 / cap);
    const float series = score * (1 + (x * x * ((x * x * (2.0F / 15)) - (1.0F / 3))));
    const float quotient = cap * (1 - __fdividef(2, 1 + wl::fast_exp2(x * 2.88539008F)));
    return ::fabsf(x) < 0.1F ? series : quotient;
  }
  /// Its derivative.
  __device__ float slope(float score, place at) const {
    const float squashed = (*this)(score, at) * (1 / cap);
    return 1 - (squashed * squashed);
  }
};

/// Option: ALiBi. A score loses its head's slope for each key between its query and its own key.
struct alibi {
  const float* slopes;  ///< One for each head of Q, on the device.

  /// The new score.
  __device__ float operator()(float score, place at) const {
    return score - (slopes[at.head] * ::fabsf(static_cast<float>(at.position - at.key)));
  }
  /// Its derivative.
  __device__ static float slope(float, place) { return 1; }
};

using kernels::scratch;

/// Option of `backward`: the gradient of Q has the same bits in every run, as the others always do.
struct repeatable {};

namespace detail {

/// The functor of a call that has none.
struct as_given {};

template <class Score>
inline constexpr bool changes_scores = !::std::is_same_v<Score, as_given>;

template <class Score, class = void>
inline constexpr bool hides_tiles = false;
template <class Score>
inline constexpr bool hides_tiles<
    Score, ::std::void_t<decltype(::std::declval<const Score&>().hides(place{}, place{}))>> = true;

template <class Score, class = void>
inline constexpr bool has_slope = !changes_scores<Score>;
template <class Score>
inline constexpr bool
    has_slope<Score, ::std::void_t<decltype(::std::declval<const Score&>().slope(0.0F, place{}))>> =
        true;

template <class Option>
inline constexpr bool is_functor =
    !::std::is_same_v<Option, scratch> && !::std::is_same_v<Option, repeatable>;

template <class Wanted, class... Options>
inline constexpr bool has_option = (::std::is_same_v<Wanted, Options> || ...);

inline as_given functor_among() { return {}; }

template <class First, class... Rest>
auto functor_among([[maybe_unused]] const First& first, [[maybe_unused]] const Rest&... rest) {
  if constexpr (!is_functor<First>) {
    return detail::functor_among(rest...);
  } else {
    static_assert(::std::is_class_v<First> && !(is_functor<Rest> || ...),
                  "warpline: attention's options are scratch, repeatable and one functor on "
                  "scores; to apply two functors, write one that calls both");
    if constexpr (::std::is_same_v<First, soft_cap>) {
      wl::require(first.cap >= 1e-30F && first.cap <= 1e38F, "the soft cap is ", first.cap,
                  "; it must be from 1e-30 to 1e38");
    } else if constexpr (::std::is_same_v<First, alibi>) {
      wl::require(first.slopes != nullptr, "ALiBi's slopes are null");
    }
    return first;
  }
}

template <class... Options>
scratch scratch_among(const Options&... options) {
  scratch found{};
  [[maybe_unused]] const auto look = [&]([[maybe_unused]] const auto& option) {
    if constexpr (::std::is_same_v<decltype(option), const scratch&>) found = option;
  };
  (look(options), ...);
  wl::require_scratch(found.data, found.bytes, found.bytes);
  return found;
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
