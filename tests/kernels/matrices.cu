// The row_norms, transpose and stencil examples.
#include <cmath>

#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/stencil.cuh>
#include <warpline/kernels/transpose.cuh>
#include "support/guarded.cuh"

namespace {

namespace row_norms = wl::kernels::row_norms;
namespace stencil = wl::kernels::stencil;
namespace transpose = wl::kernels::transpose;

using RowNorms = gpu_test;
using Transpose = gpu_test;
using Stencil = gpu_test;
using bf16 = __nv_bfloat16;

enum class op : unsigned char { softmax, rms_norm, layer_norm };
constexpr op ops[] = {op::softmax, op::rms_norm, op::layer_norm};
constexpr float epsilon = 1e-6F;

template <class T>
std::vector<T> rounded(const std::vector<float>& values) {
  std::vector<T> result(values.size());
  std::transform(values.begin(), values.end(), result.begin(), wl::convert<T, float>);
  return result;
}

template <class T>
void apply(op which, const row_norms::matrices<T>& m, const T* weight, const T* bias,
           cudaStream_t s) {
  if (which == op::softmax) row_norms::softmax(m, s);
  if (which == op::rms_norm) row_norms::rms_norm(m, weight, epsilon, s);
  if (which == op::layer_norm) row_norms::layer_norm(m, weight, bias, epsilon, s);
}

template <class T>
std::vector<double> reference(op which, const T* row, const std::vector<T>& weight,
                              const std::vector<T>& bias) {
  std::vector<double> x(weight.size());
  std::transform(row, row + x.size(), x.begin(), wl::convert<double, T>);
  const auto n = static_cast<double>(x.size());
  double sum = 0;
  if (which == op::softmax) {
    const double top = *std::max_element(x.begin(), x.end());
    for (double& v : x) sum += v = std::exp(v - top);
    for (double& v : x) v /= sum;
    return x;
  }
  const bool centred = which == op::layer_norm;
  const double mean = centred ? std::accumulate(x.begin(), x.end(), 0.0) / n : 0;
  for (const double v : x) sum += (v - mean) * (v - mean);
  const double scale = 1 / std::sqrt((sum / n) + epsilon);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = ((x[i] - mean) * scale * wl::convert<double>(weight[i])) +
           (centred ? wl::convert<double>(bias[i]) : 0);
  }
  return x;
}

/// Within one rounding to `T` and a little float arithmetic.
template <class T>
bool close(op which, T got, double want) {
  constexpr bool half = std::is_same_v<T, __half>;
  const double relative = 1e-5 + (half ? 0x1p-11 : (std::is_same_v<T, bf16> ? 0x1p-8 : 0));
  const double absolute = which == op::layer_norm ? 2e-5 : (half ? 0x1p-24 : 0);
  return std::abs(wl::convert<double>(got) - want) <= (relative * std::abs(want)) + absolute;
}

struct layout {
  int rows;
  int columns;
  int from = 0;  // Offsets from a 16-byte boundary.
  int to = 0;
  int in_gap = 0;  // Elements between rows.
  int out_gap = 0;
  bool in_place = false;

  int in_pitch() const { return columns + in_gap; }
  friend std::ostream& operator<<(std::ostream& out, const layout& l) {
    return out << l.rows << " x " << l.columns << " from offset " << l.from << " to " << l.to;
  }
};

/// `values` in rows, with the guard pattern in the gaps.
template <class T>
std::vector<T> with_gaps(std::vector<T> values, const layout& l) {
  for (int row = 0; row < l.rows; ++row)
    std::fill_n(values.begin() + (row * l.in_pitch()) + l.columns, l.in_gap, guarded<T>::pattern());
  return values;
}

template <class T>
void expect_rows(op which, const layout& l) {
  SCOPED_TRACE(testing::Message() << "operation " << static_cast<int>(which) << " on " << l);
  const int out_pitch = l.in_place ? l.in_pitch() : l.columns + l.out_gap;
  const auto values = with_gaps(rounded<T>(random_floats(l.rows * l.in_pitch(), -4, 7)), l);
  const auto weight = rounded<T>(random_floats(l.columns, -2, 2, 2));
  const auto bias = rounded<T>(random_floats(l.columns, -2, 2, 3));
  const guarded<T> in(values, l.from);
  const guarded<T> apart(l.in_place ? 0 : l.rows * out_pitch, l.to);
  const guarded<T>& out = l.in_place ? in : apart;
  const guarded<T> w(weight, 0);
  const guarded<T> b(bias, l.to);
  graph([&](cudaStream_t s) {
    apply<T>(which, {in.data(), l.in_pitch(), out.data(), out_pitch, l.rows, l.columns}, w.data(),
             b.data(), s);
  }).replay();
  const auto got = out.to_host();
  for (int row = 0; row < l.rows && l.columns > 0; ++row) {
    const auto want = reference(which, &values[row * l.in_pitch()], weight, bias);
    for (int i = 0; i < out_pitch; ++i) {
      const T x = got[(row * out_pitch) + i];
      if (i < l.columns ? close(which, x, want[i]) : same_bits(x, guarded<T>::pattern())) continue;
      FAIL() << "(" << row << ", " << i << ") is " << wl::convert<float>(x);
    }
  }
}

