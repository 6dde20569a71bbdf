// The split barrier: its round trip, and what it gains on uneven work.
#include <cuda/barrier>

#include "support/bench.cuh"

namespace {

constexpr int threads = 256;
constexpr int rounds = 4096;

struct our_barrier {
  using shared = wl::barrier;
  template <class Between>
  __device__ static void cross(shared& bar, Between between) {
    const auto token = bar.arrive();
    between();
    bar.wait(token);
  }
  __device__ static void init(shared& bar) { bar.init(cg::this_thread_block()); }
};

struct cuda_barrier {
  using type = cuda::barrier<cuda::thread_scope_block>;
  struct shared {
    alignas(type) char bytes[sizeof(type)];
  };
  template <class Between>
  __device__ static void cross(shared& storage, Between between) {
    auto& bar = reinterpret_cast<type&>(storage);
    auto token = bar.arrive();
    between();
    bar.wait(cuda::std::move(token));
  }
  __device__ static void init(shared& storage) {
    if (threadIdx.x == 0) new (&storage) type(threads);
    __syncthreads();
  }
};

/// The independent work goes before the barrier or after it.
template <bool WorkFirst>
struct whole_barrier {
  using shared = int;
  template <class Between>
  __device__ static void cross(shared&, Between between) {
    if (WorkFirst) between();
    __syncthreads();
    if (!WorkFirst) between();
  }
  __device__ static void init(shared&) {}
};

__host__ __device__ unsigned churn(unsigned x, int steps) {
  for (int i = 0; i < steps; ++i) x = (x * x) + 12345;
  return x;
}

/// Now and then, at random, a warp has work in one of the two places of a round.
__host__ __device__ bool busy(unsigned round, unsigned thread, unsigned place) {
  const unsigned x = ((round * 16) + (thread / 32 * 2) + place) * 0x9e3779b1U;
  return (x ^ (x >> 15)) * 0x85ebca6bU >> 28 == 0;
}

/// Each round a thread passes a value on. Work before that delays the others; work after it need
/// not.
template <class Barrier, int Steps>
__global__ void __launch_bounds__(threads) pass_values(unsigned* out) {
  __shared__ typename Barrier::shared bar;
  __shared__ unsigned values[2][threads];
  Barrier::init(bar);
  unsigned passed = threadIdx.x;
  unsigned own = threadIdx.x;
  // Where a short loop happens to lie in the instruction cache would move a bare round trip by 2%.
  constexpr int unrolled = Steps == 0 ? 16 : 2;
#pragma unroll unrolled
  for (unsigned round = 0; round < rounds; ++round) {
    values[round % 2][threadIdx.x] =
        (busy(round, threadIdx.x, 0) ? churn(passed, Steps) : passed) + round;
    Barrier::cross(bar, [&] { own = busy(round, threadIdx.x, 1) ? churn(own, Steps) : own; });
    passed = values[round % 2][(threadIdx.x + 33) % threads];
  }
  out[threadIdx.x] = passed + own;
}

template <int Steps>
void split_barrier() {
  std::vector<unsigned> passed(threads);
  for (unsigned t = 0; t < threads; ++t) passed[t] = t;
  std::vector<unsigned> want = passed;
  for (unsigned round = 0; round < rounds; ++round) {
    for (unsigned t = 0; t < threads; ++t) {
      if (busy(round, t, 0)) passed[t] = churn(passed[t], Steps);
      if (busy(round, t, 1)) want[t] = churn(want[t], Steps);
      passed[t] += round;
    }
    std::rotate(passed.begin(), passed.begin() + 33, passed.end());
  }
  for (unsigned t = 0; t < threads; ++t) want[t] += passed[t];

  const wl::buffer<unsigned> out(threads);
  const auto with = [&](const char* name, auto kernel) {
    return bench::launching(name, wl::config().block(threads), kernel, out.data());
  };
  bench::measure({{with("warpline", pass_values<our_barrier, Steps>),
                   with("cuda_barrier", pass_values<cuda_barrier, Steps>),
                   with("syncthreads", pass_values<whole_barrier<false>, Steps>),
                   with("syncthreads_last", pass_values<whole_barrier<true>, Steps>)},
                  bench::zeroing(out),
                  [&] { return out.to_host() == want; },
                  bench::l2::warm,
                  rounds});
}

const bench::family family([] {
  bench::add("split_barrier/256", split_barrier<0>);
  bench::add("split_barrier/256_uneven_work", split_barrier<256>);
});

}  // namespace
