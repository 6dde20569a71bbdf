// Step 1, for Ampere: every warp copies with cp.async and multiplies with mma.sync.
#pragma once

#include "problem.cuh"

namespace gemm::multistage {

namespace cg = ::cooperative_groups;

// Four warps of 64 x 64 each, in 96 KB, so that an H100's SM has room for a second block.
inline constexpr int side = 128;
inline constexpr int warps = 4;
using tiles = wl::banded_tiles<side, side>;

template <class T>
using stage = operands<T, side, side>;
template <class T>
using loop = wl::multistage<3, stage<T>, wl::via_cp_async>;
template <class T>
using source = wl::source<operand<T, side>, wl::via_cp_async>;

template <class T>
__global__ void __launch_bounds__(32 * warps, 2)
    kernel(const __grid_constant__ source<T> a, const __grid_constant__ source<T> b,
           const problem<T> p) {
  const auto block = wl::block_team<warps>();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto at = tiles(p.m, p.n)[0];
  const int row = static_cast<int>(block.warp_rank() % 2 * 64);
  const int column = static_cast<int>(block.warp_rank() / 2 * 64);
  wl::cursor next_a(a, {at[0], 0});
  wl::cursor next_b(b, {at[1], 0});
  wl::carried_accumulator<wl::warp_fragment<64, 64>, T> sum(warp);

  // Half of a later stage's copies go out with each half of this one's products.
  wl::dynamic_shared<loop<T>>().run(
      block, wl::ceil_div(p.k, depth), wl::in_parts<2>{},
      [&](auto& slot, int) {
        slot.load(&stage<T>::a, next_a);
        slot.load(&stage<T>::b, next_b);
      },
      [&](const stage<T>& s, int, int half) {
        sum.add(wl::submatrix<64, 32>(s.a, row, 32 * half),
                wl::transposed(wl::submatrix<64, 32>(s.b, column, 32 * half)));
      });
  gemm::write(warp, p, sum.wait(), at[0] + row, at[1] + column);
}

/// `gemm::multiply` by cp.async and `mma.sync`, on any GPU from sm_80.
template <class T>
void multiply(const problem<T>& given, cudaStream_t stream) {
  const problem<T> p = gemm::simplified(given);
  if (!gemm::accept(p, kernel<T>)) return;
  wl::config how(stream);
  how.shared<loop<T>>();
  wl::launch(how.grid(tiles::count(p.m, p.n)).block(32 * warps), kernel<T>,
             wl::make_source<operand<T, side>, wl::via_cp_async>(p.a, p.m, p.k, p.a_pitch),
             wl::make_source<operand<T, side>, wl::via_cp_async>(p.b, p.n, p.k, p.b_pitch), p);
}

}  // namespace gemm::multistage