template <class T>
void expect_every_length() {
  for (const op which : ops) {
    expect_rows<T>(which, {0, 5});
    expect_rows<T>(which, {5, 0});
    for (const int columns : {1, 3, 32, 33, 100, 200, 500, 1024, 1025, 4096, 5000, 8192, 16384})
      expect_rows<T>(which, {columns < 100 ? 131 : 5, columns});
    expect_rows<T>(which, {3, 16385, 0, 0, 7, 2});
    expect_rows<T>(which, {3, 50257, 1, 1, 0, 0, true});
    expect_rows<T>(which, {3, 777, 2, 2, 4, 0, true});
    if (is_set("WARPLINE_LIGHT_TESTS")) continue;
    expect_rows<T>(which, {2, 262144});
    expect_rows<T>(which, {1, 262144, 1, 3});
  }
}

TEST_F(RowNorms, Half) { expect_every_length<__half>(); }
TEST_F(RowNorms, Bfloat16) { expect_every_length<bf16>(); }
TEST_F(RowNorms, Float) { expect_every_length<float>(); }

TEST_F(RowNorms, RowsTooLongToKeep) {
  if (is_set("WARPLINE_LIGHT_TESTS")) GTEST_SKIP() << "too large";
  for (const op which : ops) expect_rows<float>(which, {2, 1'000'003, 1, 1, 0, 0, true});
}

TEST_F(RowNorms, EveryAlignmentLeavesGuardsAlone) {
  const int step = is_set("WARPLINE_LIGHT_TESTS") ? 7 : 1;
  for (const int columns : {46, 3584}) {
    for (int i = 0; i < 64; i += step) expect_rows<bf16>(ops[i % 3], {2, columns, i / 8, i % 8});
  }
}

// Blocks of one, two and more warps, and a cluster. The pitches give every row other offsets.
TEST_F(RowNorms, LongRowsAtEveryPairOfOffsets) {
  for (const op which : ops) {
    for (const int columns : {1025, 4097, 8201}) {
      expect_rows<bf16>(which, {light() ? 9 : 64, columns, 0, 0, 1, 0});
      expect_rows<float>(which, {9, columns / 2, 1, 0, 1, 3});
    }
    expect_rows<bf16>(which, {9, 65537, 0, 5, 2, 0});
  }
}

