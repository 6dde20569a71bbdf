// Scans, sorts and selections of several items a thread, in registers.
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>

#include <algorithm>

#include "support/chain.cuh"

namespace {

template <class T, int N>
using array = cuda::std::array<T, N>;

/// Each thread holds `N` random integers, which one multiply-add each stirs between calls.
/// `Derived::apply` changes the whole sequence on the host.
template <class Derived, int Threads, int N>
struct sequence : bench::long_call {
  using value = array<int, N>;
  static constexpr int threads = Threads;
  __host__ __device__ static value start(unsigned rank) {
    value x;
    for (int i = 0; i < N; ++i) x[i] = static_cast<int>(bench::mix((rank * N) + i));
    return x;
  }
  __host__ __device__ static value feed(value result, const value& own) {
    for (int i = 0; i < N; ++i)
      result[i] = static_cast<int>((static_cast<unsigned>(result[i]) * 0x9e3779b1U) + own[0]);
    return result;
  }
  static std::vector<value> reference(std::vector<value> values) {
    std::vector<int> all;
    for (const value& x : values) all.insert(all.end(), x.begin(), x.end());
    Derived::apply(all);
    for (int i = 0; i < Threads * N; ++i) values[i / N][i % N] = all[i];
    return values;
  }
  static bool close(const value& a, const value& b) { return a == b; }
};

template <int Threads, int N>
struct sorting : sequence<sorting<Threads, N>, Threads, N> {
  static void apply(std::vector<int>& keys) { std::sort(keys.begin(), keys.end()); }
};

/// The values are the keys' positions. They are added to the keys afterwards.
template <int Threads, int N>
struct sorting_pairs : sequence<sorting_pairs<Threads, N>, Threads, N> {
  static void apply(std::vector<int>& keys) {
    std::vector<std::pair<int, int>> pairs;
    pairs.reserve(keys.size());
    for (const int key : keys) pairs.emplace_back(key, static_cast<int>(pairs.size()));
    std::sort(pairs.begin(), pairs.end());
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = pairs[i].first ^ pairs[i].second;
  }
};

struct scanning : sequence<scanning, 256, 8>, bench::fully_resident {
  static constexpr int length = 512;
  static void apply(std::vector<int>& x) {
    unsigned sum = 0;
    for (int& each : x) sum += std::exchange(each, static_cast<int>(sum));
  }
};

/// Gives `Call` the items, and the values of a sort of pairs if `Pairs`.
template <class Call, int Threads, bool Pairs = false>
struct on_items : Call {
  template <class Array, int N = cuda::std::tuple_size_v<Array>>
  __device__ Array operator()(Array x) const {
    wl::items<int, N> keys;
    wl::items<int, N> values;
    for (int i = 0; i < N; ++i) {
      keys[i] = x[i];
      values[i] = static_cast<int>(threadIdx.x % Threads * N) + i;
    }
    if constexpr (Pairs) {
      Call::template run<Threads>(keys, values);
    } else {
      Call::template run<Threads>(keys);
    }
    for (int i = 0; i < N; ++i) x[i] = Pairs ? keys[i] ^ values[i] : keys[i];
    return x;
  }
};

template <int Threads>
__device__ auto group_of() {
  if constexpr (Threads == 32) {
    return cg::tiled_partition<32>(cg::this_thread_block());
  } else {
    return wl::block_team<Threads / 32>();
  }
}

template <class... Values>
using cub_value = std::conditional_t<sizeof...(Values) == 0, cub::NullType, int>;

struct our_sort {
  static constexpr const char* name = "warpline";
  template <int Threads, class... Items>
  __device__ static void run(Items&... x) {
    wl::stable_sort(group_of<Threads>(), x...);
  }
};

/// On a `thread_block`, whose size the compiler does not know.
struct our_block_sort {
  static constexpr const char* name = "warpline_any_block";
  template <int Threads, class... Items>
  __device__ static void run(Items&... x) {
    wl::stable_sort(cg::this_thread_block(), x...);
  }
};

struct cub_warp_sort {
  static constexpr const char* name = "cub";
  template <int Threads, int N, class... Values>
  __device__ static void run(wl::items<int, N>& keys, Values&... values) {
    using sorter = cub::WarpMergeSort<int, N, 32, cub_value<Values...>>;
    __shared__ typename sorter::TempStorage storage[8];
    sorter(storage[threadIdx.x / 32]).Sort(keys.elements, values.elements..., cuda::std::less<>{});
  }
};

struct cub_merge {
  static constexpr const char* name = "cub_merge";
  template <int Threads, int N, class... Values>
  __device__ static void run(wl::items<int, N>& keys, Values&... values) {
    using sorter = cub::BlockMergeSort<int, Threads, N, cub_value<Values...>>;
    __shared__ typename sorter::TempStorage storage;
    sorter(storage).Sort(keys.elements, values.elements..., cuda::std::less<>{});
  }
};

struct cub_radix {
  static constexpr const char* name = "cub_radix";
  template <int Threads, int N, class... Values>
  __device__ static void run(wl::items<int, N>& keys, Values&... values) {
    using sorter = cub::BlockRadixSort<int, Threads, N, cub_value<Values...>>;
    __shared__ typename sorter::TempStorage storage;
    sorter(storage).Sort(keys.elements, values.elements...);
    __syncthreads();
  }
};

struct our_scan {
  static constexpr const char* name = "warpline";
  wl::team<8, 0, 1> team;
  __device__ our_scan() : team(wl::block_team<8>()) {}
  template <int Threads>
  __device__ void run(wl::items<int, 8>& x) const {
    x = wl::exclusive_scan(team, x, 0, wl::plus{});
  }
};

struct our_block_scan {
  static constexpr const char* name = "warpline_any_block";
  template <int Threads>
  __device__ static void run(wl::items<int, 8>& x) {
    x = wl::exclusive_scan(cg::this_thread_block(), x, 0, wl::plus{});
  }
};

template <cub::BlockScanAlgorithm Algorithm>
struct cub_scan {
  static constexpr const char* name =
      Algorithm == cub::BLOCK_SCAN_WARP_SCANS ? "cub_warp_scans" : "cub";
  template <int Threads>
  __device__ static void run(wl::items<int, 8>& x) {
    using scanner = cub::BlockScan<int, Threads, Algorithm>;
    __shared__ typename scanner::TempStorage storage;
    scanner(storage).ExclusiveSum(x.elements, x.elements);
    __syncthreads();
  }
};

/// The best 8 of 256 floats. A digest of their values and indices changes the next round's floats.
struct selecting : bench::long_call {
  struct value {
    array<float, 8> scores;
    unsigned digest;
  };
  static constexpr int threads = 32;
  static constexpr int length = 128;
  __host__ __device__ static value start(unsigned rank) {
    value x{};
    for (int i = 0; i < 8; ++i) x.scores[i] = bench::unit_float((rank * 8) + i) - 0.5F;
    return x;
  }
  __host__ __device__ static value feed(const value& result, value own) {
    const auto salt = static_cast<float>((result.digest % 1024) + 1);
    for (int i = 0; i < 8; ++i) own.scores[i] *= i % 2 == 0 ? salt : -salt;
    return own;
  }
  __host__ __device__ static unsigned digested(unsigned digest, float score, int index) {
    return (digest * 31) + (cuda::std::bit_cast<unsigned>(score) ^ index);
  }
  static std::vector<value> reference(const std::vector<value>& values) {
    std::vector<std::pair<float, int>> pairs;
    pairs.reserve(256);
    for (int i = 0; i < 256; ++i) pairs.emplace_back(-values[i / 8].scores[i % 8], i);
    std::sort(pairs.begin(), pairs.end());
    value result{};
    for (int i = 0; i < 8; ++i)
      result.digest = digested(result.digest, -pairs[i].first, pairs[i].second);
    return std::vector<value>(32, result);
  }
  static bool close(const value& a, const value& b) { return a.digest == b.digest; }
};

struct our_top_k {
  static constexpr const char* name = "warpline";
  __device__ selecting::value operator()(const selecting::value& x) const {
    wl::items<float, 8> scores;
    for (int i = 0; i < 8; ++i) scores[i] = x.scores[i];
    const auto best = wl::top_k<8>(group_of<32>(), scores);
    selecting::value result{};
    for (int i = 0; i < 8; ++i)
      result.digest = selecting::digested(result.digest, best[i].value, best[i].index);
    return result;
  }
};

struct cub_top_k {
  static constexpr const char* name = "cub";
  __device__ selecting::value operator()(const selecting::value& x) const {
    using sorter = cub::WarpMergeSort<float, 8, 32, int>;
    __shared__ sorter::TempStorage storage[8];
    float scores[8];
    int indices[8];
    for (int i = 0; i < 8; ++i) {
      scores[i] = x.scores[i];
      indices[i] = static_cast<int>(threadIdx.x % 32 * 8) + i;
    }
    sorter(storage[threadIdx.x / 32]).Sort(scores, indices, cuda::std::greater<>{});
    selecting::value result{};
    for (int i = 0; i < 8; ++i)
      result.digest = selecting::digested(result.digest, scores[i], indices[i]);
    result.digest = __shfl_sync(~0U, result.digest, 0);
    return result;
  }
};

template <template <int, int> class Problem, int Threads, int N, class... Calls>
void add_sort(const std::string& name) {
  constexpr bool pairs = std::is_same_v<Problem<Threads, N>, sorting_pairs<Threads, N>>;
  bench::add(name + "/" + std::to_string(Threads * N),
             bench::throughput<Problem<Threads, N>, on_items<Calls, Threads, pairs>...>);
}

const bench::family family([] {
  add_sort<sorting, 32, 1, our_sort, cub_warp_sort>("warp_sort_i32");
  add_sort<sorting, 32, 8, our_sort, cub_warp_sort>("warp_sort_i32");
  add_sort<sorting_pairs, 32, 4, our_sort, cub_warp_sort>("warp_sort_pairs_i32");
  add_sort<sorting, 256, 8, our_sort, our_block_sort, cub_merge, cub_radix>("block256_sort_i32");
  add_sort<sorting, 256, 12, our_sort, cub_merge, cub_radix>("block256_sort_i32");
  add_sort<sorting_pairs, 256, 8, our_sort, cub_merge, cub_radix>("block256_sort_pairs_i32");
  bench::add("warp_top_k_f32/8_of_256", bench::throughput<selecting, our_top_k, cub_top_k>);
  bench::add("block256_scan_i32x8/throughput",
             bench::throughput<scanning, on_items<our_scan, 256>, on_items<our_block_scan, 256>,
                               on_items<cub_scan<cub::BLOCK_SCAN_WARP_SCANS>, 256>,
                               on_items<cub_scan<cub::BLOCK_SCAN_RAKING_MEMOIZE>, 256>>);
});

}  // namespace
