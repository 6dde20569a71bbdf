// The histogram, prefix_sum and compact examples.
#include <cmath>

#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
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

std::vector<int> sizes_around(int tile) {
  return {0, 1, 33, tile - 1, tile, tile + 1, (tile * repetitions(300)) + 7};
}

template <class T>
void expect_sums(const std::vector<T>& values, int from, int to) {
  const auto count = static_cast<int64_t>(values.size());
  SCOPED_TRACE(testing::Message() << count << " elements from offset " << from << " to " << to);
  const guarded<T> in(values, from);
  const guarded<T> out(count, to);
  const size_t bytes = prefix_sum::scratch_bytes<T>(count);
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
  for (const int count : sizes_around(prefix_sum::detail::tile_size<unsigned>)) {
    const auto values = random_bits<unsigned>(count, 1);
    for (const auto& [from, to] : {std::pair{0, 0}, {1, 0}, {2, 3}}) expect_sums(values, from, to);
  }
  for (const int count : sizes_around(prefix_sum::detail::tile_size<uint64_t>))
    expect_sums(random_bits<uint64_t>(count, 2), count % 2, 0);
}

TEST_F(PrefixSum, SmallWholeFloatsAreExact) {
  const auto whole = random_ints(repetitions(1000) * 1001, -9, 9);
  expect_sums(std::vector<float>(whole.begin(), whole.end()), 0, 0);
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
  const guarded<unsigned> data(100, 0);
  const auto scratch = dirty(1024);
  const auto call = [&](int to, int64_t count, int skew, size_t bytes) {
    return [=, &data, &scratch] {
      prefix_sum::inclusive(data.data(), data.data() + to, count, scratch.data() + skew, bytes, {});
    };
  };
  EXPECT_TRUE(refuses(call(0, -1, 0, 512), {"in has -1 elements"}));
  EXPECT_TRUE(refuses(call(1, 50, 0, 512), {"out and in overlap"}));
  EXPECT_TRUE(refuses(call(0, 50, 0, 8), {"scratch has 8 bytes"}));
  EXPECT_TRUE(refuses(call(0, 50, 4, 512), {"aligned to 16 bytes"}));
  EXPECT_TRUE(data.to_host() == std::vector<unsigned>(100, ~0U));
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
  const auto values = random_bits<T>(count, limit);
  const low_byte_below keep{limit};
  std::vector<T> want(count, guarded<T>::pattern());
  const int64_t kept =
      std::copy_if(values.begin(), values.end(), want.begin(), keep) - want.begin();
  const guarded<T> in(values, from);
  const guarded<T> out(count, to);
  const guarded<int64_t> out_count(1, 0);
  const size_t bytes = compact::scratch_bytes<T>(count);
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
  for (const int count : sizes_around(compact::detail::tile_size<unsigned>)) {
    for (const unsigned limit : {0, 1, 130, 256})
      expect_compacted<unsigned>(count, limit, limit % 4, count % 4);
  }
  expect_compacted<uint8_t>(100'003, 77, 5, 3);
  expect_compacted<uint64_t>(100'003, 200, 1, 0);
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
