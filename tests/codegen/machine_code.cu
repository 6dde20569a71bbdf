// Kernels whose machine code is checked, because the PTX promises less than they need.
#include <warpline/warpline.cuh>

namespace wl = warpline;

extern "C" __global__ void restricted_after_wait(const int* __restrict__ in,
                                                 int* __restrict__ out) {
  __shared__ int staged[256];
  staged[threadIdx.x] = static_cast<int>(blockIdx.x);
  __syncthreads();
  wl::wait_for_previous_kernel();
  out[threadIdx.x] = in[threadIdx.x] + staged[255 - threadIdx.x];
}

using tile = wl::tile<float, 32, 64>;
using budgets = wl::roles<wl::producer<1, wl::registers<24>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<240>>>;

extern "C" __global__ void __launch_bounds__(budgets::threads, 1)
    ring_with_budgets(const __grid_constant__ wl::source<tile, wl::multicast<2>> in, float* out) {
  wl::dynamic_shared<wl::pipeline<2, budgets, tile, wl::multicast<2>>>().run(
      [&](auto& p) { p.load(in, {}); },
      [&](auto& c) { out[threadIdx.x] = c.next()->data()[threadIdx.x]; });
}
