// The compaction of a short array. The survivors go straight from registers to their places.
#pragma once

#include <warpline/kernels/detail/single_pass.cuh>

WARPLINE_BEGIN
namespace kernels::compact {
namespace detail {

using kernels::detail::holder;

template <class T, class Keep, holder Holder>
__global__ void __launch_bounds__(kernels::detail::most_threads<Holder>,
                                  kernels::detail::least_blocks<Holder>)
    short_kernel(const T* in, int count, Keep keep, T* out, int64_t* out_count, void* scratch) {
  constexpr int items = kernels::detail::items_per_thread<T, Holder>;
  static_assert(items <= 32, "warpline: a word has a bit for each item");
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int first = kernels::detail::first_of_warp<items>();
  in += first;
  count -= first;

  kernels::detail::pass_totals<Holder>(in, count, wl::look_back<int>(scratch), [&](auto before) {
    auto held = wl::load_items<items, wl::striped>(warp, in, count);
    unsigned survivors = 0;  // Bit i is for item i.
#pragma unroll
    for (int i = items - 1; i >= 0; --i)
      survivors = __funnelshift_l(held.holds(warp, i) && keep(held[i]) ? ~0U : 0, survivors, 1);

    int place = before(wl::reduce(warp, __popc(survivors), wl::plus{}));
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const bool stays = (survivors & (1U << i)) != 0;
      const auto rank = wl::rank_among_true(warp, stays);
      if (stays) out[place + rank.value] = held[i];
      place += rank.total;
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == blockDim.x - 1) *out_count = place;
  });
}

}  // namespace detail
}  // namespace kernels::compact
WARPLINE_END
