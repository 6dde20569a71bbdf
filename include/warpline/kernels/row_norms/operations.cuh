// What tells the three kernels apart. Each operation summarises a thread's elements, merges two
// summaries, and rewrites the elements from the summary of the whole row.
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

  /// Where everything is -inf, subtracting the maximum would give NaN.
  __device__ static float shift(float max) { return max == padding ? 0 : max; }

  __device__ static summary summarise(const part<T>& x) {
    summary s;
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.max = ::fmaxf(s.max, x.as_float(i));
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.sum += wl::fast_exp(x.as_float(i) - shift(s.max));
    return s;
  }

  __device__ void rewrite(part<T>& x, summary s, int /*columns*/) const {
    const float scale = s.sum == 0 ? 0 : __fdividef(1, s.sum);
    x.assign([&](int i) { return wl::fast_exp(x.as_float(i) - shift(s.max)) * scale; });
  }
};

template <class T>
struct rms_norm_op {
  using summary = float;
  using merge = wl::plus;
  static constexpr float padding = 0;
  const T* weight;
  float epsilon;

  __device__ static summary summarise(const part<T>& x) {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < x.size; ++i) squares += x.as_float(i) * x.as_float(i);
    return squares;
  }

  __device__ void rewrite(part<T>& x, summary squares, int columns) const {
    const auto w = wl::load_row<vectors>(x.share, weight, T{});
    const float scale = ::rsqrtf((squares / static_cast<float>(columns)) + epsilon);
    x.assign([&](int i) { return x.as_float(i) * scale * w.as_float(i); });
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
  const T* weight;
  const T* bias;
  float epsilon;

  /// The mean is computed as one element plus the mean distance from it, which is exact if all are
  /// equal. The squares are of distances from the mean, since those of large values would cancel.
  __device__ static summary summarise(const part<T>& x) {
    const auto over = [&](auto holds) {
      float base = 0;
#pragma unroll
      for (int i = x.size - 1; i >= 0; --i) base = holds(i) ? x.as_float(i) : base;
      summary s;
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        s.count += holds(i) ? 1.0F : 0.0F;
        s.mean += holds(i) ? x.as_float(i) - base : 0;
      }
      s.mean = base + (s.mean / ::fmaxf(s.count, 1));
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        const float distance = holds(i) ? x.as_float(i) - s.mean : 0;
        s.squares += distance * distance;
      }
      return s;
    };
    return x.holds_all() ? over([](int) { return true; }) : over([&](int i) { return x.holds(i); });
  }

  __device__ void rewrite(part<T>& x, summary s, int /*columns*/) const {
    const float scale = ::rsqrtf(s.variance() + epsilon);
    const auto w = wl::load_row<vectors>(x.share, weight, T{});
    const auto b = wl::load_row<vectors>(x.share, bias, T{});
    x.assign(
        [&](int i) { return ((x.as_float(i) - s.mean) * scale * w.as_float(i)) + b.as_float(i); });
  }
};

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
