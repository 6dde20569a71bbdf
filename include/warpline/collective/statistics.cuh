// Operators for softmax and for mean and variance in a single pass.
#pragma once

#include <cuda/std/limits>

#include <warpline/collective/detail/lanes.cuh>

WARPLINE_BEGIN

/// The `max` of some values, and the `sum` of `exp(value - max)` over them. `{}` stands for none.
/// A value of -inf adds nothing beside a larger one. If all are -inf, so is `max`, and `sum` counts
/// them.
struct softmax_state {
  float max = -::cuda::std::numeric_limits<float>::infinity();
  float sum = 0;

  /// The state of the single value `x`.
  WARPLINE_HOST_DEVICE static softmax_state of(float x) { return {x, 1}; }

  /// The natural logarithm of the sum of `exp(value)`. It is -inf if no value is above -inf.
  WARPLINE_HOST_DEVICE float log_sum_exp() const { return max + ::logf(sum); }
};

/// A softmax that weighs vectors of `N` numbers, as attention does: a `softmax_state`, and the sum
/// of the vectors `weighted` by `exp(score - max)`. `{}` stands for none, as does any state whose
/// `max` is -inf, whatever else it holds.
template <int N>
struct attention_state {
  static_assert(N > 0, "warpline: an attention_state carries at least one number");
  float max = -::cuda::std::numeric_limits<float>::infinity();
  float sum = 0;  ///< Of `exp(score - max)`.
  ::cuda::std::array<float, N> weighted{};

  /// The state of one key's `score` and `values[0]` to `values[N - 1]`, of any floating-point type.
  /// For a partial output, the score is its `log_sum_exp`. A score of -inf reads no values.
  template <class Values>
  WARPLINE_HOST_DEVICE static attention_state of(float score, const Values& values) {
    attention_state one{score, detail::is_nan(score) ? score : 1};
    if (one.empty()) return {};
    for (int i = 0; i < N; ++i) one.weighted[i] = warpline::convert<float>(values[i]);
    return one;
  }

  /// Whether it stands for no scores.
  WARPLINE_HOST_DEVICE bool empty() const {
    return max == -::cuda::std::numeric_limits<float>::infinity();
  }

  /// The vectors' mean under the softmax of their scores, or zeros if there are none.
  WARPLINE_HOST_DEVICE ::cuda::std::array<float, N> output() const {
    ::cuda::std::array<float, N> mean{};
    if (empty() || sum == 0) return mean;
    const float scale = 1 / sum;
    for (int i = 0; i < N; ++i) mean[i] = weighted[i] * scale;
    return mean;
  }

  /// The natural logarithm of the sum of `exp(score)`, or -inf if there are no scores.
  WARPLINE_HOST_DEVICE float log_sum_exp() const { return empty() ? max : max + ::logf(sum); }
};

/// Merges two `softmax_state`s, or two `attention_state`s.
struct online_softmax {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.

  /// The state of the values of both.
  WARPLINE_HOST_DEVICE softmax_state operator()(softmax_state a, softmax_state b) const {
    // Equal maxima may be infinite, and their difference NaN.
    const float scale = a.max == b.max ? 1.0F : ::expf(-::fabsf(a.max - b.max));
    return a.max < b.max ? softmax_state{b.max, ::fmaf(a.sum, scale, b.sum)}
                         : softmax_state{a.max, ::fmaf(b.sum, scale, a.sum)};
  }

  /// The state of the scores and vectors of both.
  template <int N>
  WARPLINE_HOST_DEVICE attention_state<N> operator()(attention_state<N> a,
                                                     const attention_state<N>& b) const {
    const float scale = a.max == b.max ? 1.0F : ::expf(-::fabsf(a.max - b.max));
    const bool rises = a.max < b.max || a.empty();
    // The numbers of an empty state may be NaN, which a weight of zero would not hide.
    const auto merge = [&](float x, float y) {
      const float lower = a.empty() || b.empty() ? 0 : (rises ? x : y) * scale;
      return lower + (rises ? y : x);
    };
    attention_state<N> both{rises ? b.max : a.max, merge(a.sum, b.sum)};
    for (int i = 0; i < N; ++i) both.weighted[i] = merge(a.weighted[i], b.weighted[i]);
    return both;
  }
};

namespace detail {

/// The lanes first agree on the maximum. Each then scales its numbers once, and the rest is a sum.
template <int N>
struct lanes_shortcut<attention_state<N>, online_softmax> {
  static constexpr bool exists = true;

  template <int Size>
  WARPLINE_DEVICE static attention_state<N> reduce(aligned_lanes<Size> lanes,
                                                   const attention_state<N>& own) {
    using keys = lower<float, maximum>;
    const float top = keys::unpack(detail::reduce_lanes(lanes, keys::pack(own.max), maximum{}));
    const float scale = own.max == top ? 1.0F : ::expf(own.max - top);
    const auto scaled = detail::array_of<N + 1>(
        [&](size_t i) { return own.empty() ? 0 : (i < N ? own.weighted[i] : own.sum) * scale; });
    const auto sums = detail::reduce_lanes(lanes, scaled, warpline::elementwise(plus{}));
    return {top, sums[N], detail::array_of<N>([&](size_t i) { return sums[i]; })};
  }
};

}  // namespace detail

/// The `count` of some values, their `mean`, and the sum of the `squares` of their distances from
/// it. `{}` stands for none.
template <class T = float>
struct moments {
  T count = 0;
  T mean = 0;
  T squares = 0;

  /// The moments of the single value `x`.
  WARPLINE_HOST_DEVICE static moments of(T x) { return {1, x, 0}; }

  /// The population variance.
  WARPLINE_HOST_DEVICE T variance() const { return count > 0 ? squares / count : 0; }
};

/// Merges two `moments` without the cancellation that a sum of squares suffers.
struct welford {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.

  /// The moments of the values of both.
  template <class T>
  WARPLINE_HOST_DEVICE moments<T> operator()(moments<T> a, moments<T> b) const {
    const T count = a.count + b.count;
    // If one side is empty, the result has exactly the other's mean, even where division is
    // approximate.
    const bool both = a.count > 0 && b.count > 0;
    const T weight = both ? b.count / count : 0;
    const T step = both ? b.mean - a.mean : 0;
    return {count, (a.count > 0 ? a.mean : b.mean) + (step * weight),
            a.squares + b.squares + (step * weight * (step * a.count))};
  }
};

WARPLINE_END
