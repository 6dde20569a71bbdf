// Keyed addition and the mutex.
#include <cooperative_groups/reduce.h>

#include <cuda/semaphore>

#include "support/bench.cuh"

namespace {

enum class adder : unsigned char { keyed, plain, labeled };

/// The values are 0 and 1, so that sums up to 2^24 are exact in any order.
template <adder How>
__global__ void add_by_key(const unsigned* __restrict__ keys, const unsigned* __restrict__ values,
                           float* sums) {
  const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned key = keys[i];
  const auto x = static_cast<float>(values[i] >> 31);
  if constexpr (How == adder::keyed) {
    wl::atomic_add_keyed(&sums[key], x);
  } else if constexpr (How == adder::plain) {
    atomicAdd(&sums[key], x);
  } else {
    const auto equals =
        cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), key);
    const float total = cg::reduce(equals, x, cg::plus<float>{});
    if (equals.thread_rank() == 0) atomicAdd(&sums[key], total);
  }
}

void keyed_add(unsigned key_count) {
  constexpr size_t items = size_t{1} << 24;
  const auto keys = bench::random_words(items, key_count);
  const auto values = bench::random_words(items);
  std::vector<float> want(key_count);
  for (size_t i = 0; i < items; ++i)
    want[bench::mix(i) % key_count] += static_cast<float>(bench::mix(i) >> 31);
  const wl::buffer<float> sums(key_count);
  const auto with = [&](const char* name, auto kernel) {
    return bench::launching(name, wl::config().grid(items / 256).block(256), kernel, keys.data(),
                            values.data(), sums.data());
  };
  bench::measure(
      {{with("warpline", add_by_key<adder::keyed>), with("atomic_add", add_by_key<adder::plain>),
        with("labeled_partition", add_by_key<adder::labeled>)},
       bench::zeroing(sums),
       [&] { return sums.to_host() == want; },
       bench::l2::cold});
}

using mutex = wl::mutex<wl::scope::device>;
using semaphore = cuda::binary_semaphore<cuda::thread_scope_device>;

__global__ void with_lock(mutex* lock, int* counter) {
  lock->with_lock([&] { ++*counter; });
}

__global__ void with_guard(mutex* lock, int* counter) {
  const wl::lock_guard guard(*lock);
  ++*counter;
}

__global__ void make_semaphore(semaphore* lock) { new (lock) semaphore(1); }

__global__ void with_semaphore(semaphore* lock, int* counter) {
  lock->acquire();
  ++*counter;
  lock->release();
}

void contended_mutex() {
  const wl::workspace<mutex> lock;
  const wl::buffer<semaphore> theirs(1);
  wl::launch(wl::config(), make_semaphore, theirs.data());
  const wl::buffer<int> counter(1);
  const auto how = wl::config().grid(132).block(64);
  bench::measure(
      {{bench::launching("warpline", how, with_lock, lock.get(), counter.data()),
        bench::launching("warpline_guard", how, with_guard, lock.get(), counter.data()),
        bench::launching("binary_semaphore", how, with_semaphore, theirs.data(), counter.data())},
       bench::zeroing(counter),
       [&] { return counter.to_host()[0] == 8448; },
       bench::l2::cold});
}

const bench::family family([] {
  bench::add("keyed_add_f32/4_keys", [] { keyed_add(4); });
  bench::add("keyed_add_f32/32_keys", [] { keyed_add(32); });
  bench::add("keyed_add_f32/1Mi_keys", [] { keyed_add(1 << 20); });
  bench::add("mutex/8448_threads", contended_mutex);
});

}  // namespace
