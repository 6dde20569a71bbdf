// Operators for softmax and for mean and variance in a single pass.
#pragma once

#include <cuda/std/limits>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// The `max` of some values, and the `sum` of `exp(value - max)` over them. `{}` stands for none.
struct softmax_state {
  float max = -::cuda::std::numeric_limits<float>::infinity();
  float sum = 0;

  /// The state of the single value `x`.
  WARPLINE_HOST_DEVICE static softmax_state of(float x) { return {x, 1}; }
};

/// Merges two `softmax_state`s.
struct online_softmax {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.

  /// The state of the values of both.
  WARPLINE_HOST_DEVICE softmax_state operator()(softmax_state a, softmax_state b) const {
    // Equal maxima may be infinite, and their difference NaN.
    const float scale = a.max == b.max ? 1.0F : ::expf(-::fabsf(a.max - b.max));
    return a.max < b.max ? softmax_state{b.max, ::fmaf(a.sum, scale, b.sum)}
                         : softmax_state{a.max, ::fmaf(b.sum, scale, a.sum)};
  }
};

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
