// Sorts, ranks by a digit and selections, against the host's stable sort.
#include <climits>

#include "support/sequences.cuh"

namespace {

using Sort = gpu_test;
using GroupTopK = gpu_test;
using RankByDigit = gpu_test;

template <class T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<int>& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int i : order) result.push_back(values[i]);
  return result;
}

template <bool Descending, class T>
outcome<T> sorted_on_host(const std::vector<T>& keys) {
  return {picked(keys, stable_order(keys, Descending))};
}

template <int N, class Order, bool Stable = false, class Arrangement = wl::blocked>
struct sort_keys {
  template <class Group, class T>
  __device__ int operator()(const Group& group, const T* in, int count, T* out) const {
    auto keys = wl::load_items<N, Arrangement>(group, in, count);
    if constexpr (Stable) {
      wl::stable_sort(group, keys, Order{});
    } else {
      wl::sort(group, keys, Order{});
    }
    wl::store_items(group, out, keys);
    return 0;
  }
};

TEST_F(Sort, IntegersThatIncludeBothLimits) {
  auto keys = random_bits<int>(8192, 1);
  for (size_t i = 0; i < keys.size(); i += 5) keys[i] = i % 2 == 0 ? INT_MAX : INT_MIN;
  expect_on_sequences<8, sort_keys<8, wl::ascending>>(keys, sorted_on_host<false, int>);
}

TEST_F(Sort, AnOddNumberOfStripedWideKeysDownwards) {
  expect_on_sequences<3, sort_keys<3, wl::descending, false, wl::striped>>(
      random_bits<int64_t>(3072, 2), sorted_on_host<true, int64_t>);
}

/// NaNs are equal keys, so the plain sort may leave them in any order. This gives them one.
template <class T>
struct sort_floats {
  template <class Group>
  __device__ unsigned operator()(const Group& group, const T* in, int count, T* out) const {
    auto keys = wl::load_items<2>(group, in, count);
    wl::sort(group, keys);
    wl::store_items(group, out, keys.map([](T x) { return one_nan(x); }));
    return wl::reduce(group, keys.map([](T x) { return hash(x); }), wl::plus{});
  }
  __host__ __device__ static T one_nan(T x) {
    return wl::detail::is_nan(x) ? wl::convert<T>(1234.0F) : x;
  }
  __host__ __device__ static unsigned hash(T x) { return mix(wl::detail::words<T>(x).at[0]); }
};

template <class T>
void expect_floats_sorted() {
  expect_on_sequences<2, sort_floats<T>>(awkward_floats<T>(2048, 3), [](const std::vector<T>& in) {
    outcome<T, unsigned> want{sorted_on_host<false>(in).written};
    for (T& x : want.written) {
      want.returned += sort_floats<T>::hash(x);
      x = sort_floats<T>::one_nan(x);
    }
    return want;
  });
}

TEST_F(Sort, FloatsAreOrderedAsMaximumDoesAndKeepTheirBits) {
  expect_floats_sorted<float>();
  expect_floats_sorted<__nv_bfloat16>();
}

TEST_F(Sort, TheStableFormKeepsNansInOrder) {
  expect_on_sequences<1, sort_keys<1, wl::descending, true>>(awkward_floats<double>(1024, 4),
                                                             sorted_on_host<true, double>);
}

template <int N, class Order, class Arrangement>
struct sort_pairs {
  template <class Group, class T>
  __device__ int operator()(const Group& group, const T* in, int count, int2* out) const {
    auto keys = wl::load_items<N, Arrangement>(group, in, count);
    wl::items<int2, N, Arrangement> values;
    for (int i = 0; i < N; ++i) values[i] = {keys.position(group, i), 0};
    wl::stable_sort(group, keys, values, Order{});
    for (int i = 0; i < N; ++i) values[i].y = static_cast<int>(wl::detail::words<T>(keys[i]).at[0]);
    wl::store_items(group, out, values);
    return 0;
  }
};

template <class T>
outcome<int2> pairs_in(const std::vector<T>& keys, const std::vector<int>& order) {
  outcome<int2> want;
  for (const int i : order)
    want.written.push_back({i, static_cast<int>(wl::detail::words<T>(keys[i]).at[0])});
  return want;
}

TEST_F(Sort, PairsWithEqualKeysKeepTheirOrder) {
  expect_on_sequences<2, sort_pairs<2, wl::ascending, wl::blocked>>(
      awkward_floats<float>(2048, 5),
      [](const std::vector<float>& in) { return pairs_in(in, stable_order(in, false)); });
  expect_on_sequences<2, sort_pairs<2, wl::descending, wl::warp_striped>>(
      random_bits<signed char>(2048, 6),
      [](const std::vector<signed char>& in) { return pairs_in(in, stable_order(in, true)); });
}

/// It traps on the fill, whose bits are zero.
struct by_first_byte {
  __device__ bool operator()(bytes_of<3> a, bytes_of<3> b) const {
    if (a.bytes[0] == 0 || b.bytes[0] == 0) __trap();
    return a.bytes[0] < b.bytes[0];
  }
};

