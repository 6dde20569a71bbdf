// The segmented reduction by offsets, against a loop on the host.
#include <warpline/kernels/segmented.cuh>

#include "support/green_context.cuh"
#include "support/guarded.cuh"
#include "support/scopes.cuh"

namespace {

namespace segmented = wl::kernels::segmented;
using SegmentedKernel = gpu_test;
using lengths = std::vector<int>;

lengths operator+(lengths a, const lengths& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Lengths from 0 to twice the `mean`, which add up to about `count`.
lengths drawn(int count, int mean) { return random_ints((count / mean) + 1, 0, 2 * mean, count); }

template <class Offset>
std::vector<Offset> offsets_of(const lengths& sizes, int first) {
  std::vector<Offset> offsets{static_cast<Offset>(first)};
  for (const int size : sizes) offsets.push_back(offsets.back() + size);
  return offsets;
}

/// One call's arrays, between guards and each at its own misalignment. The scratch is dirty.
template <class T, class Offset>
struct arrays {
  int64_t count;
  int64_t segments;
  guarded<T> in;
  guarded<Offset> offsets;
  guarded<T> out;
  size_t scratch_size = segmented::scratch_bytes<T>(count, segments);
  guarded<char> scratch{scratch_size, 16};

  arrays(const std::vector<T>& values, const std::vector<Offset>& bounds, int skew = 0)
      : count(static_cast<int64_t>(values.size())),
        segments(static_cast<int64_t>(bounds.size()) - 1),
        in(values, skew),
        offsets(bounds, skew / 2),
        out(segments, skew / 3) {}

  template <class Op>
  void enqueue(const T& init, Op op, cudaStream_t stream = nullptr) const {
    segmented::reduce(in.data(), count, offsets.data(), segments, out.data(), init, op,
                      scratch.data(), scratch_size, stream);
  }

  std::vector<T> results() const {
    scratch.to_host();  // For its guards.
    return out.to_host();
  }
};

/// `host` combines values as `Wide`, and each result is converted once.
template <class Wide, class T, class Offset, class Host>
std::vector<T> reference(const std::vector<T>& values, const std::vector<Offset>& offsets,
                         const T& init, Host host) {
  std::vector<T> want;
  for (size_t s = 0; s + 1 < offsets.size(); ++s) {
    Wide total = wl::convert<Wide>(init);
    for (Offset i = offsets[s]; i < offsets[s + 1]; ++i)
      total = static_cast<Wide>(host(total, wl::convert<Wide>(values[i])));
    want.push_back(wl::convert<T>(total));
  }
  return want;
}

/// Tries lengths of every kind, on about `count` elements, and on few enough for one kernel.
/// `make(n)` gives `n` values.
template <class Offset, class Wide, class T, class Op, class Host, class Make>
void expect_all_lengths(int count, const T& init, Op op, Host host, Make make) {
  int skew = 0;
  for (const int n : {count, count / 16}) {
    const lengths none(n == count ? 30'000 : 3'000, 0);
    for (const lengths& sizes :
         {lengths{0}, lengths{1}, lengths{n}, lengths(n, 1), lengths(n / 64, 64), drawn(n, 1),
          drawn(n, 8), drawn(n, 100), drawn(n, n / 30), none,
          none + drawn(n / 2, 8) + none + lengths{n / 2} + none,
          drawn(n / 4, 100) + lengths{n / 2} + drawn(n / 4, 100)}) {
      ++skew;
      // Some cases leave elements before the first segment, and some after the last.
      const auto offsets = offsets_of<Offset>(sizes, skew % 3 == 0 ? n / 5 : skew % 2);
      const std::vector<T> values = make(offsets.back() + (skew % 5 == 0 ? n / 7 : 0));
      const arrays<T, Offset> call(values, offsets, skew);
      call.enqueue(init, op);
      ASSERT_TRUE(same_elements(call.results(), reference<Wide>(values, offsets, init, host)))
          << "case " << skew;
      ASSERT_LE(call.scratch_size, ((values.size() * sizeof(T)) + (offsets.size() * 4)) / 50);
    }
  }
}

template <class T>
std::vector<T> small_numbers(size_t count) {
  std::vector<T> values;
  for (const int x : random_ints(count, -100, 101)) values.push_back(wl::convert<T>(x));
  return values;
}

TEST_F(SegmentedKernel, SumsFloatsOfAllLengths) {
  expect_all_lengths<int, float>(200'000, 0.5F, wl::plus{}, std::plus<>{}, small_numbers<float>);
}

TEST_F(SegmentedKernel, CombinesInOrderAndTakesInitOnce) {
  expect_all_lengths<int64_t, affine>(100'000, affine{3, 5}, compose{}, compose{}, random_affines);
}

TEST_F(SegmentedKernel, BfloatsAddInFloatAndRoundOnce) {
  expect_all_lengths<unsigned, float>(300'000, wl::convert<__nv_bfloat16>(3), wl::plus{},
                                      std::plus<>{}, small_numbers<__nv_bfloat16>);
}

TEST_F(SegmentedKernel, BytesWrap) {
  expect_all_lengths<int64_t, uint8_t>(400'000, uint8_t{9}, wl::plus{}, std::plus<>{},
                                       [](size_t n) { return random_bits<uint8_t>(n, 1); });
}

/// It is large, aligned beyond the scratch, and has no default constructor.
struct alignas(32) wide {
  explicit wide(const cuda::std::array<affine, 12>& given) : maps(given) {}
  cuda::std::array<affine, 12> maps;
};

struct compose_each {
  __host__ __device__ wide operator()(wide a, const wide& b) const {
    a.maps = wl::elementwise(compose{})(a.maps, b.maps);
    return a;
  }
};

TEST_F(SegmentedKernel, TakesALargeType) {
  const auto make = [](size_t n) {
    std::vector<wide> values;
    for (auto maps : random_bits<cuda::std::array<affine, 12>>(n, 2)) {
      for (affine& f : maps) f.a |= 1;
      values.emplace_back(maps);
    }
    return values;
  };
  const auto offsets = offsets_of<int>(drawn(900, 3) + lengths{30'000} + drawn(900, 90), 1);
  const auto values = make(offsets.back());
  const wl::buffer<wide> in(values);
  const wl::buffer<int> bounds(offsets);
  const wl::buffer<wide> out(offsets.size() - 1);
  const auto count = static_cast<int64_t>(in.size());
  const auto segments = static_cast<int64_t>(out.size());
  const size_t bytes = segmented::scratch_bytes<wide>(count, segments);
  const guarded<char> scratch(bytes, 16);
  segmented::reduce(in.data(), count, bounds.data(), segments, out.data(), values[0],
                    compose_each{}, scratch.data(), bytes, nullptr);
  scratch.to_host();  // For its guards.
  std::vector<wide> got(values.begin(), values.begin() + segments);
  wl::check(cudaMemcpy(got.data(), out.data(), out.bytes(), cudaMemcpyDeviceToHost));
  EXPECT_TRUE(same_elements(got, reference<wide>(values, offsets, values[0], compose_each{})));
}

TEST_F(SegmentedKernel, ASegmentMaySpanThousandsOfTiles) {
  const auto offsets = offsets_of<int64_t>(
      lengths{5, 0, 2'100'000} + drawn(1'000'000, 30) + lengths{light() ? 900'000 : 9'000'000, 3},
      9);
  const auto values = random_affines(offsets.back());
  const arrays<affine, int64_t> call(values, offsets);
  call.enqueue({3, 5}, compose{});
  EXPECT_TRUE(
      same_elements(call.results(), reference<affine>(values, offsets, affine{3, 5}, compose{})));
}

TEST_F(SegmentedKernel, GivesTheSameBitsInAGraphAndOnFewSms) {
  const auto offsets = offsets_of<int>(drawn(300'000, 20) + drawn(900'000, 50'000), 3);
  const auto values = random_floats(offsets.back(), 0, 1);
  const arrays<float, int> call(values, offsets);
  const auto enqueue = [&](cudaStream_t stream) {
    wl::check(cudaMemsetAsync(call.out.data(), 0xff, call.segments * sizeof(float), stream));
    segmented::sum(call.in.data(), call.count, call.offsets.data(), call.segments, call.out.data(),
                   call.scratch.data(), call.scratch_size, stream);
  };
  enqueue(nullptr);
  const auto first = call.results();
  const auto want = reference<double>(values, offsets, 0.0F, std::plus<>{});
  for (size_t s = 0; s < want.size(); ++s) ASSERT_NEAR(first[s], want[s], 1e-6 * want[s]) << s;

  const graph captured(enqueue);
  for (int i = 0; i < repetitions(10); ++i) {
    captured.replay(3);
    ASSERT_TRUE(same_elements(call.results(), first));
  }
  const green_context few(16);
  enqueue(few.stream());
  wl::synchronize(few.stream());
  EXPECT_TRUE(same_elements(call.results(), first));
}

TEST_F(SegmentedKernel, OffsetsOutOfRangeCountAsTheNearerEnd) {
  for (const int count : {900, 200'000}) {
    const auto values = random_affines(count);
    const arrays<affine, int64_t> call(values, {INT64_MIN, -1, 7, count + 1, INT64_MAX});
    call.enqueue({3, 5}, compose{});
    EXPECT_TRUE(same_elements(call.results(),
                              reference<affine>(values, std::vector<int>{0, 0, 7, count, count},
                                                affine{3, 5}, compose{})));
  }
}

// The guards around the input are NaN, so a read of them would show in a result.
TEST_F(SegmentedKernel, DecreasingOffsetsStayWithinTheArrays) {
  for (const int count : {0, 900, 200'000, 8'000'000}) {
    std::vector<int> falling(30'000);
    for (int i = 0; i < 30'000; ++i) falling[i] = count - (((count / 30'000) + 1) * i);
    for (auto offsets : {falling, random_ints(30'000, -9, count + 9), random_bits<int>(30'000, 4),
                         random_ints(9, 0, count)}) {
      for (const bool right_ends : {false, true}) {
        if (right_ends) std::tie(offsets.front(), offsets.back()) = std::pair(0, count);
        const arrays<float, int> call(std::vector<float>(count, 1), offsets, 1);
        wl::check(cudaMemset(call.out.data(), 0, call.segments * sizeof(float)));
        call.enqueue(0, wl::plus{});
        for (const float sum : call.results()) ASSERT_TRUE(sum >= 0) << count;
      }
    }
  }
}

struct fill_bytes {
  uint8_t* data;
  __device__ void operator()(int64_t i) const { data[i] = static_cast<uint8_t>(i % 251); }
};

TEST_F(SegmentedKernel, OffsetsMayGoPast32Bits) {
  if (!has_room_for(4.2)) GTEST_SKIP() << "too little memory";
  constexpr int64_t two_31 = int64_t{1} << 31;
  const std::vector<int64_t> offsets{11,         two_31 - 1,       two_31,
                                     two_31 + 9, (2 * two_31) + 5, (2 * two_31) + 70'000};
  const int64_t count = offsets.back() + 3;
  const wl::buffer<uint8_t> in(count);
  on_gpu(count, fill_bytes{in.data()});
  const wl::buffer<int64_t> bounds(offsets);
  const guarded<uint8_t> out(5, 0);
  const wl::buffer<char> scratch(segmented::scratch_bytes<uint8_t>(count, 5));
  segmented::sum(in.data(), count, bounds.data(), 5, out.data(), scratch.data(), scratch.size(),
                 nullptr);
  const auto sum_below = [](int64_t n) {
    return (n / 251 * (250 * 251 / 2)) + ((n % 251) * ((n % 251) - 1) / 2);
  };
  std::vector<uint8_t> want(5);
  for (int s = 0; s < 5; ++s)
    want[s] = static_cast<uint8_t>(sum_below(offsets[s + 1]) - sum_below(offsets[s]));
  EXPECT_EQ(out.to_host(), want);
}

TEST_F(SegmentedKernel, RefusesBadArgumentsBeforeItWrites) {
  constexpr int count = 200'000;
  const arrays<float, int> call(std::vector<float>(count, 1), {0, 5, count});
  float* const in = call.in.data();
  int* const offsets = call.offsets.data();
  float* const out = call.out.data();
  char* const scratch = call.scratch.data();
  const size_t size = call.scratch_size;
  const auto sum = [](auto... arguments) {
    return [=] { segmented::sum<float, int>(arguments..., nullptr); };
  };
  EXPECT_TRUE(refuses(sum(in, -1, offsets, 2, out, scratch, size), {"count is -1"}));
  EXPECT_TRUE(refuses(sum(in, count, offsets, -2, out, scratch, size), {"segments is -2"}));
  EXPECT_TRUE(refuses(sum(in, count, offsets, INT64_MAX, out, scratch, size), {"segments is"}));
  EXPECT_TRUE(refuses(sum(in, count, nullptr, 2, out, scratch, size), {"offsets is null"}));
  EXPECT_TRUE(refuses(sum(in, count, offsets, 2, out, scratch, size - 1), {"scratch has"}));
  EXPECT_TRUE(refuses(sum(in, count, offsets, 2, in + 7, scratch, size), {"out and in overlap"}));
  EXPECT_TRUE(
      refuses(sum(in, count, offsets, 2, reinterpret_cast<float*>(offsets + 2), scratch, size),
              {"out and offsets overlap"}));
  sum(nullptr, 0, nullptr, 0, nullptr, nullptr, 0)();  // No segments need no arrays.
  EXPECT_TRUE(same_elements(call.results(), std::vector<float>(2, guarded<float>::pattern())));
}

}  // namespace
