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

struct whole_barrier {
  using shared = int;
  template <class Between>
  __device__ static void cross(shared&, Between between) {
    __syncthreads();
    between();
  }
  __device__ static void init(shared&) {}
};

__host__ __device__ unsigned churn(unsigned x, int steps) {
  for (int i = 0; i < steps; ++i) x = (x * x) + 12345;
  return x;
}

/// Each round a thread passes a value on. One warp has `Steps` of work before it can; the others
/// have as much that needs no barrier.
template <class Barrier, int Steps>
__global__ void __launch_bounds__(threads) pass_values(unsigned* out) {
  __shared__ typename Barrier::shared bar;
  __shared__ unsigned values[2][threads];
  Barrier::init(bar);
  unsigned passed = threadIdx.x;
  unsigned own = threadIdx.x;
#pragma unroll 2
  for (unsigned round = 0; round < rounds; ++round) {
    const bool slow = threadIdx.x / 32 == round / 64 % 8;
    values[round % 2][threadIdx.x] = (slow ? churn(passed, Steps) : passed) + round;
    Barrier::cross(bar, [&] { own = slow ? own : churn(own, Steps); });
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
      unsigned& worked = t / 32 == round / 64 % 8 ? passed[t] : want[t];
      worked = churn(worked, Steps);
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
                   with("syncthreads", pass_values<whole_barrier, Steps>)},
                  bench::zeroing(out),
                  [&] { return out.to_host() == want; },
                  bench::l2::warm,
                  rounds});
}

const bench::family family([] {
  bench::add("split_barrier/256", split_barrier<0>);
  bench::add("split_barrier/256_uneven_work", split_barrier<64>);
});

}  // namespace
