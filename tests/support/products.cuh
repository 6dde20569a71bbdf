// A GEMM's inputs in any layout, and what it should give, worked out in double precision.
#pragma once

#include <functional>

#include <warpline/kernels/gemm.cuh>

#include "support/formats.cuh"
#include "support/guarded.cuh"

namespace products {

namespace library = wl::kernels::gemm;
using library::order;

struct sizes {
  int m, n, k;
  float alpha = 1;
  float beta = 0;
  int batches = 1;
  std::vector<int> ends = {};  // Of groups, if there are any.
};

/// Fractions for the types whose sums keep a float's precision, and otherwise whole numbers.
template <class T>
std::vector<float> drawn(size_t count, unsigned seed) {
  if constexpr (sizeof(T) == 2 || std::is_same_v<T, float>) {
    return converted<float>(converted<T>(random_floats(count, -1, 1, seed)));
  } else {
    return converted<float>(random_ints(count, std::is_unsigned_v<T> ? 0 : -4, 4, seed));
  }
}

/// Matrices with NaN between their rows and between each other. `values` has no gaps.
template <class T>
struct matrices {
  static constexpr int unit = wl::vec<T>::size;

  matrices(int count, int rows, int columns, order stored, unsigned seed)
      : values(drawn<T>(static_cast<size_t>(count) * rows * columns, seed)),
        pitch(unit * (wl::ceil_div(stored == order::k_major ? columns : rows, unit) + (seed % 2))),
        stride((pitch * (stored == order::k_major ? rows : columns)) + (3 * unit)),
        laid_out(count * stride, guarded<T>::pattern()) {
    auto next = values.begin();
    for (int i = 0; i < count; ++i) {
      for (int r = 0; r < rows; ++r) {
        for (int c = 0; c < columns; ++c) {
          laid_out[(i * stride) + (stored == order::k_major ? (r * pitch) + c : (c * pitch) + r)] =
              wl::convert<T>(*next++);
        }
      }
    }
    on_gpu = wl::buffer<T>(laid_out);
  }

  const T* data() const { return on_gpu.data(); }

  std::vector<float> values;
  int64_t pitch;
  int64_t stride;
  std::vector<T> laid_out;
  wl::buffer<T> on_gpu{0};
};

/// Row i of `a` times the rows of matrix `matrix_of[i]` of `b`.
static __global__ void sum_in_double(const float* a, const float* b, const int* matrix_of, int rows,
                                     int n, int k, double* sums) {
  wl::for_each(cg::this_grid(), int64_t{rows} * n, [&](int64_t i) {
    const int64_t matrix = max(matrix_of[i / n], 0);
    double sum = 0;
    for (int j = 0; j < k; ++j)
      sum += double{a[(i / n * k) + j]} * b[(((matrix * n) + (i % n)) * k) + j];
    sums[i] = sum;
  });
}

/// Notes the last element that is wrong. Where `want` is NaN, C must still be as it was `before`.
template <class Out>
__global__ void find_wrong(const Out* c, const Out* before, const double* want, int64_t count,
                           double relative, double absolute, int* wrong) {
  wl::for_each(cg::this_grid(), count, [&](int64_t i) {
    const auto got = wl::convert<double>(c[i]);
    const auto old = wl::convert<double>(before[i]);
    const bool right = isnan(want[i])
                           ? got == old || (isnan(got) && isnan(old))
                           : fabs(got - want[i]) <= (relative * fabs(want[i])) + absolute;
    if (!right) atomicMax(wrong, static_cast<int>(i) + 1);
  });
}

/// What an epilogue makes of a value, in double precision.
using reference = std::function<double(double, library::place)>;
inline double unchanged(double x, library::place) { return x; }
inline double silu(double x, library::place) { return x / (1 + std::exp(-x)); }

template <class T, class Out = T, order AOrder = order::k_major, order BOrder = order::k_major,
          class B = T>
struct trial {
  using problem = library::problem<T, Out, AOrder, BOrder, B>;
  using value = decltype(problem::alpha);

  explicit trial(const sizes& given)
      : size(given),
        a(size.batches, size.m, size.k, AOrder, 1),
        b(count(), size.n, size.k, BOrder, 2),
        up(count(), size.n, size.k, BOrder, 4),
        old(size.batches, size.m, size.n, order::k_major, 3),
        before(size.beta == 0 ? std::vector(old.laid_out.size(), guarded<Out>::pattern())
                              : old.laid_out),
        c(old.laid_out.size(), 0),
        ends(size.ends),
        p{size.m,
          size.n,
          size.k,
          a.data(),
          a.pitch,
          b.data(),
          b.pitch,
          c.data(),
          old.pitch,
          static_cast<value>(size.alpha),
          static_cast<value>(size.beta)} {}

  int count() const {
    return size.ends.empty() ? size.batches : static_cast<int>(size.ends.size());
  }
  library::batches batches() const { return {size.batches, a.stride, b.stride, old.stride}; }
  library::groups groups() const { return {count(), ends.data(), b.stride}; }

