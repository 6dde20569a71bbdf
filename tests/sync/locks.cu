// The mutex, the flag and the grid barrier.
#include <thread>

#include "support/test.cuh"

namespace {

using Mutex = gpu_test;
using Flag = gpu_test;
using GridBarrier = gpu_test;
using device_mutex = wl::mutex<wl::scope::device>;

enum class form : unsigned char { with_lock, guard, group };

__global__ void increment(form how, device_mutex* lock, int* counter) {
  if (how == form::with_lock) {
    lock->with_lock([&] { ++*counter; });
  } else if (how == form::guard) {
    const wl::lock_guard guard(*lock);
    ++*counter;
  } else {
    const wl::lock_guard guard(cg::this_thread_block(), *lock);
    ++counter[(threadIdx.x + blockIdx.x) % blockDim.x];
  }
}

TEST_F(Mutex, GuardsAPlainIncrementFromEveryLane) {
  const wl::workspace<device_mutex> lock;
  const int count = light() ? 2 : 264;
  for (const form how : {form::with_lock, form::guard}) {
    const wl::buffer<int> counter(1);
    run(blocks(count, 256), increment, how, lock.get(), counter.data());
    EXPECT_EQ(counter.to_host()[0], count * 256);
  }
  const wl::buffer<int> counters(256);
  run(blocks(count, 256), increment, form::group, lock.get(), counters.data());
  EXPECT_EQ(counters.to_host(), std::vector<int>(256, count));
}

__global__ void increment_shared(int* out) {
  __shared__ wl::mutex<wl::scope::block> locks[2];
  __shared__ int counters[2];
  const unsigned mine = threadIdx.x % 2;
  if (threadIdx.x < 2) counters[mine] = 0;
  for (auto& lock : poisoned(locks)) lock.init(cg::this_thread_block());
  locks[mine].with_lock([&] { ++counters[mine]; });
  {
    const wl::lock_guard guard(locks[mine]);
    ++counters[mine];
  }
  __syncthreads();
  if (threadIdx.x < 2) out[mine] = counters[mine];
}

TEST_F(Mutex, LanesOfAWarpMayWantDifferentLocks) {
  const wl::buffer<int> out(2);
  run(blocks(1, 101), increment_shared, out.data());
  EXPECT_EQ(out.to_host(), (std::vector<int>{102, 100}));
}

/// Block 0 holds the lock while the others join the queue, last block first.
__global__ void queue_up(device_mutex* lock, int* log) {
  const auto wait_for_tickets = [&](unsigned drawn) {
    while (*reinterpret_cast<volatile unsigned*>(lock) != drawn) delay(100);  // Its first word.
  };
  if (blockIdx.x > 0) wait_for_tickets(gridDim.x - blockIdx.x);
  const wl::lock_guard guard(*lock);
  if (blockIdx.x == 0) wait_for_tickets(gridDim.x);
  log[++log[0]] = static_cast<int>(blockIdx.x);
}

TEST_F(Mutex, ServesInOrderOfArrival) {
  const wl::workspace<device_mutex> lock;
  const wl::buffer<int> log(6);
  run(blocks(5, 1).cooperative(), queue_up, lock.get(), log.data());
  EXPECT_EQ(log.to_host(), (std::vector<int>{5, 0, 4, 3, 2, 1}));
}

/// A baton goes round the blocks, each of which adds one to every value.
template <wl::scope Scope>
__global__ void relay(int laps, wl::flag<Scope>* baton, int* values) {
  const auto block = cg::this_thread_block();
  for (unsigned turn = blockIdx.x; turn < laps * gridDim.x; turn += gridDim.x) {
    baton->await(block, turn);
    jitter(turn);
    ++values[(threadIdx.x + turn) % blockDim.x];
    baton->publish(block, turn + 1);
  }
}

template <wl::scope Scope>
void expect_relay(const wl::config& how, int count) {
  const wl::workspace<wl::flag<Scope>> baton;
  const wl::buffer<int> values(128);
  const int laps = repetitions(200);
  run(how, relay<Scope>, laps, baton.get(), values.data());
  EXPECT_EQ(values.to_host(), std::vector<int>(128, laps * count));
}

TEST_F(Flag, CarriesAGroupsWritesAtEveryScope) {
  expect_relay<wl::scope::block>(blocks(1, 128), 1);
  const int cluster = compiled_arch() >= 90 ? 4 : 1;
  expect_relay<wl::scope::cluster>(blocks(cluster, 128).cluster(cluster), cluster);
  expect_relay<wl::scope::device>(blocks(8, 128).cooperative(), 8);
}

__global__ void within_block(int* out) {
  __shared__ wl::flag<wl::scope::block> ready;
  __shared__ int value;
  poisoned(ready).init(cg::this_thread_block());
  if (threadIdx.x == 40) {
    delay(5000);
    value = 7;
    ready.publish();
  }
  ready.await();
  out[threadIdx.x] = ready.try_await(2) ? -1 : value;
}

TEST_F(Flag, InSharedMemory) {
  const wl::buffer<int> out(64);
  run(blocks(1, 64), within_block, out.data());
  EXPECT_EQ(out.to_host(), std::vector<int>(64, 7));
}

struct mailbox {
  wl::flag<wl::scope::system> ready;
  int value;
};

__global__ void tell_host(mailbox* box) {
  delay(1'000'000);
  box->value = 42;
  box->ready.publish();
}

TEST_F(Flag, ReachesTheHost) {
  mailbox* box = nullptr;
  wl::check(cudaMallocHost(&box, sizeof(mailbox)));
  *box = {};
  wl::launch(blocks(1, 1), tell_host, box);
  while (__atomic_load_n(reinterpret_cast<unsigned*>(&box->ready), __ATOMIC_ACQUIRE) == 0 &&
         cudaStreamQuery(nullptr) == cudaErrorNotReady) {
    std::this_thread::yield();
  }
  EXPECT_EQ(box->value, 42);
  wl::synchronize();
  cudaGetLastError();
  wl::check(cudaFreeHost(box));
}

/// Every phase, each block checks that its neighbour's last thread has counted as far as its own.
__global__ void count_in_step(wl::grid_barrier* shared, int phases, unsigned* counts, int* wrong) {
  auto bar = shared->open(cg::this_grid());
  unsigned count = counts[blockIdx.x];
  for (int i = 0; i < phases; ++i) {
    __syncthreads();
    if (blockIdx.x == count % gridDim.x) delay(5000);
    ++count;
    if (threadIdx.x == blockDim.x - 1) counts[blockIdx.x] = count;
    bar.arrive();
    jitter(i);
    bar.wait();
    if (counts[(blockIdx.x + 1) % gridDim.x] != count) atomicAdd(wrong, 1);
    bar.sync();
  }
  bar.sync();  // An odd number of phases, so that launches start on either parity.
}

TEST_F(GridBarrier, RunsTheResidentCapacityAndRefusesOneBlockMore) {
  const wl::workspace<wl::grid_barrier> bar;
  const int capacity = wl::occupancy(blocks(1, 512), count_in_step).blocks_per_sm * wl::facts().sms;
  const wl::buffer<unsigned> counts(capacity);
  const wl::buffer<int> wrong(1);
  const auto attempt = [&](const wl::config& how) {
    return wl::launch(how, count_in_step, bar.get(), 3, counts.data(), wrong.data());
  };
  EXPECT_TRUE(refuses([&] { attempt(blocks(capacity + 1, 512).cooperative()); },
                      {std::to_string(capacity + 1), std::to_string(capacity)}));
  EXPECT_EQ(attempt(wl::config().block(512).fill_device().cooperative()).grid.x, capacity);
  EXPECT_EQ(counts.to_host(), std::vector<unsigned>(capacity, 3));
  EXPECT_EQ(wrong.to_host()[0], 0);
}

// Every second phase wraps the counter, so this also wraps it thousands of times.
TEST_F(GridBarrier, GraphReplaysAndOtherGridSizesNeedNoMemset) {
  const wl::workspace<wl::grid_barrier> bar;
  const wl::buffer<int> wrong(1);
  const int replays = repetitions(1000);
  for (const int count : {13, 1, 2 * wl::facts().sms, 7 * wl::facts().sms}) {
    const wl::buffer<unsigned> counts(count);
    graph([&](cudaStream_t s) {
      wl::launch(wl::config(s).grid(count).block(64).cooperative(), count_in_step, bar.get(), 2,
                 counts.data(), wrong.data());
    }).replay(replays);
    EXPECT_EQ(counts.to_host(), std::vector<unsigned>(count, 2 * replays));
  }
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
