// Warp and block reductions and scans. Every thread needs the result, so CUB's are broadcast.
#include <cooperative_groups/reduce.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include <cmath>
#include <numeric>

#include "support/chain.cuh"
#include "support/newer_cub.cuh"

namespace {

using bench::reduction;
using floats8 = cuda::std::array<float, 8>;
using pair = wl::indexed<float>;

template <class T, int Threads>
struct integer_sum : reduction<integer_sum<T, Threads>, T, Threads> {
  __host__ __device__ static T start(unsigned rank) {
    return static_cast<T>(bench::mix(rank) * 0x100000001ULL);
  }
  __host__ __device__ static T feed(T result, T own) { return result ^ own; }
  static T combine(T a, T b) { return static_cast<T>(static_cast<uint64_t>(a) + b); }
};

template <int Threads>
struct float_max : reduction<float_max<Threads>, float, Threads> {
  __host__ __device__ static float start(unsigned rank) { return bench::unit_float(rank) - 0.5F; }
  __host__ __device__ static float feed(float result, float own) { return own - result; }
  static float combine(float a, float b) { return std::max(a, b); }
};

struct float_argmax : reduction<float_argmax, pair, 32> {
  __host__ __device__ static pair start(unsigned rank) {
    return {bench::unit_float(rank), static_cast<int>(rank)};
  }
  __host__ __device__ static pair feed(pair result, pair own) {
    return {result.index == own.index ? result.value - 1 : own.value, own.index};
  }
  static pair combine(pair a, pair b) { return b.value > a.value ? b : a; }
  static bool close(pair a, pair b) { return a.value == b.value && a.index == b.index; }
};

struct float_sums8 : reduction<float_sums8, floats8, 32> {
  using one = bench::float_sum<32>;
  __host__ __device__ static floats8 start(unsigned rank) {
    floats8 x;
    for (unsigned i = 0; i < 8; ++i) x[i] = one::start((rank * 8) + i);
    return x;
  }
  __host__ __device__ static floats8 feed(floats8 result, const floats8& own) {
    for (int i = 0; i < 8; ++i) result[i] = one::feed(result[i], own[i]);
    return result;
  }
  static floats8 combine(floats8 a, const floats8& b) {
    for (int i = 0; i < 8; ++i) a[i] += b[i];
    return a;
  }
  static bool close(const floats8& a, const floats8& b) {
    return std::equal(a.begin(), a.end(), b.begin(), one::close);
  }
};

struct integer_scan : integer_sum<int, 256> {
  static std::vector<int> reference(std::vector<int> values) {
    std::exclusive_scan(values.begin(), values.end(), values.begin(), 0, combine);
    return values;
  }
};

__device__ auto this_warp() { return cg::tiled_partition<32>(cg::this_thread_block()); }

template <class Op>
struct our_warp {
  static constexpr const char* name = "warpline";
  template <class T>
  __device__ T operator()(T x) const {
    return wl::reduce(this_warp(), x, Op{});
  }
};

template <class Op>
struct our_block {
  static constexpr const char* name = "warpline";
  template <class T>
  __device__ T operator()(T x) const {
    return wl::reduce(cg::this_thread_block(), x, Op{});
  }
};

template <class Op>
struct cg_warp {
  static constexpr const char* name = "cg";
  template <class T>
  __device__ T operator()(T x) const {
    return cg::reduce(this_warp(), x, Op{});
  }
};

struct float_larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <class Op>
struct shuffle_warp {
  static constexpr const char* name = "shuffle";
  template <class T>
  __device__ T operator()(T x) const {
    for (int d = 16; d > 0; d /= 2) x = Op{}(x, __shfl_xor_sync(~0U, x, d));
    return x;
  }
};

template <class T, class Call>
__device__ T with_cub_warp(Call call) {
  __shared__ typename cub::WarpReduce<T>::TempStorage storage[8];
  return call(cub::WarpReduce<T>(storage[threadIdx.x / 32]));
}

struct cub_warp_sum {
  static constexpr const char* name = "cub";
  template <class T>
  __device__ T operator()(T x) const {
    x = with_cub_warp<T>([&](auto reducer) { return reducer.Sum(x); });
    // With redux, CUB's 32-bit integer sum is in every lane already.
    return std::is_same_v<T, int> && WARPLINE_ARCH >= 800 ? x : __shfl_sync(~0U, x, 0);
  }
  __device__ floats8 operator()(floats8 x) const {
    for (float& element : x) element = (*this)(element);
    return x;
  }
};

#if CCCL_VERSION >= 3004000
struct cub_one_by_one : cub_warp_sum {
  static constexpr const char* name = "cub_one_by_one";
};
#endif

struct cub_warp_max {
  static constexpr const char* name = "cub";
  __device__ float operator()(float x) const {
    return __shfl_sync(~0U, with_cub_warp<float>([&](auto reducer) {
      return reducer.Reduce(x, bench::cub_maximum{});
    }),
                       0);
  }
  __device__ pair operator()(pair x) const {
    using keyed = cub::KeyValuePair<int, float>;
    const keyed best = with_cub_warp<keyed>(
        [&](auto reducer) { return reducer.Reduce(keyed(x.index, x.value), cub::ArgMax{}); });
    return {__shfl_sync(~0U, best.value, 0), __shfl_sync(~0U, best.key, 0)};
  }
};

constexpr const char* cub_name(cub::BlockReduceAlgorithm algorithm) {
  if (algorithm == cub::BLOCK_REDUCE_WARP_REDUCTIONS) return "cub";
  return algorithm == cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY ? "cub_raking" : "cub_atomic";
}

/// The barrier of the broadcast also makes the storage safe to reuse.
template <class Op, cub::BlockReduceAlgorithm Algorithm = cub::BLOCK_REDUCE_WARP_REDUCTIONS>
struct cub_block {
  static constexpr const char* name = cub_name(Algorithm);
  __device__ float operator()(float x) const {
    using reducer = cub::BlockReduce<float, 256, Algorithm>;
    __shared__ typename reducer::TempStorage storage;
    __shared__ float result;
    x = std::is_same_v<Op, cuda::std::plus<>> ? reducer(storage).Sum(x)
                                              : reducer(storage).Reduce(x, Op{});
    if (threadIdx.x == 0) result = x;
    __syncthreads();
    return result;
  }
};

struct our_scan {
  static constexpr const char* name = "warpline";
  __device__ int operator()(int x) const {
    return wl::exclusive_scan(cg::this_thread_block(), x, 0, wl::plus{});
  }
};

struct cub_scan {
  static constexpr const char* name = "cub";
  __device__ int operator()(int x) const {
    using scanner = cub::BlockScan<int, 256, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ scanner::TempStorage storage;
    scanner(storage).ExclusiveSum(x, x);
    __syncthreads();
    return x;
  }
};

template <class Problem, class... Implementations>
void add_both(const std::string& name) {
  bench::add(name + "/latency", bench::latency<Problem, Implementations...>);
  bench::add(name + "/throughput", bench::throughput<Problem, Implementations...>);
}

const bench::family family([] {
  using add = cuda::std::plus<>;
  constexpr auto raking = cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY;
  add_both<integer_sum<int, 32>, our_warp<wl::plus>, cub_warp_sum, cg_warp<cg::plus<int>>,
           shuffle_warp<add>>("warp_sum_i32");
  add_both<bench::float_sum<32>, our_warp<wl::plus>, cub_warp_sum, cg_warp<cg::plus<float>>>(
      "warp_sum_f32");
  add_both<float_max<32>, our_warp<wl::maximum>, cub_warp_max, cg_warp<cg::greater<float>>,
           shuffle_warp<float_larger>>("warp_max_f32");
  add_both<integer_sum<uint64_t, 32>, our_warp<wl::plus>, cub_warp_sum,
           cg_warp<cg::plus<uint64_t>>>("warp_sum_u64");
  add_both<float_argmax, our_warp<wl::arg_maximum>, cub_warp_max>("warp_argmax_f32");
  using our_sums8 = our_warp<decltype(wl::elementwise(wl::plus{}))>;
#if CCCL_VERSION >= 3004000
  add_both<float_sums8, our_sums8, bench::cub_batched_sums, cub_one_by_one>("warp_sum_f32x8");
#else
  add_both<float_sums8, our_sums8, cub_warp_sum>("warp_sum_f32x8");
#endif
  add_both<float_max<256>, our_block<wl::maximum>, cub_block<bench::cub_maximum>,
           cub_block<bench::cub_maximum, raking>>("block256_max_f32");
#if CCCL_VERSION >= 3005000
  // Its warps add in whichever order they arrive, so its bits vary from run to run. Ours do not.
  constexpr auto atomic = cub::BLOCK_REDUCE_WARP_REDUCTIONS_NONDETERMINISTIC;
  add_both<bench::float_sum<256>, our_block<wl::plus>, cub_block<add>, cub_block<add, raking>,
           cub_block<add, atomic>>("block256_sum_f32");
#else
  add_both<bench::float_sum<256>, our_block<wl::plus>, cub_block<add>, cub_block<add, raking>>(
      "block256_sum_f32");
#endif
  add_both<integer_scan, our_scan, cub_scan>("block256_scan_i32");
});

}  // namespace