  /// Works out what C should be. With a `gate`, that is the gated form's activation.
  void expect(const reference& epilogue = unchanged, const reference& gate = nullptr) {
    std::vector<int> matrix_of;
    for (int i = 0; i < size.batches * size.m; ++i) {
      const auto group =
          std::find_if(size.ends.begin(), size.ends.end(), [&](int e) { return e > i; });
      matrix_of.push_back(size.ends.empty()          ? i / size.m
                          : group == size.ends.end() ? -1
                                                     : static_cast<int>(group - size.ends.begin()));
    }
    const std::vector<double> sums = sums_with(b, matrix_of);
    const std::vector<double> ups = gate ? sums_with(up, matrix_of) : sums;
    std::vector<double> values(old.laid_out.size(), NAN);
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto row = static_cast<int>(i / size.n);
      const library::place at{row % size.m, static_cast<int>(i % size.n), matrix_of[row]};
      if (at.matrix < 0) continue;
      double x = size.alpha * sums[i];
      if (gate) x = gate(x, at) * size.alpha * ups[i];
      values[(row / size.m * old.stride) + (at.row * old.pitch) + at.column] =
          epilogue(x + (double{size.beta} * old.values[i]), at);
    }
    want = wl::buffer<double>(values);
    // A product multiplies each factor's error by the other factor.
    absolute = 1e-6 * (size.k + 8) * (gate ? 1 + std::sqrt(size.k) : 1);
  }

  /// Queues `multiply()` on a fresh C, and a check that sets `*wrong`.
  template <class Multiply>
  void queue(cudaStream_t s, int* wrong, Multiply multiply) const {
    wl::check(cudaMemcpyAsync(c.data(), before.data(), before.bytes(), cudaMemcpyDefault, s));
    multiply();
    const double rounding = sizeof(Out) == 2 ? (std::is_same_v<Out, __half> ? 0x1p-11 : 0x1p-8)
                                             : (std::is_same_v<Out, float> ? 0x1p-18 : 0x1p-50);
    wl::launch(wl::config(s).block(256).fill_device(), find_wrong<Out>, c.data(), before.data(),
               want.data(), static_cast<int64_t>(want.size()), rounding, absolute, wrong);
  }

  /// Runs each of `ways`, and fails the test for any that is wrong.
  template <class... Options>
  void check(const std::vector<library::method>& ways, cudaStream_t s,
             const Options&... options) const {
    const wl::buffer<int> wrong(ways.size());
    wl::synchronize();
    for (size_t i = 0; i < ways.size(); ++i)
      queue(s, wrong.data() + i, [&] { library::multiply(p, s, options..., ways[i]); });
    wl::synchronize(s);
    const std::vector<int> found = wrong.to_host();
    for (size_t i = 0; i < ways.size(); ++i) {
      const int64_t at = found[i] - 1;
      EXPECT_EQ(found[i], 0) << size.m << " x " << size.n << " x " << size.k << " by "
                             << to_string(ways[i]) << " is wrong in matrix " << at / old.stride
                             << " at (" << at % old.stride / old.pitch << ", "
                             << at % old.stride % old.pitch << ")";
    }
    c.to_host();  // Looks at the guards.
  }

  /// `check` of every method, with scratch that is full of NaN.
  template <class... Options>
  void check_every_method(const Options&... options) const {
    const guarded<char> memory(light() ? 1 << 20 : 1 << 23, 0);
    const library::scratch room{memory.data(), light() ? 1U << 20 : 1U << 23};
    auto ways = library::methods(p, nullptr, options..., room);
    if (light()) {
      std::shuffle(ways.begin(), ways.end(), std::mt19937(size.m));
      ways.resize(std::min<size_t>(ways.size(), 4));
    }
    check(ways, nullptr, options..., room);
    memory.to_host();
  }

  std::vector<double> sums_with(const matrices<B>& right, const std::vector<int>& matrix_of) const {
    const wl::buffer<double> sums(matrix_of.size() * size.n);
    run(wl::config().block(256).fill_device(), sum_in_double, wl::buffer<float>(a.values).data(),
        wl::buffer<float>(right.values).data(), wl::buffer<int>(matrix_of).data(),
        static_cast<int>(matrix_of.size()), size.n, size.k, sums.data());
    return sums.to_host();
  }

  sizes size;
  matrices<T> a;
  matrices<B> b, up;
  matrices<Out> old;
  wl::buffer<Out> before;
  guarded<Out> c;
  wl::buffer<int> ends;
  problem p;
  wl::buffer<double> want{0};
  double absolute = 0;
};

/// Awkward sizes, and then `drawn` more from `seed`, with every doubling as likely as the next.
inline std::vector<sizes> shapes(int drawn, unsigned seed) {
  std::vector<sizes> all{{1, 1, 1}, {129, 257, 65, -0.5F, 2}, {5, 331, 1100}, {70, 9, 0, 1, 3}};
  std::mt19937 engine(seed);
  const auto draw = [&](double most) {
    return static_cast<int>(std::pow(most, std::uniform_real_distribution(0.3, 1.0)(engine)));
  };
  for (int i = 0; i < (light() ? 0 : drawn); ++i)
    all.push_back(
        {draw(700), draw(900), draw(2500), i % 2 == 0 ? 1 : 0.25F, i % 3 == 0 ? -1.0F : 0});
  return all;
}

}  // namespace products
