// The histogram, prefix_sum and compact kernels.
#include <cmath>
#include <functional>

#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include "support/green_context.cuh"
#include "support/guarded.cuh"

namespace {

namespace compact = wl::kernels::compact;
namespace histogram = wl::kernels::histogram;
namespace prefix_sum = wl::kernels::prefix_sum;

using Histogram = gpu_test;
using PrefixSum = gpu_test;
using Compact = gpu_test;

constexpr int64_t huge = (int64_t{1} << 32) + 12345;

/// Scratch that holds garbage.
guarded<char> dirty(size_t bytes) { return {bytes, 0}; }

enum class spread : unsigned char { uniform, zipf, sorted, equal, stray };

std::vector<unsigned> make_keys(int64_t count, unsigned bins, spread kind) {
  std::vector<unsigned> keys(count, bins - 1);
  const float octaves = std::log2(static_cast<float>(bins));
  for (int64_t i = 0; i < count; ++i) {
    const unsigned r = mix(static_cast<unsigned>(i));
    if (kind == spread::uniform) keys[i] = r % bins;
    if (kind == spread::zipf)
      keys[i] = static_cast<unsigned>(std::exp2(r * 0x1p-32F * octaves)) - 1;
    if (kind == spread::sorted) keys[i] = static_cast<unsigned>(i * bins / count);
    if (kind == spread::stray) keys[i] = std::array{r, r % (2 * bins), bins, ~0U}[mix(r) % 4];
  }
  return keys;
}

void expect_histogram(int64_t count, unsigned bins, spread kind, int offset) {
  SCOPED_TRACE(testing::Message() << count << " keys of kind " << static_cast<int>(kind) << " in "
                                  << bins << " bins");
  const auto keys = make_keys(count, bins, kind);
  std::vector<unsigned> want(bins);
  for (const unsigned key : keys) {
    if (key < bins) ++want[key];
  }
  const guarded<unsigned> in(keys, offset);
  const guarded<unsigned> counts(bins, 1);
  const size_t bytes = histogram::scratch_bytes(count, bins);
  EXPECT_LE(bytes, count * sizeof(unsigned));
  const auto scratch = dirty(bytes);
  graph([&](cudaStream_t s) {
    histogram::count(in.data(), count, counts.data(), bins, scratch.data(), bytes, s);
  }).replay(is_set("WARPLINE_LIGHT_TESTS") ? 1 : 2);
  EXPECT_TRUE(counts.to_host() == want);
  scratch.to_host();
}

constexpr spread spreads[] = {spread::uniform, spread::zipf, spread::sorted, spread::equal,
                              spread::stray};

TEST_F(Histogram, FewBinsOrFewKeys) {
  int offset = 0;
  for (const spread kind : spreads) {
    for (const int count : {0, 1, 9, 16384, 100'003}) {
      for (const unsigned bins : {1, 257, 70'001})
        expect_histogram(count, bins, kind, ++offset % 4);
    }
  }
  const auto most = static_cast<unsigned>(wl::facts().shared_per_block / 4) - 1;
  ASSERT_EQ(histogram::plan(500'000, most).how, histogram::method::shared);
  expect_histogram(500'000, most, spread::stray, 1);
  expect_histogram(500'000, most + 1, spread::stray, 2);
}

TEST_F(Histogram, Partitioned) {
  constexpr int count = (1 << 22) + 16383;
  ASSERT_EQ(histogram::plan(count, 100'000).how, histogram::method::partitioned);
  expect_histogram(count, 100'000, spread::stray, 3);
  if (is_set("WARPLINE_LIGHT_TESTS")) return;
  int offset = 0;
  for (const spread kind : spreads) expect_histogram(count, 2'000'003, kind, offset++ % 4);
}

/// Keys that go round `period` values in a scattered order.
struct cycle {
  unsigned* keys;
  int64_t period;
  __device__ void operator()(int64_t i) const {
    keys[i] = static_cast<unsigned>(i * 1'000'003 % period);
  }
};

struct take_back {
  const unsigned* keys;
  unsigned* counts;
  int64_t bins;
  __device__ void operator()(int64_t i) const {
    if (keys[i] < bins) atomicSub(&counts[keys[i]], 1);
  }
};

struct flag_nonzero {
  const unsigned* values;
  int* wrong;
  __device__ void operator()(int64_t i) const {
    if (values[i] != 0) *wrong = 1;
  }
};

TEST_F(Histogram, HugeCountsAndThousandsOfBuckets) {
  if (!has_room_for(26)) GTEST_SKIP() << "too large";
  const wl::buffer<unsigned> keys(huge);
  const std::pair<int64_t, int64_t> sizes[] = {{huge, 50'000},
                                               {huge, 700},
                                               {150'000'001, 3},
                                               {huge, 3'000'000},
                                               {200'000'000, 90'000'001},
                                               {1'000'000, 150'000'000}};
  for (const auto& [count, bins] : sizes) {
    on_gpu(count, cycle{keys.data(), bins + 1000});
    const wl::buffer<unsigned> counts(bins);
    const wl::buffer<char> scratch(histogram::scratch_bytes(count, bins));
    const wl::buffer<int> wrong(1);
    histogram::count(keys.data(), count, counts.data(), bins, scratch.data(), scratch.size(), {});
    on_gpu(count, take_back{keys.data(), counts.data(), bins});
    on_gpu(bins, flag_nonzero{counts.data(), wrong.data()});
    EXPECT_EQ(wrong.to_host()[0], 0) << count << " keys in " << bins << " bins";
  }
}

TEST(HistogramPlan, FitsSmallerSharedMemories) {
  for (const size_t kib : {64, 99, 163, 227}) {
    wl::device_facts gpu;
    gpu.shared_per_block = kib * 1024;
    const histogram::plan chosen(1 << 28, 5 << 20, gpu);
    EXPECT_EQ(chosen.how, histogram::method::partitioned);
    EXPECT_LE((size_t{4} << chosen.bits) + 9000, gpu.shared_per_block);
    EXPECT_LE(chosen.scratch_bytes, size_t{4} << 28);
  }
}

TEST_F(Histogram, RefusesBeforeWriting) {
  constexpr int count = 1 << 22;
  const wl::buffer<unsigned> keys(count);
  const guarded<unsigned> counts(100'000, 0);
  const auto call = [&](const unsigned* in, int64_t n, int64_t bins) {
    return [=, &counts] { histogram::count(in, n, counts.data(), bins, nullptr, 0, nullptr); };
  };
  EXPECT_TRUE(refuses(call(keys.data(), -1, 10), {"count is -1"}));
  EXPECT_TRUE(refuses(call(keys.data(), 10, -2), {"bins is -2"}));
  EXPECT_TRUE(refuses(call(nullptr, 10, 10), {"keys is null"}));
  EXPECT_TRUE(refuses(call(counts.data(), 10, 10), {"keys and counts overlap"}));
  EXPECT_TRUE(refuses(call(keys.data(), count, 100'000), {"scratch has 0 bytes"}));
  EXPECT_TRUE(counts.to_host() == std::vector<unsigned>(100'000, ~0U));
}

/// Counts on both sides of each change of method, for an array that is long from `short_count` on.
template <class T>
std::vector<int> sizes_up_to(int64_t short_count) {
  using wl::kernels::detail::block_capacity;
  using wl::kernels::detail::holder;
  constexpr int block = block_capacity<T, holder::block>;
  constexpr int cluster = 8 * block_capacity<T, holder::cluster>;
  constexpr int tile = block_capacity<T, holder::grid>;
  std::vector<int> sizes{0, 1, 33, block - 1, block, block + 1, (3 * block) + 5, cluster};
  sizes.insert(sizes.end(), {cluster + 1, (11 * tile) + 2, 32 * tile, (65 * tile) + 7});
  if (!light()) sizes.push_back(static_cast<int>(short_count) + 3);
  return sizes;
}

template <class T>
std::vector<int> sizes_of_sums() {
  return sizes_up_to<T>(prefix_sum::detail::short_bytes / sizeof(T));
}

/// Random bits, made faster than by `random_bits`.
template <class T>
std::vector<T> mixed(size_t count, unsigned seed) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) {
    const unsigned low = mix(static_cast<unsigned>(i) + (seed << 24));
    values[i] = static_cast<T>((uint64_t{mix(low)} << 32) | low);
  }
  return values;
}

template <class T>
void expect_sums(const std::vector<T>& values, int from, int to) {
  const auto count = static_cast<int64_t>(values.size());
  SCOPED_TRACE(testing::Message() << count << " elements from offset " << from << " to " << to);
  const guarded<T> in(values, from);
  const guarded<T> out(count, to);
  const size_t bytes = prefix_sum::scratch_bytes<T>(count);
  EXPECT_LE(bytes, count * sizeof(T));
  const auto scratch = dirty(bytes);
  graph([&](cudaStream_t s) {
    prefix_sum::inclusive(in.data(), out.data(), count, scratch.data(), bytes, s);
  }).replay(2);
  std::vector<T> want(count);
  std::inclusive_scan(values.begin(), values.end(), want.begin());
  EXPECT_TRUE(out.to_host() == want);

  prefix_sum::exclusive(in.data(), in.data(), count, scratch.data(), bytes, nullptr);
  std::exclusive_scan(values.begin(), values.end(), want.begin(), T{});
  EXPECT_TRUE(in.to_host() == want);
  scratch.to_host();
}

TEST_F(PrefixSum, AnySizeAndAlignment) {
  for (const int count : sizes_of_sums<unsigned>()) {
    const auto values = mixed<unsigned>(count, 1);
    for (const auto& [from, to] : {std::pair{0, 0}, {1, 0}, {2, 3}}) expect_sums(values, from, to);
  }
  for (const int count : sizes_of_sums<uint64_t>())
    expect_sums(mixed<uint64_t>(count, 2), count % 2, count / 2 % 2);
}

TEST_F(PrefixSum, SmallWholeFloatsAreExact) {
  const auto whole = random_ints(repetitions(1000) * 1001, -9, 9);
  expect_sums(std::vector<float>(whole.begin(), whole.end()), 0, 0);
}

__global__ void occupy(int cycles) { delay(cycles); }

/// Other work takes SMs away for different times, and the arrays move off their alignment.
template <class T>
void expect_repeatable_sums() {
  const stream ours;
  const stream other;
  for (const int count : sizes_of_sums<T>()) {
    const auto bits = mixed<int>(count, 3);
    std::vector<T> values(count);
    for (int i = 0; i < count; ++i) values[i] = (static_cast<T>(bits[i]) / 3e9F) + 0.125F;
    const size_t bytes = prefix_sum::scratch_bytes<T>(count);
    const auto scratch = dirty(bytes);
    std::vector<T> first;
    for (int round = 0; round < 3; ++round) {
      const guarded<T> data(values, round);
      wl::synchronize();
      wl::launch(blocks(1 + (100 * round), 1024).stream(other), occupy, 40'000 * round);
      prefix_sum::inclusive(data.data(), data.data(), count, scratch.data(), bytes, ours);
      const auto got = data.to_host();
      if (round == 0) first = got;
      ASSERT_TRUE(same_elements(got, first)) << count << " elements, round " << round;
    }
    long double sum = 0;
    long double magnitude = 0;
    long double worst = 0;
    for (int i = 0; i < count; ++i) {
      sum += values[i];
      magnitude += std::abs(values[i]);
      if (const long double error = std::abs(first[i] - sum) / magnitude; !(error <= worst))
        worst = error;
    }
    EXPECT_LE(worst, 8 * std::numeric_limits<T>::epsilon()) << count << " elements";
  }
}

TEST_F(PrefixSum, FloatsGetTheSameBitsInEveryRun) {
  expect_repeatable_sums<float>();
  expect_repeatable_sums<double>();
}

struct number_in_order {
  unsigned* data;
  __device__ void operator()(int64_t i) const { data[i] = static_cast<unsigned>(i); }
};

struct check_triangular {
  const unsigned* sums;
  int* wrong;
  __device__ void operator()(uint64_t i) const {
    if (sums[i] != static_cast<unsigned>(i * (i + 1) / 2)) *wrong = 1;
  }
};

TEST_F(PrefixSum, Huge) {
  if (!has_room_for(17)) GTEST_SKIP() << "too large";
  const wl::buffer<unsigned> data(huge);
  const wl::buffer<char> scratch(prefix_sum::scratch_bytes<unsigned>(huge));
  const wl::buffer<int> wrong(1);
  on_gpu(huge, number_in_order{data.data()});
  prefix_sum::inclusive(data.data(), data.data(), huge, scratch.data(), scratch.size(), nullptr);
  on_gpu(huge, check_triangular{data.data(), wrong.data()});
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(PrefixSum, RefusesBeforeWriting) {
  const guarded<unsigned> data(10'000, 0);
  const auto scratch = dirty(1024);
  const auto call = [&](int to, int64_t count, int skew, size_t bytes) {
    return [=, &data, &scratch] {
      prefix_sum::inclusive(data.data(), data.data() + to, count, scratch.data() + skew, bytes, {});
    };
  };
  EXPECT_TRUE(refuses(call(0, -1, 0, 512), {"in has -1 elements"}));
  EXPECT_TRUE(refuses(call(1, 50, 0, 512), {"out and in overlap"}));
  EXPECT_TRUE(refuses(call(0, 5000, 0, 8), {"scratch has 8 bytes"}));
  EXPECT_TRUE(refuses(call(0, 5000, 4, 512), {"aligned to 16 bytes"}));
  EXPECT_TRUE(data.to_host() == std::vector<unsigned>(10'000, ~0U));
}

struct low_byte_below {
  unsigned limit;
  template <class T>
  __host__ __device__ bool operator()(T x) const {
    return (x & 255U) < limit;
  }
};

template <class T>
void expect_compacted(int count, unsigned limit, int from, int to) {
  SCOPED_TRACE(testing::Message() << count << " elements, keeping " << limit << " in 256");
  const auto values = mixed<T>(count, limit);
  const low_byte_below keep{limit};
  std::vector<T> want(count, guarded<T>::pattern());
  const int64_t kept =
      std::copy_if(values.begin(), values.end(), want.begin(), keep) - want.begin();
  const guarded<T> in(values, from);
  const guarded<T> out(count, to);
  const guarded<int64_t> out_count(1, 0);
  const size_t bytes = compact::scratch_bytes<T>(count);
  EXPECT_LE(bytes, count * sizeof(T));
  const auto scratch = dirty(bytes);
  graph([&](cudaStream_t s) {
    compact::copy_if(in.data(), count, keep, out.data(), out_count.data(), scratch.data(), bytes,
                     s);
  }).replay(2);
  EXPECT_EQ(out_count.to_host()[0], kept);
  EXPECT_TRUE(out.to_host() == want);
  scratch.to_host();
}

TEST_F(Compact, KeepsNoneSomeOrAllInOrder) {
  for (const int count : sizes_up_to<unsigned>(compact::detail::short_count<unsigned>)) {
    for (const unsigned limit : {0, 1, 130, 256})
      expect_compacted<unsigned>(count, limit, limit % 4, count % 4);
  }
  for (const int count : sizes_up_to<uint8_t>(compact::detail::short_count<uint8_t>))
    expect_compacted<uint8_t>(count, 77, 5, 3);
  for (const int count : sizes_up_to<uint64_t>(compact::detail::short_count<uint64_t>))
    expect_compacted<uint64_t>(count, 200, 1, 0);
}

struct colour {
  uint8_t channels[3];
};

struct is_dark_red {
  __host__ __device__ bool operator()(const colour& c) const { return c.channels[0] < 100; }
};

TEST_F(Compact, ElementsOfThreeBytes) {
  for (const int count : sizes_up_to<colour>(compact::detail::short_count<colour>)) {
    const auto values = random_bits<colour>(count, 1);
    std::vector<colour> want(count, guarded<colour>::pattern());
    std::copy_if(values.begin(), values.end(), want.begin(), is_dark_red{});
    const guarded<colour> in(values, 1);
    const guarded<colour> out(count, 2);
    const wl::buffer<int64_t> kept(1);
    const size_t bytes = compact::scratch_bytes<colour>(count);
    EXPECT_LE(bytes, count * sizeof(colour));
    const auto scratch = dirty(bytes);
    compact::copy_if(in.data(), count, is_dark_red{}, out.data(), kept.data(), scratch.data(),
                     bytes, nullptr);
    EXPECT_TRUE(same_elements(out.to_host(), want)) << count;
  }
}

struct record {
  int number;
  int rest[5];
};

struct counts_its_calls {
  unsigned* calls;
  __device__ bool operator()(const record& r) const {
    atomicAdd(&calls[r.number], 1);
    return r.number % 3 == 0;
  }
};

TEST_F(Compact, TestsEachOfTheWidestElementsOnce) {
  for (const int count : sizes_up_to<record>(compact::detail::short_count<record>)) {
    std::vector<record> records(count);
    std::vector<record> want(count, guarded<record>::pattern());
    for (int i = 0; i < count; ++i) records[i] = {i, {-i, 1, 2, 3, 7 * i}};
    for (int i = 0; i < count; i += 3) want[i / 3] = records[i];
    const guarded<record> in(records, 1);
    const guarded<record> out(count, 3);
    const wl::buffer<unsigned> calls(count);
    const wl::buffer<int64_t> kept(1);
    const size_t bytes = compact::scratch_bytes<record>(count);
    const auto scratch = dirty(bytes);
    compact::copy_if(in.data(), count, counts_its_calls{calls.data()}, out.data(), kept.data(),
                     scratch.data(), bytes, nullptr);
    EXPECT_TRUE(same_elements(out.to_host(), want)) << count;
    EXPECT_TRUE(calls.to_host() == std::vector(count, 1U)) << count;
  }
}

/// Lets the next kernel start, and only much later writes what that one reads.
__global__ void write_late(unsigned* data, int count, unsigned* scratch, size_t scratch_words) {
  wl::allow_next_kernel();
  delay(100'000);
  wl::for_each(cg::this_grid(), count, [&](int i) { data[i] = mix(i); });
  wl::for_each(cg::this_grid(), scratch_words, [&](size_t i) { scratch[i] = 2; });
}

/// Each call reads what the one before it wrote, and all use one scratch.
void expect_a_chain_of_calls(cudaStream_t queue) {
  const auto sizes = sizes_of_sums<unsigned>();
  const int most = sizes.back();
  const wl::buffer<unsigned> scratch(
      std::max(prefix_sum::scratch_bytes<unsigned>(most), compact::scratch_bytes<unsigned>(most)) /
      4);
  for (const int count : sizes) {
    const wl::buffer<unsigned> data(count);
    const wl::buffer<unsigned> out(count);
    const wl::buffer<int64_t> kept(1);
    wl::synchronize();
    wl::launch(blocks(8, 256).stream(queue), write_late, data.data(), count, scratch.data(),
               scratch.size());
    for (int i = 0; i < 2; ++i)
      prefix_sum::inclusive(data.data(), data.data(), count, scratch.data(), scratch.bytes(),
                            queue);
    compact::copy_if(data.data(), count, low_byte_below{100}, out.data(), kept.data(),
                     scratch.data(), scratch.bytes(), queue);
    prefix_sum::exclusive(out.data(), data.data(), count, scratch.data(), scratch.bytes(), queue);
    wl::synchronize(queue);

    auto want = mixed<unsigned>(count, 0);
    for (int i = 0; i < 2; ++i) std::partial_sum(want.begin(), want.end(), want.begin());
    std::fill(std::remove_if(want.begin(), want.end(), std::not_fn(low_byte_below{100})),
              want.end(), 0);
    std::exclusive_scan(want.begin(), want.end(), want.begin(), 0U);
    EXPECT_TRUE(data.to_host() == want) << count;
  }
}

TEST_F(PrefixSum, WaitsForThePreviousKernel) { expect_a_chain_of_calls(stream()); }

TEST_F(PrefixSum, InAGreenContext) {
  if (light()) GTEST_SKIP() << "not under a sanitizer";
  expect_a_chain_of_calls(green_context(16).stream());
}

TEST(ScratchRules, ScratchForACountServesAllSmallerOnes) {
  EXPECT_EQ(prefix_sum::scratch_bytes<int>(1000), 0U);
  for (int64_t count = 1; count < huge; count += 1 + (count / 50)) {
    const int64_t less = count - 1 - (count / 51);
    ASSERT_GE(prefix_sum::scratch_bytes<double>(count), prefix_sum::scratch_bytes<double>(less));
    ASSERT_GE(compact::scratch_bytes<char>(count), compact::scratch_bytes<char>(less));
  }
}

struct number_bytes {
  uint8_t* data;
  __device__ void operator()(int64_t i) const { data[i] = static_cast<uint8_t>(i); }
};

struct check_cycle {
  const uint8_t* data;
  int* wrong;
  __device__ void operator()(int64_t i) const {
    if (data[i] != i % 255) *wrong = 1;
  }
};

TEST_F(Compact, KeepsMoreThan32BitsCanCount) {
  if (!has_room_for(9)) GTEST_SKIP() << "too large";
  constexpr int64_t count = huge + (1 << 25);
  const wl::buffer<uint8_t> in(count);
  const wl::buffer<uint8_t> out(count);
  const wl::buffer<int64_t> kept(1);
  const wl::buffer<char> scratch(compact::scratch_bytes<uint8_t>(count));
  const wl::buffer<int> wrong(1);
  on_gpu(count, number_bytes{in.data()});
  compact::copy_if(in.data(), count, low_byte_below{255}, out.data(), kept.data(), scratch.data(),
                   scratch.size(), nullptr);
  ASSERT_EQ(kept.to_host()[0], count - (count / 256));
  on_gpu(count - (count / 256), check_cycle{out.data(), wrong.data()});
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(Compact, RefusesBeforeWriting) {
  const guarded<unsigned> data(100, 0);
  const guarded<int64_t> kept(1, 0);
  const auto scratch = dirty(1024);
  const auto call = [&](int to, int64_t* out_count) {
    return [=, &data, &scratch] {
      compact::copy_if(data.data(), 50, low_byte_below{256}, data.data() + to, out_count,
                       scratch.data(), 1024, nullptr);
    };
  };
  EXPECT_TRUE(refuses(call(0, kept.data()), {"in and out overlap"}));
  EXPECT_TRUE(refuses(call(50, nullptr), {"out_count is null"}));
  EXPECT_EQ(kept.to_host()[0], -1);
}

}  // namespace
