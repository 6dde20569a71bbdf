// Segmented reductions and scans, on every kind of group, against a loop on the host.
#include <warpline/collective/segmented.cuh>

#include "support/scopes.cuh"

namespace {

using Segmented = gpu_test;

template <class T>
struct element {
  T value;
  int key;
  bool starts;
};

template <class T>
struct results {
  T total;
  T inclusive;
  T exclusive;
};

template <class T, int N>
using held = cuda::std::array<T, N>;

enum class style : unsigned char { flags, keys_and_scratch };

/// Makes all three calls back to back, on one value or on `N` items, of which `count` are data.
template <class T, int N, class Op, style Style>
struct all_three {
  T init;
  int count;

  template <class Group, class Values, class Starts, class... Scratch>
  __device__ results<Values> on(const Group& group, const Values& x, const Starts& starts,
                                Scratch&... scratch) const {
    return {wl::segmented_reduce(group, x, starts, Op{}, scratch...),
            wl::segmented_inclusive_scan(group, x, starts, Op{}, scratch...),
            wl::segmented_exclusive_scan(group, x, starts, init, Op{}, scratch...)};
  }

  template <class Group, class Values, class Keys, class Starts>
  __device__ results<Values> in_style(const Group& group, const Values& x, const Keys& keys,
                                      const Starts& starts) const {
    if constexpr (Style == style::flags) {
      return on(group, x, starts);
    } else {
      __shared__ wl::scratch<T> scratch;
      return on(group, x, wl::segment_starts(group, keys, scratch), scratch);
    }
  }

