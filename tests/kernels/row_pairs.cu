// The norms with a residual, and the backward passes of the row kernels, against doubles.
#include <warpline/kernels/row_norms.cuh>

#include "support/guarded.cuh"

namespace {

namespace norms = wl::kernels::row_norms;
using doubles = std::vector<double>;

struct row_shape {
  int rows, columns;
  int padding = 0, offset = 0;
  float mean = 0;

  int pitch() const { return columns + padding; }
};

/// Every number of lanes, both methods, more rows than blocks, and every kind of misalignment.
std::vector<row_shape> row_shapes() {
  std::vector<row_shape> all{
      {0, 16},        {3, 0},        {1, 1},     {70'000, 8},    {2500, 520},
      {300, 8200, 8}, {5, 64, 0, 3}, {5, 64, 1}, {2, 50'257, 1}, {9, 4096, 0, 0, 300}};
  for (const int columns : {3, 24, 46, 128, 250, 512, 1000, 2881, 4096, 4100, 8192, 8193})
    all.push_back({37, columns, columns % 3 == 0 ? 8 : 0});
  if (light()) {
    for (row_shape& s : all) s.rows = std::min(s.rows, s.columns > 1000 ? 2 : 9);
  }
  return all;
}

/// A matrix on the GPU with NaN between its rows, and its values.
template <class T>
struct row_matrix {
  row_shape shape;
  doubles values;
  guarded<T> device;

  row_matrix(row_shape s, unsigned seed, float mean = 0)
      : shape(s), device(drawn(seed, mean), s.offset) {}

  T* data() const { return device.data(); }

  doubles read() const {
    const auto all = device.to_host();
    doubles inside;
    size_t touched = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      if (static_cast<int>(i % shape.pitch()) < shape.columns) {
        inside.push_back(wl::convert<float>(all[i]));
      } else {
        touched += same_bits(all[i], guarded<T>::pattern()) ? 0 : 1;
      }
    }
    EXPECT_EQ(touched, 0U) << "written between the rows";
    return inside;
  }

 private:
  std::vector<T> drawn(unsigned seed, float mean) {
    const size_t count = static_cast<size_t>(shape.rows) * shape.pitch();
    const auto floats = random_floats(count, mean - 2, mean + 2, seed);
    std::vector<T> all(count, guarded<T>::pattern());
    for (size_t i = 0; i < count; ++i) {
      if (static_cast<int>(i % shape.pitch()) >= shape.columns) continue;
      all[i] = wl::convert<T>(floats[i]);
      values.push_back(wl::convert<float>(all[i]));
    }
    return all;
  }
};

constexpr float row_epsilon = 1e-3F;

/// The normalised rows, and what each was multiplied by.
std::pair<doubles, doubles> normalised(doubles x, size_t columns, bool centred) {
  doubles scales;
  for (size_t first = 0; first < x.size(); first += columns) {
    double mean = 0;
    double variance = 0;
    const auto count = static_cast<double>(columns);
    for (size_t i = first; centred && i < first + columns; ++i) mean += x[i] / count;
    for (size_t i = first; i < first + columns; ++i) variance += std::pow(x[i] - mean, 2) / count;
    scales.push_back(1 / std::sqrt(variance + row_epsilon));
    for (size_t i = first; i < first + columns; ++i) x[i] = (x[i] - mean) * scales.back();
  }
  return {x, scales};
}

/// Within one rounding to `T`, and float errors in terms of size `terms`.
template <class T>
testing::AssertionResult are_near(const doubles& got, const doubles& wanted, double terms) {
  const double rounding =
      std::is_same_v<T, __nv_bfloat16> ? 0x1p-8 : (sizeof(T) == 2 ? 0x1p-11 : 0);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::abs(got.at(i) - wanted[i]) <=
        (std::abs(wanted[i]) * (rounding + 1e-5)) + (terms * 1e-5))
      continue;
    return testing::AssertionFailure() << "at " << i << ": " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

template <class T>
class RowPairs : public gpu_test {
 protected:
  template <class Body>
  static void each_case(Body body) {
    for (const row_shape& s : row_shapes()) {
      for (const bool in_place : {false, true}) {
        SCOPED_TRACE(testing::Message() << s.rows << " x " << s.columns << ", pitch " << s.pitch()
                                        << (in_place ? ", in place" : ""));
        if (!in_place || s.rows < 100) body(s, in_place, row_shape{1, s.columns, 0, s.offset});
      }
    }
  }
};
using row_pair_types = testing::Types<float, __half, __nv_bfloat16>;
TYPED_TEST_SUITE(RowPairs, row_pair_types);

TYPED_TEST(RowPairs, NormsOfASum) {
  using T = TypeParam;
  for (const bool centred : {false, true}) {
    this->each_case([&](row_shape s, bool in_place, row_shape one_row) {
      const row_matrix<T> x(s, 1, s.mean), other(s, 2), fresh_out(s, 3), fresh_sum(s, 4);
      const row_matrix<T> weight(one_row, 5), bias(one_row, 6);
      const auto& out = in_place ? x : fresh_out;
      const auto& sum = in_place ? other : fresh_sum;
      const norms::matrices<T> m{x.data(), s.pitch(), out.data(), s.pitch(), s.rows, s.columns};
      const norms::residual<T> r{other.data(), s.pitch(), sum.data(), s.pitch()};
      centred ? norms::add_layer_norm(m, r, weight.data(), bias.data(), row_epsilon, nullptr)
              : norms::add_rms_norm(m, r, weight.data(), row_epsilon, nullptr);

      doubles sums = x.values;
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = wl::convert<float>(wl::convert<T>(static_cast<float>(sums[i] + other.values[i])));
      EXPECT_TRUE(sum.read() == sums);
      doubles y = normalised(sums, s.columns, centred).first;
      for (size_t i = 0; i < y.size(); ++i)
        y[i] = (y[i] * weight.values[i % s.columns]) + (centred ? bias.values[i % s.columns] : 0);
      EXPECT_TRUE(are_near<T>(out.read(), y, 1)) << "centred " << centred;
    });
  }
}

TYPED_TEST(RowPairs, GradientsOfTheNorms) {
  using T = TypeParam;
  for (const bool centred : {false, true}) {
    this->each_case([&](row_shape s, bool in_place, row_shape one_row) {
      const row_matrix<T> x(s, 1, s.mean), d_out(s, 2), d_sum(s, 3), fresh(s, 4);
      const row_matrix<T> weight(one_row, 5), d_weight(one_row, 6), d_bias(one_row, 7);
      const auto& d_in = in_place ? d_out : fresh;
      const int pitch = s.pitch();
      const norms::gradients<T> d{x.data(), pitch,       d_out.data(),
                                  pitch,    d_in.data(), pitch,
                                  s.rows,   s.columns,   in_place ? d_sum.data() : nullptr,
                                  pitch};
      const size_t bytes = norms::backward_scratch_bytes<T>(s.rows, s.columns);
      const guarded<float> scratch(bytes / sizeof(float), 0);
      centred ? norms::layer_norm_backward(d, weight.data(), row_epsilon, d_weight.data(),
                                           d_bias.data(), scratch.data(), bytes, nullptr)
              : norms::rms_norm_backward(d, weight.data(), row_epsilon, d_weight.data(),
                                         scratch.data(), bytes, nullptr);

      const size_t columns = s.columns;
      const auto [y, scales] = normalised(x.values, columns, centred);
      doubles wanted(y.size()), weight_sums(columns), bias_sums(columns);
      for (size_t first = 0; first < y.size(); first += columns) {
        const auto g = [&](size_t c) { return d_out.values[first + c] * weight.values[c]; };
        double mean = 0;
        double along = 0;
        for (size_t c = 0; c < columns; ++c) {
          mean += centred ? g(c) / s.columns : 0;
          along += g(c) * y[first + c] / s.columns;
          weight_sums[c] += d_out.values[first + c] * y[first + c];
          bias_sums[c] += d_out.values[first + c];
        }
        for (size_t c = 0; c < columns; ++c) {
          wanted[first + c] = ((g(c) - mean - (y[first + c] * along)) * scales[first / columns]) +
                              (in_place ? d_sum.values[first + c] : 0);
        }
      }
      SCOPED_TRACE(centred ? "LayerNorm" : "RMSNorm");
      EXPECT_TRUE(are_near<T>(d_in.read(), wanted, 10));
      EXPECT_TRUE(are_near<T>(d_weight.read(), weight_sums, std::sqrt(s.rows)));
      EXPECT_TRUE(
          are_near<T>(d_bias.read(), centred ? bias_sums : d_bias.values, std::sqrt(s.rows)));
      scratch.to_host();
    });
  }
}

TYPED_TEST(RowPairs, GradientOfSoftmax) {
  using T = TypeParam;
  this->each_case([&](row_shape s, bool in_place, row_shape /*one_row*/) {
    const row_matrix<T> y(s, 1), d_out(s, 2), fresh(s, 3);
    const auto& d_in = in_place ? y : fresh;
    norms::softmax_backward<T>(
        {y.data(), s.pitch(), d_out.data(), s.pitch(), d_in.data(), s.pitch(), s.rows, s.columns},
        nullptr);
    doubles wanted = y.values;
    for (size_t first = 0; first < wanted.size(); first += s.columns) {
      double along = 0;
      for (size_t i = first; i < first + s.columns; ++i) along += y.values[i] * d_out.values[i];
      for (size_t i = first; i < first + s.columns; ++i) wanted[i] *= d_out.values[i] - along;
    }
    EXPECT_TRUE(are_near<T>(d_in.read(), wanted, std::sqrt(s.columns)));
  });
}

using RowPairArguments = gpu_test;

TEST_F(RowPairArguments, AreRefusedByName) {
  const wl::buffer<float> memory(1024);
  float* const x = memory.data();
  const norms::gradients<float> d{x, 8, x + 32, 8, x + 64, 8, 4, 8};
  const auto backward = [&](float* weight, float* d_weight, size_t bytes) {
    return [=] { norms::rms_norm_backward(d, weight, 0, d_weight, x + 512, bytes, nullptr); };
  };
  EXPECT_TRUE(refuses(backward(x + 96, x + 104, 4), {"scratch has 4"}));
  EXPECT_TRUE(refuses(backward(nullptr, x + 104, 2048), {"weight is null"}));
  EXPECT_TRUE(refuses(backward(x + 96, x + 40, 2048), {"d_weight", "d_out"}));
  const norms::matrices<float> m{x, 8, x + 32, 8, 4, 8};
  const auto forward = [&](float* sum, float epsilon) {
    return [=] { norms::add_rms_norm<float>(m, {x + 64, 8, sum, 8}, x + 200, epsilon, nullptr); };
  };
  EXPECT_TRUE(refuses(forward(x + 32, 0), {"out", "sum"}));
  EXPECT_TRUE(refuses(forward(x + 72, 0), {"the residual", "sum"}));
  EXPECT_TRUE(refuses(forward(x + 64, -1), {"epsilon is -1"}));
}

}  // namespace
