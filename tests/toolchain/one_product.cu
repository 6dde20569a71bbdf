// The least code that wants wgmma.
#include <warpline/mma/accumulator.cuh>

namespace wl = warpline;

__global__ void one_product(float* out) {
  __shared__ wl::swizzled_tile<__half, 128, 64, 64> a;
  wl::accumulator<wl::warpgroup_fragment<64, 64>> sum(wl::block_team<4>());
  sum.add(a, wl::transposed(a));
  sum.wait().each([&](float x, wl::cell at) { out[(at.row * 64) + at.column] = x; });
}
