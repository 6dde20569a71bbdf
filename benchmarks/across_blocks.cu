// The grid barrier and the cluster reduction.
#include <cooperative_groups/reduce.h>

#include "support/chain.cuh"

namespace {

constexpr int rounds = 500;

/// One block after another increments a counter, with a barrier in between.
template <bool Ours>
__global__ void __launch_bounds__(256) take_turns(wl::grid_barrier* shared, int* counter) {
  const auto grid = cg::this_grid();
  auto bar = shared->open(grid);
  unsigned turn = 0;
  for (int round = 0; round < rounds; ++round) {
    if (round % 50 == 0 && threadIdx.x == 0 && blockIdx.x == turn++ % gridDim.x) ++*counter;
    if constexpr (Ours) {
      bar.sync();
    } else {
      grid.sync();
    }
  }
}

void grid_barrier(int per_sm) {
  bench::skip_unless(wl::facts().threads_per_sm >= 256 * per_sm,
                     "an SM does not hold that many blocks");
  const wl::workspace<wl::grid_barrier> bar;
  const wl::buffer<int> counter(1);
  const auto how = wl::config().grid(per_sm * wl::facts().sms).block(256).cooperative();
  bench::measure({{bench::launching("warpline", how, take_turns<true>, bar.get(), counter.data()),
                   bench::launching("cg", how, take_turns<false>, bar.get(), counter.data())},
                  bench::zeroing(counter),
                  [&] { return counter.to_host()[0] == rounds / 50; },
                  bench::l2::warm,
                  rounds});
}

struct our_cluster {
  static constexpr const char* name = "warpline";
  __device__ static wl::cluster_scratch<float>& scratch() {
    __shared__ wl::cluster_scratch<float> shared;
    return shared;
  }
  wl::cluster_scratch<float>::handle opened;
  __device__ our_cluster() : opened(scratch().open(wl::this_cluster())) {}
  __device__ float operator()(float x) {
    return wl::reduce(wl::this_cluster(), x, wl::plus{}, opened);
  }
};

/// The same block reduction, then one cluster barrier and remote reads from alternating slots.
struct sync_and_read {
  static constexpr const char* name = "cg_sync_and_read";
  int side = 0;
  __device__ ~sync_and_read() { wl::this_cluster().sync(); }
  __device__ float operator()(float x) {
#if __CUDA_ARCH__ >= 900
    __shared__ float partial[2];
    const auto cluster = cg::this_cluster();
    x = wl::reduce(cg::this_thread_block(), x, wl::plus{});
    side ^= 1;
    if (threadIdx.x == 0) partial[side] = x;
    cluster.sync();
    x = *cluster.map_shared_rank(&partial[side], static_cast<int>(threadIdx.x % 8));
    x = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), x, cg::plus<float>{});
#endif
    return x;
  }
};

void cluster_sum() {
  bench::skip_unless(bench::compiled_arch() >= 90, "clusters need sm_90");
  bench::time_chain<bench::float_sum<2048>, our_cluster, sync_and_read>(
      wl::config().grid(8).block(256).cluster(8), 2048, 2048, 1);
}

const bench::family family([] {
  bench::add("grid_barrier/1_block_per_sm", [] { grid_barrier(1); });
  bench::add("grid_barrier/8_blocks_per_sm", [] { grid_barrier(8); });
  bench::add("cluster8_sum_f32/latency", cluster_sum);
});

}  // namespace