TEST_F(Sort, AComparatorSeesOnlyElements) {
  auto keys = random_bits<bytes_of<3>>(3072, 7);
  for (auto& key : keys) key.bytes[0] = 1 + (key.bytes[0] % 50);
  const auto expected = [](const std::vector<bytes_of<3>>& in) {
    std::vector<int> firsts;
    firsts.reserve(in.size());
    for (const auto& key : in) firsts.push_back(key.bytes[0]);
    return outcome<bytes_of<3>>{picked(in, stable_order(firsts, false))};
  };
  expect_on_sequences<3, sort_keys<3, by_first_byte, true>>(keys, expected);
  for (auto& key : keys) key.bytes[1] = key.bytes[2] = key.bytes[0];
  expect_on_sequences<2, sort_keys<2, by_first_byte, false, wl::striped>>(keys, expected);
}

__global__ void sort_with_scratch(const unsigned* in, unsigned* out) {
  __shared__ wl::items_scratch<unsigned, 12, 192> scratch;
  poisoned(scratch);
  wl::partition<3, 3>::run([&](const auto& team) {
    const int first = static_cast<int>(threadIdx.x / 96) * 96 * 20;
    auto keys = wl::load_items<20, wl::striped>(team, in + first);
    jitter(0);
    wl::sort(team, keys, cuda::std::greater<>{}, scratch);
    wl::store_items(team, out + first, keys);
  });
}

TEST_F(Sort, TwoTeamsShareAScratchThatTakesSeveralRounds) {
  auto keys = random_bits<unsigned>(3840, 8);
  const wl::buffer<unsigned> in(keys);
  const wl::buffer<unsigned> out(keys.size());
  run(blocks(1, 192), sort_with_scratch, in.data(), out.data());
  std::sort(keys.begin(), keys.begin() + 1920, std::greater{});
  std::sort(keys.begin() + 1920, keys.end(), std::greater{});
  EXPECT_EQ(out.to_host(), keys);
}

__device__ short digit_starts[1024][256];

template <int Bits, int N, class Arrangement>
struct rank_digits {
  template <class Group>
  __device__ int operator()(const Group& group, const int* in, int count, int* out) const {
    short* const own = digit_starts[wl::broadcast(group, cg::this_thread_block().thread_rank())];
    const bool asks = count % 5 != 0;
    const auto digits = wl::load_items<N, Arrangement>(group, in, count);
    const auto ranks = wl::rank_by_digit<Bits>(group, digits, asks ? own : nullptr);
    wl::store_items(group, out, ranks);
    int wrong = 0;
    for (int d = group.thread_rank(); asks && d < 1 << Bits; d += group.num_threads()) {
      int below = 0;
      for (int i = 0; i < digits.count(group); ++i) below += (in[i] & ((1 << Bits) - 1)) < d;
      wrong += own[d] != below;
    }
    return wrong;
  }
};

template <int Bits>
outcome<int> ranks_on_host(std::vector<int> in) {
  for (int& digit : in) digit &= (1 << Bits) - 1;
  const auto order = stable_order(in, false);
  for (size_t i = 0; i < order.size(); ++i) in[order[i]] = static_cast<int>(i);
  return {in};
}

TEST_F(RankByDigit, IsStableAndGivesEachDigitsStart) {
  expect_on_sequences<4, rank_digits<8, 4, wl::warp_striped>>(random_bits<int>(4096, 9),
                                                              ranks_on_host<8>);
  expect_on_sequences<4, rank_digits<8, 4, wl::warp_striped>>(std::vector<int>(4096, 255),
                                                              ranks_on_host<8>);
  expect_on_sequences<2, rank_digits<1, 2, wl::blocked>>(random_bits<int>(2048, 10),
                                                         ranks_on_host<1>);
}

template <int K, int N, class Order, class Arrangement>
struct select_best {
  template <class Group, class T>
  __device__ auto operator()(const Group& group, const T* in, int count, T*) const {
    const auto best =
        wl::top_k<K>(group, wl::load_items<N, Arrangement>(group, in, count), Order{});
    cuda::std::array<int2, K + 1> result{};
#pragma unroll 1
    for (int i = 0; i < K; ++i)
      result[i] = {best[i].index, best[i].index < 0 ? 0 : bits(best[i].value)};
    result[K].x = best.count();
    return result;
  }

  template <class T>
  __host__ __device__ static int bits(T x) {
    return wl::detail::is_nan(wl::convert<float>(x)) ? 1 : wl::detail::words<T>(x).at[0];
  }
};

template <int K, int N, class Order, class Arrangement = wl::blocked, class T>
void expect_best(const std::vector<T>& keys) {
  using call = select_best<K, N, Order, Arrangement>;
  expect_on_sequences<N, call>(keys, [](const std::vector<T>& in) {
    auto order = stable_order(in, std::is_same_v<Order, wl::descending>);
    outcome<T, cuda::std::array<int2, K + 1>> want;
    want.returned[K].x = std::min<int>(K, static_cast<int>(order.size()));
    order.resize(K, -1);
    for (int i = 0; i < K; ++i)
      want.returned[i] = {order[i], order[i] < 0 ? 0 : call::bits(in[order[i]])};
    return want;
  });
}

