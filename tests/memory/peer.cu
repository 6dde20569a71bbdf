#include "support/test.cuh"

namespace {

using Peers = gpu_test;
constexpr int about_1_ms = 2'000'000;

/// Rank 0 writes into the last rank, which starts late or has nothing left to do.
__global__ void remote_write(bool starts_late, int* out) {
  __shared__ int cell;
  const auto cluster = wl::this_cluster();
  const unsigned last = cluster.num_blocks() - 1;
  if (starts_late && cluster.block_rank() == last) delay(about_1_ms);
  cell = -1;
  {
    const wl::peers peers(cluster);
    if (cluster.block_rank() == 0) {
      if (!starts_late) delay(about_1_ms);
      peers.at(last, cell) = 42;
    }
  }
  if (cluster.block_rank() == last) *out = cell;
}

TEST_F(Peers, ARemoteWriteSurvivesALateStartAndAnEarlyExit) {
  const int size = compiled_arch() >= 90 ? 2 : 1;
  for (const bool starts_late : {true, false}) {
    const wl::buffer<int> out(1);
    run(blocks(size, 1).cluster(size), remote_write, starts_late, out.data());
    EXPECT_EQ(out.to_host()[0], 42);
  }
}

/// Every round, each thread sends to the next block, and checks what a neighbour was sent.
template <class T>
__global__ void pass_along(int rounds, int* wrong) {
  __shared__ T inbox[64];
  __shared__ wl::barrier landed;
  const auto cluster = wl::this_cluster();
  const unsigned to = (cluster.block_rank() + 1) % cluster.num_blocks();
  landed.init(cg::this_thread_block());
  const wl::peers peers(cluster);
  wl::phase phase;
  for (int round = 0; round < rounds; ++round) {
    T value;
    for (unsigned i = 0; i < sizeof(T) / 4; ++i)
      value[i] = mix(round + (to * 999) + threadIdx.x + i);
    jitter(round);
    peers.send(to, inbox[threadIdx.x], value, landed);
    peers.wait(landed, phase);
    const unsigned other = 63 - threadIdx.x;
    for (unsigned i = 0; i < sizeof(T) / 4; ++i) {
      if (inbox[other][i] != mix(round + (cluster.block_rank() * 999) + other + i))
        atomicAdd(wrong, 1);
    }
    cluster.arrive();
    jitter(round + 1);
    cluster.wait();
  }
}

TEST_F(Peers, SendsCompleteABarrier) {
  const wl::buffer<int> wrong(1);
  for (const int size : {1, compiled_arch() >= 90 ? 4 : 1}) {
    for (const auto kernel : {pass_along<wl::vec<unsigned, 2>>, pass_along<wl::vec<unsigned, 8>>,
                              pass_along<cuda::std::array<unsigned, 3>>}) {
      run(blocks(2 * size, 64).cluster(size), kernel, repetitions(200), wrong.data());
    }
  }
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
