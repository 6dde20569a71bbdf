// The method for small inputs, where latency is all that counts: one kernel, and no search.
#pragma once

#include <warpline/kernels/segmented/fold.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

template <class T>
inline constexpr int small_warps = sizeof(T) <= 16 ? 16 : 4;

/// Each warp has one segment, and reduces it if one round of loads will do. The whole block takes
/// the longer ones. Neighbouring segments go to different blocks.
template <class Problem>
__global__ void __launch_bounds__(32 * small_warps<typename Problem::value>)
    reduce_small(const Problem p) {
  using sums = typename Problem::sums;
  using value = typename Problem::value;
  constexpr int warps = small_warps<value>;
  constexpr int longest_for_a_warp = 32 * batch_of<value>;
  const auto team = wl::block_team<warps>();
  const auto length_of = [&](unsigned segment) {
    return static_cast<int>(p.offset(segment + 1)) - static_cast<int>(p.offset(segment));
  };
  const auto reduce = [&](const auto& group, unsigned segment, int length) {
    const auto total =
        detail::fold(group, sums::widen(p.init), p.in + p.offset(segment), length,
                     sums::on_totals(p.op), [](const value& x) { return sums::widen(x); });
    if (group.thread_rank() == 0) p.out[segment] = sums::narrow(total);
  };

  __shared__ int lengths[warps];
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const unsigned own = blockIdx.x + (team.warp_rank() * gridDim.x);
  const int length = own < p.segments ? length_of(own) : 0;
  if (warp.thread_rank() == 0) lengths[team.warp_rank()] = length;
  if (own < p.segments && length <= longest_for_a_warp) reduce(warp, own, length);
  team.sync();  // All lengths are written.
  const unsigned lane = warp.thread_rank();
  for (unsigned left = warp.ballot(lane < warps && lengths[lane % warps] > longest_for_a_warp);
       left != 0; left &= left - 1) {
    const int other = __ffs(static_cast<int>(left)) - 1;
    reduce(team, blockIdx.x + (other * gridDim.x), lengths[other]);
  }
}

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