  template <class Group>
  __device__ held<results<T>, N> operator()(const Group& group,
                                            const held<element<T>, N>& in) const {
    if constexpr (N == 1) {
      return {in_style(wl::first_n(group, count), in[0].value, in[0].key, in[0].starts)};
    } else {
      wl::items<element<T>, N> own;
      for (int i = 0; i < N; ++i) own[i] = in[i];
      own.keep_first(count);
      const auto got =
          in_style(group, own.map([](auto e) { return e.value; }),
                   own.map([](auto e) { return e.key; }), own.map([](auto e) { return e.starts; }));
      held<results<T>, N> out;
      for (int i = 0; i < N; ++i) out[i] = {got.total[i], got.inclusive[i], got.exclusive[i]};
      return out;
    }
  }
};

/// `host` combines values as `Wide`, and each result is converted once.
template <class Wide, class T, class Host>
std::vector<results<T>> reference(const std::vector<element<T>>& in, const T& init, Host host) {
  std::vector<results<T>> want(in.size());
  for (size_t first = 0, end = 0; first < in.size(); first = end) {
    Wide running = wl::convert<Wide>(in[first].value);
    want[first].inclusive = in[first].value;
    want[first].exclusive = init;
    for (end = first + 1; end < in.size() && !in[end].starts; ++end) {
      want[end].exclusive = wl::convert<T>(host(wl::convert<Wide>(init), running));
      running = host(running, wl::convert<Wide>(in[end].value));
      want[end].inclusive = wl::convert<T>(running);
    }
    for (size_t i = first; i < end; ++i) want[i].total = wl::convert<T>(running);
  }
  return want;
}

/// A segment starts at one element in `mean`, or at none for 0. Keys alternate, so that equal keys
/// also occur in segments that are not neighbours.
template <int N, class T>
std::vector<held<element<T>, N>> in_segments(const std::vector<T>& values, unsigned mean) {
  std::vector<held<element<T>, N>> in(values.size() / N);
  int key = 0;
  for (unsigned i = 0; i < values.size(); ++i) {
    const bool starts = mean > 0 && mix(i + mean) % mean == 0;
    key ^= static_cast<int>(starts);
    in[i / N][i % N] = {values[i], key, starts};
  }
  return in;
}

template <int N, style Style, class Op, class Wide, class T, class Host>
void expect_segments(const std::vector<T>& values, const T& init, Host host) {
  using call = all_three<T, N, Op, Style>;
  const wl::buffer<held<results<T>, N>> device_out(1024);
  const std::pair<unsigned, int> means_and_counts[] = {
      {0, 1 << 20}, {1, 1 << 20}, {3, 1 << 20}, {40 * N, 1 << 20}, {200, 101 * N - 1}, {9, 2}};
  for (const auto& [mean, count] : means_and_counts) {
    const auto in = in_segments<N>(values, mean);
    const wl::buffer<held<element<T>, N>> device_in(in);
    for (const layout& l : layouts()) {
      run(blocks(1, l.block), at_level<held<element<T>, N>, held<results<T>, N>, call>, l.kind,
          device_in.data(), device_out.data(), call{init, count});
      const auto out = device_out.to_host();
      for (const auto& [id, members] : l.groups()) {
        std::vector<element<T>> sequence;
        for (const unsigned t : members)
          sequence.insert(sequence.end(), in[t].begin(), in[t].end());
        sequence.resize(std::min<size_t>(sequence.size(), count));
        if constexpr (Style == style::keys_and_scratch) {
          for (size_t i = 1; i < sequence.size(); ++i)
            sequence[i].starts = sequence[i].key != sequence[i - 1].key;
        }
        const auto want = reference<Wide>(sequence, init, host);
        for (size_t i = 0; i < want.size(); ++i) {
          const results<T>& got = out[members[i / N]][i % N];
          const std::array right{same_value(got.total, want[i].total),
                                 same_value(got.inclusive, want[i].inclusive),
                                 same_value(got.exclusive, want[i].exclusive)};
          ASSERT_EQ(right, (std::array{true, true, true}))
              << l << ", group " << id << ", element " << i << ", mean " << mean;
        }
      }
    }
  }
}

TEST_F(Segmented, OneValueIsCombinedInOrder) {
  expect_segments<1, style::flags, compose, affine>(random_affines(1024), {3, 5}, compose{});
}

TEST_F(Segmented, ItemsAreCombinedInOrderByKeys) {
  expect_segments<3, style::keys_and_scratch, compose, affine>(random_affines(3 * 1024), {3, 5},
                                                               compose{});
}

TEST_F(Segmented, IntegersAreSummedByKeys) {
  expect_segments<1, style::keys_and_scratch, wl::plus, int>(random_ints(1024, -999, 999), 7,
                                                             std::plus<>{});
}

// The sums are exact in float, and far from exact in bfloat16.
TEST_F(Segmented, BfloatsAddInFloatAndRoundOnce) {
  std::vector<__nv_bfloat16> values;
  for (const int x : random_ints(2 * 1024, 1, 255)) values.push_back(wl::convert<__nv_bfloat16>(x));
  expect_segments<2, style::flags, wl::plus, float>(values, wl::convert<__nv_bfloat16>(3),
                                                    std::plus<>{});
}

constexpr int threads = 96;

__global__ void float_segments(const float* x, const __half* keys, float* sums, float* maxima) {
  const auto block = cg::this_thread_block();
  const unsigned at = 2 * threadIdx.x;
  const wl::items<float, 2> own{{x[at], x[at + 1]}};
  const auto starts = wl::segment_starts(block, wl::items<__half, 2>{{keys[at], keys[at + 1]}});
  const auto sum = wl::segmented_reduce(block, own, starts, wl::plus{});
  const auto top = wl::segmented_reduce(block, own, starts, wl::maximum{});
  for (int i = 0; i < 2; ++i) {
    sums[at + i] = sum[i];
    maxima[at + i] = top[i];
  }
}

TEST_F(Segmented, ASegmentSharesItsBitsAndKeepsItsNanToItself) {
  // The keys -0 and +0 are equal, and a NaN key equals none.
  const std::vector<int> offsets{0, 7, 8, 9, 130, 131, 2 * threads};
  const float key_of[] = {1, NAN, NAN, 0, 2, 1};
  auto x = random_floats(2 * threads, -1, 1);
  x[130] = NAN;
  std::vector<__half> keys;
  for (size_t s = 0; s + 1 < offsets.size(); ++s)
    keys.resize(offsets[s + 1], wl::convert<__half>(key_of[s]));
  keys[64] = wl::convert<__half>(-0.0F);
  const wl::buffer<float> in(x);
  const wl::buffer<__half> device_keys(keys);
  const wl::buffer<float> device_sums(x.size());
  const wl::buffer<float> device_maxima(x.size());
  run(blocks(1, threads), float_segments, in.data(), device_keys.data(), device_sums.data(),
      device_maxima.data());
  const auto sums = device_sums.to_host();
  const auto maxima = device_maxima.to_host();
  for (size_t s = 0; s + 1 < offsets.size(); ++s) {
    const auto first = x.begin() + offsets[s];
    const auto end = x.begin() + offsets[s + 1];
    const double sum = std::accumulate(first, end, 0.0);
    for (int i = offsets[s]; i < offsets[s + 1]; ++i) {
      EXPECT_TRUE(same_bits(sums[i], sums[offsets[s]])) << i;
      EXPECT_TRUE(std::isnan(sum) ? std::isnan(sums[i]) : std::abs(sums[i] - sum) < 1e-4) << i;
      EXPECT_TRUE(same_value(maxima[i], *std::max_element(first, end))) << i;
    }
  }
}

/// It has no default constructor, and its operator counts the operands that are not data.
struct alignas(32) checked_sum {
  __host__ __device__ explicit checked_sum(int x) : value(x) {}
  int value;
};

__global__ void ragged(int count, int* out, int* misuses) {
  const auto team = wl::block_team<threads / 32>();
  const auto at = static_cast<int>(2 * threadIdx.x);
  wl::items<checked_sum, 2> x{
      {checked_sum(at < count ? 1 : -1), checked_sum(at + 1 < count ? 1 : -1)}};
  x.keep_first(count);
  const auto add = [=](checked_sum a, checked_sum b) {
    if (a.value < 0 || b.value < 0) atomicAdd(misuses, 1);
    return checked_sum(a.value + b.value);
  };
  const wl::items<bool, 2> starts{{false, false}};
  const auto total = wl::segmented_reduce(team, x, starts, add);
  const auto before = wl::segmented_exclusive_scan(team, x, starts, checked_sum(0), add);
  for (int i = 0; i < 2; ++i) {
    if (total.holds(team, i)) out[at + i] = total[i].value - before[i].value;
  }
}

TEST_F(Segmented, TheOperatorSeesNothingPastTheEnd) {
  for (const int count : {0, 1, 63, 64, 65, 2 * threads}) {
    const wl::buffer<int> out(2 * threads);
    const wl::buffer<int> misuses(1);
    run(blocks(1, threads), ragged, count, out.data(), misuses.data());
    std::vector<int> want(2 * threads);
    for (int i = 0; i < count; ++i) want[i] = count - i;
    EXPECT_EQ(out.to_host(), want);
    EXPECT_EQ(misuses.to_host()[0], 0) << count;
  }
}

}  // namespace
