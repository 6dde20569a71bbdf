// The grid barrier, and reductions over a grid and a cluster.
#include <cooperative_groups/reduce.h>

#include "support/chain.cuh"
#include "support/grid_sums.cuh"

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

/// Half of the last mean is fed back into each sum.
template <class Sum>
__global__ void __launch_bounds__(256, 4) chain_of_sums(typename Sum::memory memory, double* out) {
  const auto grid = cg::this_grid();
  const double own = bench::unit_float(grid.thread_rank());
  const double feedback = 0.5 / static_cast<double>(grid.num_threads());
  Sum sum(memory);
  double result = 0;
  for (int round = 0; round < rounds; ++round) result = sum(fma(result, feedback, own));
  out[grid.thread_rank()] = result;
}

void grid_sum(int per_sm) {
  const int blocks = per_sm * wl::facts().sms;
  const wl::workspace<wl::grid_scratch<double>> scratch;
  const wl::buffer<double> shares(size_t{2} * blocks);
  const wl::buffer<double> out(size_t{256} * blocks);
  double want = 0;  // The chain converges to twice the plain sum.
  for (size_t i = 0; i < out.size(); ++i) want += 2 * bench::unit_float(i);
  const auto verify = [&] {
    const auto got = out.to_host();
    return std::abs(got[0] - want) < 1e-11 * want &&
           std::equal(got.begin() + 1, got.end(), got.begin());
  };
  using bench::cg_grid_sum;
  using bench::our_grid_sum;
  const auto how = wl::config().grid(blocks).block(256).cooperative();
  bench::measure({{bench::launching(our_grid_sum::name, how, chain_of_sums<our_grid_sum>,
                                    scratch.get(), out.data()),
                   bench::launching(cg_grid_sum::name, how, chain_of_sums<cg_grid_sum>,
                                    shares.data(), out.data())},
                  bench::zeroing(out),
                  verify,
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
  bench::add("grid_sum_f64/latency", [] { grid_sum(1); });
  bench::add("grid_sum_f64/2_blocks_per_sm", [] { grid_sum(2); });
  bench::add("grid_sum_f64/4_blocks_per_sm", [] { grid_sum(4); });
  bench::add("cluster8_sum_f32/latency", cluster_sum);
});

}  // namespace