TEST_F(RowNorms, EqualRowsGiveEqualBits) {
  constexpr int rows = 9;
  for (const int columns : {1000, 20'004}) {
    const auto row = random_floats(columns, -4, 7);
    std::vector<float> all;
    for (int i = 0; i < rows; ++i) all.insert(all.end(), row.begin(), row.end());
    const wl::buffer<float> in(all);
    const wl::buffer<float> out(in.size());
    for (const op which : ops) {
      apply<float>(which, {in.data(), columns, out.data(), columns, rows, columns}, in.data(),
                   in.data(), nullptr);
      const auto got = out.to_host();
      EXPECT_TRUE(std::equal(got.begin() + columns, got.end(), got.begin()));
    }
  }
}

/// One row through `which`, with weights of 1 and no bias.
template <class T>
std::vector<float> result_of(op which, const std::vector<float>& row) {
  const auto n = static_cast<int64_t>(row.size());
  const wl::buffer<T> data(rounded<T>(row));
  const wl::buffer<T> ones(rounded<T>(std::vector<float>(n, 1)));
  const wl::buffer<T> zeros(n);
  apply<T>(which, {data.data(), n, data.data(), n, 1, n}, ones.data(), zeros.data(), nullptr);
  std::vector<float> result;
  for (const T x : data.to_host()) result.push_back(wl::convert<float>(x));
  return result;
}

TEST_F(RowNorms, Numerics) {
  using row = std::vector<float>;
  constexpr float inf = std::numeric_limits<float>::infinity();
  EXPECT_EQ(result_of<float>(op::softmax, {-1e5F, -1e5F}), (row{0.5F, 0.5F}));
  for (const int n : {4, 3000, 70'000}) {
    row masked(n, -inf);
    EXPECT_TRUE(result_of<float>(op::softmax, masked) == row(n, 0)) << n;
    masked[n - 2] = 1e30F;
    EXPECT_EQ(result_of<float>(op::softmax, masked)[n - 2], 1) << n;
    masked[1] = std::nanf("");
    EXPECT_TRUE(std::isnan(result_of<float>(op::softmax, masked)[n - 2])) << n;
    // The root mean square is 300, though 300 squared is beyond half.
    EXPECT_TRUE(result_of<__half>(op::rms_norm, row(n, 300)) == row(n, 1)) << n;

    row ramp(n);
    for (int i = 0; i < n; ++i) ramp[i] = static_cast<float>(10000 + (i % 4));
    const row normalised = result_of<float>(op::layer_norm, ramp);
    for (int i = 0; i < 4; ++i) EXPECT_NEAR(normalised[i], (i - 1.5) / std::sqrt(1.25), 1e-5) << n;
  }
}

// LayerNorm measures from a thread's first element, which is here far from all the others.
TEST_F(RowNorms, LayerNormOfOutliersAndConstants) {
  for (const int n : {5, 101, 1024, 3001, 70'001}) {
    EXPECT_TRUE(result_of<float>(op::layer_norm, std::vector<float>(n, 1234.567F)) ==
                std::vector<float>(n, 0))
        << n;
    auto row = random_floats(n, -1, 1);
    for (int i = 0; i < std::min(n, 9); i += 4) row[i] = 3e4F;
    const auto got = result_of<float>(op::layer_norm, row);
    const auto want =
        reference(op::layer_norm, row.data(), std::vector<float>(n, 1), std::vector<float>(n, 0));
    for (int i = 0; i < n; ++i)
      ASSERT_TRUE(close(op::layer_norm, got[i], want[i])) << n << ' ' << i;
  }
}

TEST_F(RowNorms, RowsPast31BitsOfElements) {
  if (!has_room_for(5)) GTEST_SKIP() << "too large";
  for (const auto& [rows, columns] : {std::pair<int64_t, int>{4194305, 512}, {53688, 40000}}) {
    const auto last = rounded<__half>(random_floats(columns, -4, 7));
    const wl::buffer<__half> data(rows * columns);
    const wl::buffer<__half> weight(last);
    __half* const at = data.data() + ((rows - 1) * columns);
    for (const op which : ops) {
      std::vector<__half> got(columns);
      wl::check(cudaMemcpy(at, last.data(), weight.bytes(), cudaMemcpyDefault));
      apply<__half>(which, {data.data(), columns, data.data(), columns, rows, columns},
                    weight.data(), weight.data(), nullptr);
      wl::check(cudaMemcpy(got.data(), at, weight.bytes(), cudaMemcpyDefault));
      const auto want = reference(which, last.data(), last, last);
      for (int i = 0; i < columns; ++i) ASSERT_TRUE(close(which, got[i], want[i])) << i;
    }
  }
}

TEST_F(RowNorms, RefusesBeforeWriting) {
  const wl::buffer<float> data(std::vector<float>(64, 3));
  float* const p = data.data();
  const auto call = [](row_norms::matrices<float> m, const float* weight, float e = epsilon) {
    return [=] { row_norms::rms_norm(m, weight, e, nullptr); };
  };
  EXPECT_TRUE(refuses(call({p, 8, p, 8, -1, 8}, p + 32), {"in has -1 rows"}));
  EXPECT_TRUE(refuses(call({p, 8, p + 16, 7, 2, 8}, p + 32), {"out has a pitch of 7"}));
  EXPECT_TRUE(refuses(call({p, 8, p + 1, 8, 2, 8}, p + 32), {"in and out overlap"}));
  EXPECT_TRUE(refuses(call({p, 8, p, 8, 2, 8}, nullptr), {"weight is null"}));
  EXPECT_TRUE(refuses(call({p, 8, p, 8, 2, 8}, p + 8), {"weight and out overlap"}));
  EXPECT_TRUE(refuses(call({p, 8, p, 8, 2, 8}, p + 32, -1), {"epsilon is -1"}));
  EXPECT_TRUE(data.to_host() == std::vector<float>(64, 3));
}

const layout grids[] = {{0, 4},
                        {4, 0},
                        {1, 1},
                        {1, 300},
                        {300, 1},
                        {128, 256},
                        {144, 400, 0, 0, 16, 32},
                        {67, 130, 0, 0, 2, 2},
                        {67, 129, 1, 3, 0, 5},
                        {128, 256, 0, 1},
                        {128, 256, 1, 0}};

template <class T>
void expect_transposes() {
  for (const layout& l : grids) {
    const int out_pitch = l.rows + l.out_gap;
    const auto values = random_bits<T>(l.rows * l.in_pitch(), 1);
    std::vector<T> want(l.columns * out_pitch, guarded<T>::pattern());
    for (int y = 0; y < l.rows; ++y) {
      for (int x = 0; x < l.columns; ++x)
        want[(x * out_pitch) + y] = values[(y * l.in_pitch()) + x];
    }
    const guarded<T> in(values, l.from);
    const guarded<T> out(want.size(), l.to);
    graph([&](cudaStream_t s) {
      transpose::transpose(in.data(), l.in_pitch(), out.data(), out_pitch, l.rows, l.columns, s);
    }).replay();
    EXPECT_TRUE(same_elements(out.to_host(), want)) << l;
  }
}

TEST_F(Transpose, AnyShapePitchAndAlignment) {
  expect_transposes<uint8_t>();
  expect_transposes<uint16_t>();
  expect_transposes<unsigned>();
  expect_transposes<uint64_t>();
}

TEST_F(Stencil, AnyShapePitchAndAlignment) {
  // Small whole numbers, so that every order of addition is exact.
  const stencil::weights w{-4, 1, 2, 3, 5};
  for (const layout& l : grids) {
    const int out_pitch = l.columns + l.out_gap;
    const auto whole = random_ints(l.rows * l.in_pitch(), 1, 999);
    const auto values = with_gaps(std::vector<float>(whole.begin(), whole.end()), l);
    const auto at = [&](int y, int x) {
      return y >= 0 && y < l.rows && x >= 0 && x < l.columns ? values[(y * l.in_pitch()) + x] : 0;
    };
    std::vector<float> want(l.rows * out_pitch, guarded<float>::pattern());
    for (int y = 0; y < l.rows; ++y) {
      for (int x = 0; x < l.columns; ++x) {
        want[(y * out_pitch) + x] = (w.centre * at(y, x)) + (w.north * at(y - 1, x)) +
                                    (w.south * at(y + 1, x)) + (w.west * at(y, x - 1)) +
                                    (w.east * at(y, x + 1));
      }
    }
    const guarded<float> in(values, l.from);
    const guarded<float> out(want.size(), l.to);
    graph([&](cudaStream_t s) {
      stencil::step(in.data(), l.in_pitch(), out.data(), out_pitch, l.rows, l.columns, w, s);
    }).replay();
    EXPECT_TRUE(same_elements(out.to_host(), want)) << l;
  }
}

constexpr int64_t huge_rows = 70'000;
constexpr int64_t huge_columns = 62'000;

__device__ float point(int64_t y, int64_t x) {
  const bool inside = y >= 0 && y < huge_rows && x >= 0 && x < huge_columns;
  return inside ? static_cast<float>(mix(static_cast<unsigned>((y * 100'003) + x)) % 1000) : 0;
}

/// Fills a grid with `point`, or checks that it holds those transposed or smoothed.
struct huge_grid {
  enum : unsigned char { fill, transposed, smoothed } task;
  float* data;
  int* wrong;

  __device__ void operator()(int64_t i) const {
    const int64_t y = i / huge_columns;
    const int64_t x = i % huge_columns;
    if (task == fill) {
      data[i] = point(y, x);
    } else if (data[i] != (task == transposed ? point(i % huge_rows, i / huge_rows)
                                              : point(y, x) + point(y - 1, x) + point(y + 1, x) +
                                                    point(y, x - 1) + point(y, x + 1))) {
      *wrong = 1;
    }
  }
};

TEST_F(Stencil, AndTransposePast32BitsOfElements) {
  if (!has_room_for(33)) GTEST_SKIP() << "too large";
  constexpr int64_t count = huge_rows * huge_columns;
  const wl::buffer<float> in(count);
  const wl::buffer<float> out(count);
  const wl::buffer<int> wrong(2);
  on_gpu(count, huge_grid{huge_grid::fill, in.data(), nullptr});
  transpose::transpose(in.data(), huge_columns, out.data(), huge_rows, huge_rows, huge_columns, {});
  on_gpu(count, huge_grid{huge_grid::transposed, out.data(), wrong.data()});
  stencil::step(in.data(), huge_columns, out.data(), huge_columns, huge_rows, huge_columns,
                {1, 1, 1, 1, 1}, nullptr);
  on_gpu(count, huge_grid{huge_grid::smoothed, out.data(), wrong.data() + 1});
  EXPECT_EQ(wrong.to_host(), (std::vector<int>{0, 0}));
}

TEST_F(Stencil, AndTransposeRefuseBadArguments) {
  const wl::buffer<float> data(64);
  float* const p = data.data();
  EXPECT_TRUE(refuses([&] { stencil::step(p, 4, p, 4, 4, 4, {}, {}); }, {"in and out overlap"}));
  EXPECT_TRUE(refuses([&] { stencil::step(p, 3, p + 32, 4, 4, 4, {}, {}); }, {"pitch of 3"}));
  EXPECT_TRUE(refuses([&] { transpose::transpose(p, 4, p, 4, 4, 4, {}); }, {"overlap"}));
  EXPECT_TRUE(refuses([&] { transpose::transpose(p, 2, p + 32, 2, 4, 2, {}); },
                      {"out has a pitch of 2", "row of 4"}));
}

}  // namespace
