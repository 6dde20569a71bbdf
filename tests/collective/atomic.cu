#include <cfloat>

#include "support/scopes.cuh"

namespace {

using Atomic = gpu_test;

__global__ void take_tickets(unsigned* counters, unsigned* tickets) {
  const unsigned t = threadIdx.x;
  delay(static_cast<int>(mix(t) % 3) * 200);
  if (mix(t + 1) % 2 == 0) {
    tickets[t] = wl::atomic_increment(counters);
  } else {
    for (unsigned i = 0; i < t % 4; ++i) wl::atomic_increment(counters + 1 + (t % 2));
    tickets[t] = wl::atomic_increment(counters);
  }
}

TEST_F(Atomic, DivergedThreadsTakeAPermutationOfTickets) {
  const wl::buffer<unsigned> counters(3);
  const wl::buffer<unsigned> tickets(1000);
  run(blocks(1, 1000), take_tickets, counters.data(), tickets.data());
  auto got = tickets.to_host();
  std::sort(got.begin(), got.end());
  std::vector<unsigned> want(1000);
  std::iota(want.begin(), want.end(), 0);
  EXPECT_EQ(got, want);
  std::vector<unsigned> totals = {1000, 0, 0};
  for (unsigned t = 0; t < 1000; ++t) totals[1 + (t % 2)] += mix(t + 1) % 2 == 0 ? 0 : t % 4;
  EXPECT_EQ(counters.to_host(), totals);
}

template <class T>
__global__ void extremes(const T* in, T* cells) {
  wl::atomic_max(&cells[0], in[threadIdx.x]);
  wl::atomic_min(&cells[1], in[threadIdx.x]);
  wl::atomic_max(cg::this_thread_block(), &cells[2], in[threadIdx.x]);
  wl::atomic_min(cg::this_thread_block(), &cells[3], in[threadIdx.x]);
}

/// The cells start at the first value.
template <class T>
void expect_extremes(const std::vector<double>& numbers, double top, double bottom) {
  std::vector<T> in(numbers.size());
  std::transform(numbers.begin(), numbers.end(), in.begin(), wl::convert<T, double>);
  const wl::buffer<T> values(in);
  const wl::buffer<T> cells(std::vector<T>(4, in[0]));
  run(blocks(1, in.size()), extremes<T>, values.data(), cells.data());
  const auto got = cells.to_host();
  for (int i = 0; i < 4; ++i)
    EXPECT_TRUE(same_value(got[i], wl::convert<T>(i % 2 == 0 ? top : bottom)))
        << "cell " << i << ", top " << top;
}

template <class T>
void expect_float_extremes() {
  expect_extremes<T>({-FLT_MAX, -0.0}, -0.0, -FLT_MAX);
  expect_extremes<T>({0.0, -0.0}, 0.0, -0.0);
  expect_extremes<T>({-0.0, 0.0}, 0.0, -0.0);
  expect_extremes<T>({-3, 2, -7, 5, -1}, 5, -7);
  expect_extremes<T>({-3, -2, -7}, -2, -7);
  expect_extremes<T>({1, NAN, 3, -INFINITY, INFINITY}, NAN, NAN);
  expect_extremes<T>({1, -NAN, -3}, NAN, NAN);
}

TEST_F(Atomic, MinAndMax) {
  expect_float_extremes<float>();
  expect_float_extremes<double>();
  expect_float_extremes<__nv_bfloat16>();
  expect_extremes<int64_t>({-3, 5e10, -7e10}, 5e10, -7e10);
  expect_extremes<unsigned>({3, 4e9, 1}, 4e9, 1);
}

template <class T>
__global__ void add_keyed(const int* keys, T* sums) {
  const unsigned i = cg::this_grid().thread_rank();
  if (i % 7 != 3) wl::atomic_add_keyed(&sums[keys[i]], static_cast<T>(i % 5));
}

template <class T>
void expect_keyed(int key_count) {
  const auto keys = random_ints(20'000, 0, key_count - 1);
  const wl::buffer<int> device_keys(keys);
  const wl::buffer<T> sums(key_count);
  run(blocks(100, 200), add_keyed<T>, device_keys.data(), sums.data());
  std::vector<T> want(key_count);
  for (size_t i = 0; i < keys.size(); ++i) want[keys[i]] += i % 7 != 3 ? static_cast<T>(i % 5) : 0;
  EXPECT_TRUE(same_elements(sums.to_host(), want)) << key_count << " keys";
}

TEST_F(Atomic, KeyedAddAtEveryRateOfCollision) {
  for (const int keys : {1, 4, 32, 500, 100'000}) {
    expect_keyed<float>(keys);
    expect_keyed<int64_t>(keys);
  }
}

__global__ void reserve_and_add(int* counter, int* owners, double* total) {
  const auto block = cg::this_thread_block();
  const int t = static_cast<int>(cg::this_grid().thread_rank());
  const int first = wl::atomic_reserve(block, counter, t % 3);
  for (int i = 0; i < t % 3; ++i) owners[first + i] = t;
  wl::atomic_add(block, total, t);
}

TEST_F(Atomic, OnePerGroup) {
  const wl::buffer<int> counter(1);
  const wl::buffer<int> owners(900);
  const wl::buffer<double> total(1);
  run(blocks(10, 90), reserve_and_add, counter.data(), owners.data(), total.data());
  std::vector<int> want;
  for (int t = 0; t < 900; ++t) want.insert(want.end(), t % 3, t);
  auto got = owners.to_host();
  std::sort(got.begin(), got.end());
  EXPECT_EQ(got, want);
  EXPECT_EQ(total.to_host()[0], 899 * 450);
}

template <class T>
__global__ void add_packed(T* at, int n) {
  T values[6];
  for (int i = 0; i < 6; ++i) values[i] = wl::convert<T>(i + 1);
  wl::atomic_add_packed(at, values, n);
}

template <class T>
void expect_packed() {
  for (const int offset : {0, 1}) {
    for (int n = 0; n <= 6; ++n) {
      // Adding +0 to a neighbour would show: it turns -0 into +0.
      std::vector<T> want(8, wl::convert<T>(-0.0F));
      const wl::buffer<T> cells(want);
      run(blocks(1, 32), add_packed<T>, cells.data() + offset, n);
      for (int i = 0; i < n; ++i) want[offset + i] = wl::convert<T>(32 * (i + 1));
      EXPECT_TRUE(same_elements(cells.to_host(), want)) << "offset " << offset << ", length " << n;
    }
  }
}

TEST_F(Atomic, PackedAddLeavesNeighboursAlone) {
  expect_packed<__half>();
  expect_packed<__nv_bfloat16>();
}

__global__ void triple(uint64_t* product, float* nan) {
  wl::atomic_update(product, [](uint64_t x) { return 3 * x; });
  wl::atomic_update(nan, [](float x) { return x + 1; });
}

TEST_F(Atomic, AnyUpdateEvenOfANan) {
  const wl::buffer<uint64_t> product(std::vector<uint64_t>{1});
  const wl::buffer<float> nan(std::vector<float>{NAN});
  run(blocks(4, 100), triple, product.data(), nan.data());
  uint64_t want = 1;
  for (int i = 0; i < 400; ++i) want *= 3;
  EXPECT_EQ(product.to_host()[0], want);
  EXPECT_TRUE(std::isnan(nan.to_host()[0]));
}

}  // namespace
