// The router and the radix partition of examples/, beside the same kernels written with CUB.
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <moe_router/moe_router.cuh>
#include <radix_partition/radix_partition.cuh>

#include "support/bench.cuh"

namespace {

using moe_router::chosen;
using moe_router::experts;
using radix_partition::per_thread;
using radix_partition::tile;

struct digit_at {
  int shift;
  // NOLINTNEXTLINE(readability-identifier-naming): CUB calls it by this name.
  __host__ __device__ unsigned Digit(unsigned key) const { return (key >> shift) % 256; }
};

template <class Ranker>
__global__ void __launch_bounds__(256) cub_partition(const unsigned* __restrict__ in, int64_t count,
                                                     int shift, unsigned* out, int* starts) {
  using exchanger = cub::BlockExchange<unsigned, 256, per_thread>;
  __shared__ union {
    typename Ranker::TempStorage rank;
    exchanger::TempStorage exchange;
  } storage;
  const int64_t first = int64_t{blockIdx.x} * tile;
  const auto thread = static_cast<int>(threadIdx.x);
  const auto length = static_cast<int>(count - first < tile ? count - first : tile);
  unsigned keys[per_thread];
  int ranks[per_thread];
  int start[1];
  if (length == tile) {
    cub::LoadDirectWarpStriped(thread, in + first, keys);
  } else {
    cub::LoadDirectWarpStriped(thread, in + first, keys, length, ~0U);
  }
  Ranker(storage.rank).RankKeys(keys, ranks, digit_at{shift}, start);
  starts[(int64_t{blockIdx.x} * 256) + thread] = start[0];
  __syncthreads();
  exchanger(storage.exchange).ScatterToStriped(keys, ranks);
  if (length == tile) {
    cub::StoreDirectStriped<256>(thread, out + first, keys);
  } else {
    cub::StoreDirectStriped<256>(thread, out + first, keys, length);
  }
}

void partition() {
  constexpr int64_t count = (int64_t{1} << 25) - 999;
  constexpr int shift = 8;
  constexpr int64_t tiles = wl::ceil_div(count, tile);
  const auto in = bench::random_words(count);
  const wl::buffer<unsigned> out(count);
  const wl::buffer<int> starts(tiles * 256);
  std::vector<unsigned> want(count);
  std::vector<int> want_starts;
  for (int64_t first = 0; first < count; first += tile) {
    const int64_t end = std::min(first + tile, count);
    std::vector<int> next(256);
    for (int64_t i = first; i < end; ++i) ++next[digit_at{shift}.Digit(bench::mix(i))];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    want_starts.insert(want_starts.end(), next.begin(), next.end());
    for (int64_t i = first; i < end; ++i)
      want[first + next[digit_at{shift}.Digit(bench::mix(i))]++] = bench::mix(i);
  }
  const wl::buffer<unsigned> expected(want);
  const auto with = [&](const char* name, auto kernel) {
    return bench::launching(name, wl::config().grid(tiles).block(256), kernel, in.data(), count,
                            shift, out.data(), starts.data());
  };
  using by_ballots = cub::BlockRadixRankMatchEarlyCounts<256, 8, false>;
  using by_atomics = cub::BlockRadixRankMatchEarlyCounts<256, 8, false, cub::BLOCK_SCAN_WARP_SCANS,
                                                         cub::WARP_MATCH_ATOMIC_OR>;
  bench::measure(
      {{with("warpline", radix_partition::kernel),
        bench::fastest({with("cub", cub_partition<cub::BlockRadixRankMatch<256, 8, false>>),
                        with("cub", cub_partition<by_ballots>),
                        with("cub", cub_partition<by_atomics>)})},
       bench::zeroing(out),
       [&] {
         return bench::equal_words(out.data(), expected.data(), count) &&
                starts.to_host() == want_starts;
       },
       bench::l2::cold,
       1,
       bench::bound::copy,
       static_cast<double>((2 * in.bytes()) + starts.bytes())});
}

__global__ void __launch_bounds__(32 * moe_router::warps)
    cub_router(const float* __restrict__ logits, int64_t tokens, int* ids, float* weights) {
  using sorter = cub::WarpMergeSort<float, 8, 32, int>;
  using reducer = cub::WarpReduce<float>;
  __shared__ sorter::TempStorage sort_storage[moe_router::warps];
  __shared__ reducer::TempStorage reduce_storage[moe_router::warps];
  const auto warp = static_cast<int>(threadIdx.x / 32);
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int64_t token = (int64_t{blockIdx.x} * moe_router::warps) + warp;
  if (token >= tokens) return;
  float x[8];
  int indices[8];
  cub::LoadDirectBlockedVectorized(lane, const_cast<float*>(logits) + (token * experts), x);
  for (int i = 0; i < 8; ++i) indices[i] = (lane * 8) + i;
  sorter(sort_storage[warp]).StableSort(x, indices, cuda::std::greater<>{});
  const float top = __shfl_sync(~0U, x[0], 0);
  float sum = 0;
  for (float& logit : x) sum += logit = __expf(logit - top);
  sum = reducer(reduce_storage[warp]).Sum(sum);
  for (int i = 0; lane == 0 && i < chosen; ++i) {
    ids[(token * chosen) + i] = indices[i];
    weights[(token * chosen) + i] = x[i] / sum;
  }
}

/// Eight rounds of finding the largest by shuffles, and striking it out.
__global__ void __launch_bounds__(32 * moe_router::warps)
    shuffle_router(const float* __restrict__ logits, int64_t tokens, int* ids, float* weights) {
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int64_t token = (int64_t{blockIdx.x} * moe_router::warps) + (threadIdx.x / 32);
  if (token >= tokens) return;
  const auto row = reinterpret_cast<const wl::vec<float, 8>*>(logits + (token * experts))[lane];
  auto left = row;
  wl::indexed<float> own{0.0F, 0};
  float top = 0;
#pragma unroll
  for (int round = 0; round < chosen; ++round) {
    wl::indexed<float> best{left[0], lane * 8};
    for (int i = 1; i < 8; ++i) {
      if (left[i] > best.value) best = {left[i], (lane * 8) + i};
    }
    for (int d = 1; d < 32; d *= 2) {
      const wl::indexed other{__shfl_xor_sync(~0U, best.value, d),
                              __shfl_xor_sync(~0U, best.index, d)};
      if (other.value > best.value || (other.value == best.value && other.index < best.index))
        best = other;
    }
    if (round == 0) top = best.value;
    if (round == lane) own = best;
    for (int i = 0; i < 8; ++i) left[i] = (lane * 8) + i == best.index ? -INFINITY : left[i];
  }
  float sum = 0;
  for (const float logit : row) sum += __expf(logit - top);
  for (int d = 1; d < 32; d *= 2) sum += __shfl_xor_sync(~0U, sum, d);
  if (lane >= chosen) return;
  ids[(token * chosen) + lane] = own.index;
  weights[(token * chosen) + lane] = __expf(own.value - top) / sum;
}

void router(int64_t tokens) {
  std::vector<float> values(tokens * experts);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (8 * bench::unit_float(i)) - 4;
  std::vector<int> want_ids;
  std::vector<double> want_weights;
  for (const float* row = values.data(); row != values.data() + values.size(); row += experts) {
    std::vector<std::pair<float, int>> order;
    double sum = 0;
    for (int e = 0; e < experts; ++e) {
      order.emplace_back(-row[e], e);
      sum += std::exp(row[e]);
    }
    std::partial_sort(order.begin(), order.begin() + chosen, order.end());
    for (int i = 0; i < chosen; ++i) {
      want_ids.push_back(order[i].second);
      want_weights.push_back(std::exp(-order[i].first) / sum);
    }
  }
  const wl::buffer<float> logits(values);
  const wl::buffer<int> ids(tokens * chosen);
  const wl::buffer<float> weights(tokens * chosen);
  const auto how = wl::config().grid(tokens / moe_router::warps).block(32 * moe_router::warps);
  const auto with = [&](const char* name, auto kernel) {
    return bench::launching(name, how, kernel, logits.data(), tokens, ids.data(), weights.data());
  };
  bench::measure({{with("warpline", moe_router::kernel), with("cub", cub_router),
                   with("shuffles", shuffle_router)},
                  bench::zeroing(weights),
                  [&] {
                    const auto got = weights.to_host();
                    return ids.to_host() == want_ids &&
                           std::equal(got.begin(), got.end(), want_weights.begin(),
                                      [](float a, double b) { return std::abs(a - b) < 1e-5 * b; });
                  }});
}

const bench::family family([] {
  bench::add("radix_partition_u32/4096_keys", partition);
  for (const int tokens : {64, 16384})
    bench::add("moe_router_f32/" + std::to_string(tokens) + "_tokens", [=] { router(tokens); });
});

}  // namespace
