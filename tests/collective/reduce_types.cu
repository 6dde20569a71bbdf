// Every operator and type, at every level, against a plain loop on the host.
#include <cooperative_groups/reduce.h>

#include "support/scopes.cuh"

namespace {

using ReduceTypes = gpu_test;

const auto least = [](auto a, auto b) { return std::min(a, b); };
const auto most = [](auto a, auto b) { return std::max(a, b); };
const auto wrapping_sum = [](auto a, auto b) {
  return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
};

TEST_F(ReduceTypes, IntegerSumsWrap) {
  expect_reduction(random_bits<int8_t>(1024, 1), wl::plus{}, wrapping_sum);
  expect_reduction(random_bits<uint16_t>(1024, 2), wl::plus{}, wrapping_sum);
  expect_reduction(random_bits<int>(1024, 3), cg::plus<int>{}, wrapping_sum);
  expect_reduction(random_bits<int64_t>(1024, 4), wl::plus{}, wrapping_sum);
  expect_reduction(random_bits<uint64_t>(1024, 5), cuda::std::plus<>{}, wrapping_sum);
  expect_reduction(std::vector<uint64_t>(1024, ~uint64_t{0}), cuda::std::plus<>{}, wrapping_sum);
}

TEST_F(ReduceTypes, IntegerExtremes) {
  expect_reduction(random_bits<int16_t>(1024, 1), wl::minimum{}, least);
  expect_reduction(random_bits<unsigned>(1024, 2), cg::greater<unsigned>{}, most);
  auto wide = random_bits<int64_t>(1024, 3);
  for (int64_t& x : wide) x >>= 29;  // Many equal upper halves.
  expect_reduction(wide, wl::maximum{}, most);
  expect_reduction(std::vector<uint64_t>(wide.begin(), wide.end()), wl::minimum_number{}, least);
}

TEST_F(ReduceTypes, Bitwise) {
  std::vector<uint64_t> sparse(1024);
  for (unsigned i = 0; i < 1024; ++i) sparse[i] = i % 20 == 0 ? uint64_t{1} << (mix(i) % 64) : 0;
  expect_reduction(sparse, wl::bit_or{}, std::bit_or<>{});
  std::vector<int> dense(1024);
  for (unsigned i = 0; i < 1024; ++i) dense[i] = ~static_cast<int>(sparse[i]);
  expect_reduction(dense, wl::bit_and{}, std::bit_and<>{});
  expect_reduction(random_bits<uint8_t>(1024, 1), wl::bit_xor{}, std::bit_xor<>{});
}

/// Small whole numbers, whose sum is exact in any order.
template <class T>
void expect_exact_sum() {
  std::vector<T> in;
  for (const int n : random_ints(1024, -40, 50)) in.push_back(wl::convert<T>(n));
  expect_at_every_level(in, call_reduce<wl::plus>{}, [](const std::vector<T>& values, size_t) {
    double sum = 0;
    for (const T x : values) sum += wl::convert<double>(x);
    return wl::convert<T>(sum);
  });
}

TEST_F(ReduceTypes, FloatSumsRoundOnce) {
  expect_exact_sum<float>();
  expect_exact_sum<double>();
  expect_exact_sum<__half>();
  expect_exact_sum<__nv_bfloat16>();
}

/// Numbers, then the same with zeros of both signs, then with infinities and NaNs of both signs.
template <class T>
std::vector<std::vector<T>> awkward_floats() {
  std::vector<std::vector<T>> sets(4);
  const auto numbers = random_floats(1024, -100, 100);
  const float specials[] = {INFINITY, -INFINITY, NAN, -NAN};
  for (unsigned i = 0; i < 1024; ++i) {
    sets[0].push_back(wl::convert<T>(numbers[i]));
    sets[1].push_back(wl::convert<T>(-std::abs(numbers[i])));
    sets[2].push_back(wl::convert<T>(mix(i) % 5 == 0 ? 0.0F : -0.0F));
    sets[3].push_back(wl::convert<T>(
        mix(i) % 23 == 0 || i < 4 ? specials[i < 4 ? 2 + (i % 2) : i % 4] : numbers[i]));
  }
  return sets;
}

/// Whether `b` strictly beats `a`.
template <class T>
bool beats(T b, T a, bool maximum, bool nan_wins) {
  const auto x = wl::convert<double>(a);
  const auto y = wl::convert<double>(b);
  if (std::isnan(x) || std::isnan(y))
    return std::isnan(x) != std::isnan(y) && std::isnan(y) == nan_wins;
  if (x == y) return std::signbit(x) != std::signbit(y) && std::signbit(x) == maximum;
  return (y > x) == maximum;
}

template <class T, class Op>
void expect_extreme(Op op, bool maximum, bool nan_wins) {
  for (const auto& in : awkward_floats<T>()) {
    expect_reduction(in, op, [&](T a, T b) { return beats(b, a, maximum, nan_wins) ? b : a; });
  }
}

TEST_F(ReduceTypes, FloatExtremes) {
  expect_extreme<float>(wl::maximum{}, true, true);
  expect_extreme<float>(wl::minimum{}, false, true);
  expect_extreme<float>(wl::maximum_number{}, true, false);
  expect_extreme<float>(wl::minimum_number{}, false, false);
  expect_extreme<double>(wl::maximum{}, true, true);
  expect_extreme<double>(wl::minimum_number{}, false, false);
  expect_extreme<__half>(wl::minimum{}, false, true);
  expect_extreme<__nv_bfloat16>(wl::maximum_number{}, true, false);
}

template <class T, class Index, class Op>
void expect_arg_extreme(Op op, bool maximum) {
  using pair = wl::indexed<T, Index>;
  const auto indices = random_bits<Index>(1024, 7);
  for (const auto& values : awkward_floats<T>()) {
    std::vector<pair> in(values.size());
    for (size_t i = 0; i < values.size(); ++i) in[i] = {values[i], indices[i]};
    expect_reduction(in, op, [&](pair a, pair b) {
      const bool tie = !beats(a.value, b.value, maximum, true);
      return beats(b.value, a.value, maximum, true) || (tie && b.index < a.index) ? b : a;
    });
  }
}

TEST_F(ReduceTypes, ArgExtremesKeepWideIndices) {
  expect_arg_extreme<float, int>(wl::arg_maximum{}, true);
  expect_arg_extreme<__half, int64_t>(wl::arg_minimum{}, false);
  expect_arg_extreme<double, uint64_t>(wl::arg_maximum{}, true);
}

template <class T, size_t N, class Op, class Reference>
void expect_elementwise(Op op, Reference reference) {
  using array = cuda::std::array<T, N>;
  const auto numbers = random_ints(1024 * N, -100, 100);
  std::vector<array> in(1024);
  for (size_t i = 0; i < numbers.size(); ++i) in[i / N][i % N] = static_cast<T>(numbers[i]);
  expect_reduction(in, wl::elementwise(op), [&](array a, const array& b) {
    for (size_t i = 0; i < N; ++i) a[i] = reference(a[i], b[i]);
    return a;
  });
}

TEST_F(ReduceTypes, Arrays) {
  expect_elementwise<float, 8>(wl::plus{}, std::plus<>{});
  expect_elementwise<float, 5>(wl::plus{}, std::plus<>{});
  expect_elementwise<short, 3>(wl::maximum{}, most);
}

struct three_bytes {
  unsigned char v[3];
};

struct add_bytes {
  __host__ __device__ three_bytes operator()(three_bytes a, three_bytes b) const {
    for (int i = 0; i < 3; ++i) a.v[i] += b.v[i];
    return a;
  }
};

TEST_F(ReduceTypes, UserTypes) {
  expect_reduction(random_affines(1024), compose{}, compose{});
  expect_reduction(random_bits<three_bytes>(1024, 1), wl::commutative(add_bytes{}), add_bytes{});
}

}  // namespace
