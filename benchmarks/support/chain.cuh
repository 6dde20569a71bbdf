// Times a collective as a chain of calls in which each result feeds the next.
//
// One group alone shows its latency; a full GPU shows its throughput. A problem has:
//   value, threads (of a group), `start(rank)`, `feed(result, own start)`,
//   `reference(all members' inputs)` giving all their results, and `close(got, want)`.
// An implementation has a name and a device `operator()(value)`.
#pragma once

#include <cmath>
#include <numeric>

#include "support/bench.cuh"

namespace bench {

/// The base of a problem whose calls hold several items a thread. Its chain has `length` calls and
/// is not unrolled, so that it stays in the instruction cache. Its blocks come in several waves, so
/// that a contender with more registers does not end on a nearly empty GPU.
struct long_call {
  static constexpr int length = 48;
  static constexpr int waves = 6;
};

/// The base of a problem whose contenders all get launch bounds that let their blocks fill an SM.
struct fully_resident {};

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900
inline constexpr int full_blocks = 8;
#else
inline constexpr int full_blocks = 4;
#endif

template <class Problem>
inline constexpr bool is_long = std::is_base_of_v<long_call, Problem>;

template <class Problem, class Implementation>
__device__ __forceinline__ void run_chain(int length, typename Problem::value* out) {
  Implementation call;
  const auto own = Problem::start(cg::this_grid().thread_rank() % Problem::threads);
  auto result = own;
  constexpr int unrolled = is_long<Problem> ? 1 : 8;
#pragma unroll unrolled
  for (int i = 0; i < length; ++i) result = call(Problem::feed(result, own));
  out[cg::this_grid().thread_rank()] = result;
}

template <class Problem, class Implementation>
__global__ void chain(int length, typename Problem::value* out) {
  run_chain<Problem, Implementation>(length, out);
}

template <class Problem, class Implementation>
__global__ void __launch_bounds__(256, full_blocks)
    bounded_chain(int length, typename Problem::value* out) {
  run_chain<Problem, Implementation>(length, out);
}

template <class Problem, class Implementation>
auto chain_kernel() {
  if constexpr (std::is_base_of_v<fully_resident, Problem>) {
    return bounded_chain<Problem, Implementation>;
  } else {
    return chain<Problem, Implementation>;
  }
}

template <class Problem, class... Implementations>
void time_chain(const wl::config& how, int64_t threads, int length, double groups) {
  using value = typename Problem::value;
  std::vector<value> want(Problem::threads);
  for (int rank = 0; rank < Problem::threads; ++rank) want[rank] = Problem::start(rank);
  for (int i = 0; i < length; ++i) {
    for (int rank = 0; rank < Problem::threads; ++rank)
      want[rank] = Problem::feed(want[rank], Problem::start(rank));
    want = Problem::reference(want);
  }
  const wl::buffer<value> out(threads);
  const auto verify = [&] {
    const auto got = out.to_host();
    for (size_t i = 0; i < got.size(); ++i) {
      if (!Problem::close(got[i], want[i % want.size()])) return false;
    }
    return true;
  };
  measure({{launching(Implementations::name, how, chain_kernel<Problem, Implementations>(), length,
                      out.data())...},
           zeroing(out),
           verify,
           l2::warm,
           length * groups});
}

/// The time of one call.
template <class Problem, class... Implementations>
void latency() {
  time_chain<Problem, Implementations...>(wl::config().block(Problem::threads), Problem::threads,
                                          16384, 1);
}

/// The time for which one call occupies an SM.
template <class Problem, class... Implementations>
void throughput() {
  int length = 2048;
  int per_sm = wl::facts().threads_per_sm;
  if constexpr (is_long<Problem>) {
    length = Problem::length;
    per_sm *= Problem::waves;
  }
  const int threads = per_sm * wl::facts().sms;
  const int groups = per_sm / Problem::threads;
  time_chain<Problem, Implementations...>(wl::config().block(256).grid(threads / 256), threads,
                                          length, groups);
}

/// The base of a problem in which every member gets `Derived::combine` of all inputs.
template <class Derived, class T, int Threads>
struct reduction {
  using value = T;
  static constexpr int threads = Threads;
  static std::vector<T> reference(const std::vector<T>& values) {
    return std::vector<T>(
        Threads, std::accumulate(values.begin() + 1, values.end(), values[0], Derived::combine));
  }
  static bool close(const T& a, const T& b) { return a == b; }
};

/// Half of the last mean is fed back, so rounding errors die away.
template <int Threads>
struct float_sum : reduction<float_sum<Threads>, float, Threads> {
  __host__ __device__ static float start(unsigned rank) { return unit_float(rank); }
  __host__ __device__ static float feed(float result, float own) {
    return fmaf(result, 0.5F / Threads, own);
  }
  static float combine(float a, float b) { return a + b; }
  static bool close(float a, float b) { return std::abs(a - b) <= 2e-5F * b; }
};

}  // namespace bench
