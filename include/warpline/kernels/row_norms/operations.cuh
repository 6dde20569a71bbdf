// What tells the three kernels apart. Each operation summarises a thread's elements and merges two
// summaries. From the summary of a whole row it makes the function that gives an output, from an
// input and its column's weight and bias. Beyond `most_threads`, a row is faster in shared memory
// than in registers.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

template <class T>
struct softmax_op {
  using summary = wl::softmax_state;
  using merge = wl::online_softmax;
  static constexpr float padding = -::cuda::std::numeric_limits<float>::infinity();
  static constexpr int most_threads = 256;
  parameters<T, 0> arrays;

  /// Where everything is -inf, subtracting the maximum would give NaN.
  __device__ static float shift(float max) { return max == padding ? 0 : max; }

  __device__ static summary summarise(float x) {
    const float max = ::fmaxf(padding, x);
    return {max, wl::fast_exp(x - shift(max))};
  }

  __device__ static summary summarise(const part<T>& x) {
    summary s;
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.max = ::fmaxf(s.max, x.as_float(i));
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.sum += wl::fast_exp(x.as_float(i) - shift(s.max));
    return s;
  }

  __device__ auto output(summary s, int /*columns*/) const {
    const float scale = s.sum == 0 ? 0 : __fdividef(1, s.sum);
    return [scale, max = shift(s.max)](float x, float /*weight*/, float /*bias*/) {
      return wl::fast_exp(x - max) * scale;
    };
  }
};

template <class T>
struct rms_norm_op {
  using summary = float;
  using merge = wl::plus;
  static constexpr float padding = 0;
  static constexpr int most_threads = 512;
  parameters<T, 1> arrays;
  float epsilon;

  __device__ static summary summarise(float x) { return x * x; }

  __device__ static summary summarise(const part<T>& x) {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < x.size; ++i) squares += x.as_float(i) * x.as_float(i);
    return squares;
  }

  __device__ auto output(summary squares, int columns) const {
    const float scale = ::rsqrtf((squares / static_cast<float>(columns)) + epsilon);
    return [scale](float x, float weight, float /*bias*/) { return x * scale * weight; };
  }
};

template <class T>
struct layer_norm_op {
  using summary = wl::moments<float>;
  /// `wl::welford` with the approximate division, which is a tenth of the code.
  struct merge {
    static constexpr bool commutative = true;
    __device__ summary operator()(summary a, summary b) const {
      const float count = a.count + b.count;
      // If one side is empty, the result must have exactly the other's mean.
      const float step = a.count == 0 || b.count == 0 ? 0 : b.mean - a.mean;
      const float moved = step * __fdividef(b.count, ::fmaxf(count, 1));
      return {count, (a.count == 0 ? b.mean : a.mean) + moved,
              a.squares + b.squares + (moved * (step * a.count))};
    }
  };
  static constexpr float padding = 0;
  static constexpr int most_threads = 256;
  parameters<T, 2> arrays;
  float epsilon;

  __device__ static summary summarise(float x) { return summary::of(x); }

  /// It sums distances from one of the elements, since the squares of large values would cancel.
  /// That is exact if all are equal, and what still cancels is at most `x.size` times the result.
  __device__ static summary summarise(const part<T>& x) {
    constexpr int n = part<T>::per_vector;
    // Only a thread's first vector can start before the row, and then it has column 0.
    float base = x.as_float(0);
    if (!x.share.whole && x.share.first < 0) {
#pragma unroll
      for (int i = 1; i < n; ++i) base = x.column(i) == 0 ? x.as_float(i) : base;
    }
    float count = 0;
    float sum = 0;
    float squares = 0;
    const auto add = [&](float distance) {
      sum += distance;
      squares += distance * distance;
    };
#pragma unroll
    for (int first = 0; first < x.size; first += n) {
      if (x.share.whole) {
        // A vector outside the row holds zeros, which add nothing if they are measured from zero.
        const float from = x.holds(first) ? base : 0;
        count += x.holds(first) ? float{n} : 0;
#pragma unroll
        for (int i = first; i < first + n; ++i) add(x.as_float(i) - from);
      } else if (x.holds_vector(first / n)) {
        count += n;
#pragma unroll
        for (int i = first; i < first + n; ++i) add(x.as_float(i) - base);
      } else if (x.column(first) < x.share.length) {
#pragma unroll
        for (int i = first; i < first + n; ++i) {
          count += x.holds(i) ? 1.0F : 0.0F;
          add(x.holds(i) ? x.as_float(i) - base : 0);
        }
      }
    }
    const float step = __fdividef(sum, ::fmaxf(count, 1));
    return {count, base + step, squares - (step * sum)};
  }

  __device__ auto output(summary s, int /*columns*/) const {
    return [mean = s.mean, scale = ::rsqrtf(s.variance() + epsilon)](
               float x, float weight, float bias) { return ((x - mean) * scale * weight) + bias; };
  }
};

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