TEST_F(GroupTopK, IsTheStartOfAStableSort) {
  expect_best<8, 4, wl::descending>(awkward_floats<float>(4096, 11));
  expect_best<8, 4, wl::descending>(std::vector<float>(4096, -INFINITY));
  expect_best<3, 5, wl::ascending, wl::striped>(awkward_floats<__half>(5120, 12));
  expect_best<2, 1, wl::ascending>(std::vector<int64_t>(1024, INT64_MAX));
}

__global__ void best_of_five(const float* in, int* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto best = wl::top_k<3>(warp, wl::load_items<1>(warp, in, 5));
  const auto lane = static_cast<int>(warp.thread_rank());
  if (lane < 3) out[lane] = best[lane].index;
  // The caller's own indices break the tie, and may be wide or negative.
  const auto own = wl::top_k<2>(warp, wl::indexed{lane / 16, -(int64_t{lane} << 32)});
  if (lane < 2) out[3 + lane] = static_cast<int>(own[lane].index >> 32);
  int key = -lane;
  wl::sort(warp, key);
  if (lane == 1) out[5] = key;
}

TEST_F(GroupTopK, NanWinsAndTheLowestIndexWinsATie) {
  const wl::buffer<float> in(std::vector<float>{5, 7, 7, NAN, 7});
  const wl::buffer<int> out(6);
  run(blocks(1, 32), best_of_five, in.data(), out.data());
  EXPECT_EQ(out.to_host(), (std::vector<int>{3, 1, 2, -31, -30, -30}));
}

/// Both teams' lists come to 32 words, which must not make them one array.
__global__ void best_of_two_teams(const float* in, int* out) {
  const auto select = [&](const auto& team, auto k, int first) {
    for (int round = 0; round < 50; ++round) {
      jitter(round);
      const auto best = wl::top_k<decltype(k)::value>(team, wl::load_items<4>(team, in + first));
      if (const int i = static_cast<int>(team.thread_rank()); i < best.size)
        out[(round * 24) + (first / 16) + i] = best[i].index;
    }
  };
  wl::partition<2, 2>::run(
      [&](const auto& team) { select(team, std::integral_constant<int, 16>{}, 0); },
      [&](const auto& team) { select(team, std::integral_constant<int, 8>{}, 256); });
}

TEST_F(GroupTopK, TeamsSelectSideBySideInRoomForTheirOwnWarps) {
  const auto keys = awkward_floats<float>(512, 13);
  const wl::buffer<float> in(keys);
  const wl::buffer<int> out(50 * 24);
  run(blocks(1, 128), best_of_two_teams, in.data(), out.data());
  const auto first = stable_order<float>({keys.begin(), keys.begin() + 256}, true);
  const auto second = stable_order<float>({keys.begin() + 256, keys.end()}, true);
  std::vector<int> want;
  for (int round = 0; round < 50; ++round) {
    want.insert(want.end(), first.begin(), first.begin() + 16);
    want.insert(want.end(), second.begin(), second.begin() + 8);
  }
  EXPECT_EQ(out.to_host(), want);
  cudaFuncAttributes attributes{};
  wl::check(cudaFuncGetAttributes(&attributes, best_of_two_teams));
  EXPECT_LT(attributes.sharedSizeBytes, 32U * 16 * 8);
}

__global__ void best_of_cluster(const float* in, int count, int* out) {
  const auto block = cg::this_thread_block();
  const int first = static_cast<int>(blockIdx.x * block.num_threads()) * 4;
  for (int round = 0; round < 2; ++round, in += count) {
    jitter(round);
    const auto best =
        wl::top_k<10>(wl::this_cluster(), wl::load_items<4>(block, in + first, count - first));
    for (int i = 0; i < 10; ++i)
      out[(((round * cg::this_grid().num_threads()) + cg::this_grid().thread_rank()) * 10) + i] =
          best[i].index;
  }
}

TEST_F(GroupTopK, OverACluster) {
  for (const int size : {1, 3, 8}) {
    for (const int threads : {1, 45, 256}) {
      if (size > 1 && compiled_arch() < 90) continue;
      for (const int count : {size * threads * 4, size * threads * 3 / 2}) {
        const auto keys = awkward_floats<float>(2 * count, size);
        const wl::buffer<float> in(keys);
        const wl::buffer<int> out(2 * size * threads * 10);
        run(blocks(size, threads).cluster(size), best_of_cluster, in.data(), count, out.data());
        std::vector<int> want;
        for (const int first : {0, count}) {
          auto order =
              stable_order<float>({keys.begin() + first, keys.begin() + first + count}, true);
          order.resize(10, -1);
          for (int t = 0; t < size * threads; ++t)
            want.insert(want.end(), order.begin(), order.end());
        }
        ASSERT_EQ(out.to_host(), want) << size << " blocks of " << threads << ", " << count;
      }
    }
  }
}

}  // namespace
