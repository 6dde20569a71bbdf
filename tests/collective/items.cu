// Loads, stores, exchanges, reductions, scans and votes of items.
#include "support/sequences.cuh"

namespace {

using Items = gpu_test;

template <class T>
outcome<T> unchanged(const std::vector<T>& sequence) {
  return {sequence, static_cast<int>(sequence.size())};
}

/// Goes through every arrangement, so a wrong position in any of them spoils the store.
template <int N, class First, class Second, class Third>
struct round_trip {
  template <class Group, class T>
  __device__ int operator()(const Group& group, const T* in, int count, T* out) const {
    const auto x = wl::load_items<N, First>(group, in, count);
    wl::store_items(group, out, wl::exchange<Third>(group, wl::exchange<Second>(group, x)));
    return x.count(group);
  }
};

TEST_F(Items, ExchangeKeepsTheSequence) {
  expect_on_sequences<8, round_trip<8, wl::blocked, wl::striped, wl::warp_striped>>(
      random_bits<int>(8192, 1), unchanged<int>);
  expect_on_sequences<6, round_trip<6, wl::warp_striped, wl::striped, wl::blocked>>(
      random_bits<char>(6144, 2), unchanged<char>);
}

TEST_F(Items, ElementsOfOddSizeMoveInPieces) {
  expect_on_sequences<2, round_trip<2, wl::striped, wl::blocked, wl::blocked>>(
      random_bits<bytes_of<19>>(2048, 3), unchanged<bytes_of<19>>);
}

__global__ void write_positions(int* out) {
  const auto block = cg::this_thread_block();
  const auto write = [&](auto x) {
    for (int i = 0; i < 2; ++i) out[(2 * block.thread_rank()) + i] = x[i];
    out += 2 * 35;
  };
  const int* const counting = out + (3 * 2 * 35);
  write(wl::load_items<2>(block, counting));
  write(wl::load_items<2, wl::striped>(block, counting, int64_t{1} << 40));
  write(wl::load_items<2, wl::warp_striped>(block, counting, size_t{69}, -1));
}

TEST_F(Items, ArrangementsAreAsDrawn) {
  std::vector<int> memory(4 * 70);
  std::iota(memory.begin() + 210, memory.end(), 0);
  const wl::buffer<int> out(memory);
  run(blocks(1, 35), write_positions, out.data());
  for (int t = 0; t < 35; ++t) {
    for (int i = 0; i < 2; ++i) {
      memory[(2 * t) + i] = (2 * t) + i;
      memory[70 + (2 * t) + i] = (35 * i) + t;
      memory[140 + (2 * t) + i] = t < 32 ? (32 * i) + t : 64 + (3 * i) + t - 32;
    }
  }
  memory[209] = -1;
  EXPECT_EQ(out.to_host(), memory);
}

template <class Arrangement>
struct keep_odd {
  template <class Group>
  __device__ int operator()(const Group& group, const short* in, int count, short* out) const {
    const auto x = wl::load_items<3, Arrangement>(group, in, count, 1);
    const auto odd = x.map([](short v) { return v % 2 != 0; });
    auto [ranks, total] = wl::rank_among_true(group, odd);
    for (int i = 0; i < 3; ++i) ranks[i] = odd[i] ? ranks[i] : -1;
    auto kept = wl::scatter<wl::striped>(group, x, ranks);
    kept.keep_first(total);
    wl::store_items(group, out, kept);
    return (wl::count(group, odd) * 4) + (wl::any(group, odd) * 2) + wl::all(group, odd);
  }
};

TEST_F(Items, VotesRankAndScatterCompact) {
  const auto expected = [](const std::vector<short>& in) {
    outcome<short> want;
    std::copy_if(in.begin(), in.end(), std::back_inserter(want.written),
                 [](short v) { return v % 2 != 0; });
    const auto odd = want.written.size();
    want.returned = static_cast<int>((odd * 4) + (odd > 0 ? 2 : 0) + (odd == in.size() ? 1 : 0));
    return want;
  };
  expect_on_sequences<3, keep_odd<wl::blocked>>(random_bits<short>(3072, 4), expected);
  expect_on_sequences<3, keep_odd<wl::warp_striped>>(random_bits<short>(3072, 5), expected);
}

struct whole_sums {
  template <class Group>
  __device__ int operator()(const Group& group, const int* in, int, int* out) const {
    const auto s =
        wl::exclusive_scan_with_total(group, wl::load_items<8>(group, in), 5, wl::plus{});
    wl::store_items(group, out, s.value);
    return s.total;
  }
};

TEST_F(Items, ExclusiveSum) {
  const auto expected = [](const std::vector<int>& in) {
    outcome<int> want{in, std::accumulate(in.begin(), in.end(), 0)};
    std::exclusive_scan(in.begin(), in.end(), want.written.begin(), 5);
    return want;
  };
  expect_on_sequences<8, whole_sums>(random_ints(8192, -999, 999), expected, true);
}

struct composed {
  template <class Group>
  __device__ affine operator()(const Group& group, const affine* in, int count, affine* out) const {
    const auto x = wl::load_items<3, wl::striped>(group, in, count);
    wl::store_items(group, out, wl::inclusive_scan(group, x, compose{}));
    return count > 0 ? wl::reduce(group, x, compose{}) : affine{};
  }
};

TEST_F(Items, AUsersOperatorRunsInSequenceOrderAndIgnoresTheFill) {
  expect_on_sequences<3, composed>(random_affines(3072), [](const std::vector<affine>& in) {
    outcome<affine, affine> want{in};
    std::partial_sum(in.begin(), in.end(), want.written.begin(), compose{});
    if (!in.empty()) want.returned = want.written.back();
    return want;
  });
}

struct extremes {
  template <class Group>
  __device__ float2 operator()(const Group& group, const __half* in, int count, float* out) const {
    const auto x = wl::load_items<4>(group, in, count);
    const auto widen = [](__half v) {
      const auto wide = wl::convert<float>(v);
      return isnan(wide) ? 1e9F : wide;
    };
    wl::store_items(group, out, wl::inclusive_scan(group, x, wl::minimum{}).map(widen));
    return {widen(wl::reduce(group, x, wl::maximum{})),
            widen(wl::reduce(group, x, wl::minimum_number{}))};
  }
};

TEST_F(Items, ExtremesKeepTheRulesForNanAndZero) {
  expect_on_sequences<4, extremes>(
      awkward_floats<__half>(4096, 6), [](const std::vector<__half>& in) {
        outcome<float, float2> want{{}, {-INFINITY, 1e9F}};
        float least = INFINITY;
        for (const __half h : in) {
          const auto x = wl::convert<float>(h);
          if (std::isnan(x) || (!std::isnan(least) && lower_on_host(x, least))) least = x;
          want.written.push_back(std::isnan(least) ? 1e9F : least);
          if (want.returned.x != 1e9F && lower_on_host(want.returned.x, x))
            want.returned.x = std::isnan(x) ? 1e9F : x;
          if (!std::isnan(x) && (want.returned.y == 1e9F || lower_on_host(x, want.returned.y)))
            want.returned.y = x;
        }
        return want;
      });
}

__global__ void sum_halves(float* out) {
  wl::items<__nv_bfloat16, 16> ones{};
  for (auto& x : ones) x = wl::convert<__nv_bfloat16>(1.0F);
  if (threadIdx.x == 0) ones[0] = wl::convert<__nv_bfloat16>(513.0F);  // Rounds to 512.
  *out = wl::convert<float>(wl::reduce(cg::this_thread_block(), ones, wl::plus{}));
}

TEST_F(Items, HalvesAddInFloatAndRoundOnce) {
  const wl::buffer<float> out(1);
  run(blocks(1, 1), sum_halves, out.data());
  EXPECT_EQ(out.to_host()[0], 528.0F);  // In bfloat16, 512 + 1 is 512.
}

/// Only some blocks are ragged, and one has nothing.
__global__ void scan_cluster(const affine* in, affine* out) {
  __shared__ wl::cluster_scratch<affine> scratch;
  const auto block = cg::this_thread_block();
  auto opened = scratch.open(wl::this_cluster());
  auto x = wl::load_items<2>(block, in + (blockIdx.x * 128));
  if (blockIdx.x % 2 == 1) x.keep_first(blockIdx.x == 1 ? 0 : 77);
  wl::store_items(block, out + (blockIdx.x * 128),
                  wl::exclusive_scan(wl::this_cluster(), x, affine{3, 4}, compose{}, opened));
}

TEST_F(Items, AScanRunsOnAcrossACluster) {
  const int size = compiled_arch() >= 90 ? 4 : 1;
  const auto in = random_affines(512);
  const wl::buffer<affine> device_in(in);
  const wl::buffer<affine> out(512);
  run(blocks(size, 64).cluster(size), scan_cluster, device_in.data(), out.data());
  std::vector<affine> want(512);
  affine running{3, 4};
  for (int i = 0; i < size * 128; ++i) {
    if (i / 128 == 1 || i >= 384 + 77) continue;
    want[i] = running;
    running = compose{}(running, in[i]);
  }
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

}  // namespace
