// The steps on several values in each thread, which any group up to a block can take.
#pragma once

#include "generated/steps.cuh"

namespace steps {

using shared_items = wl::items_scratch<unsigned, 4, threads>;

static __device__ const cuda::std::array<int, 7> offsets_on_device = segment_offsets;

template <class Group>
__device__ unsigned item_step(const Group& g, step s, unsigned x, shared_items& scratch) {
  auto own = wl::make_items<2>(g, [&](int at) { return at % 2 == 0 ? x : second_of(x); });
  const auto digest = [](const auto& two) -> unsigned { return two[0] + (3 * two[1]); };
  // Each kind of team has a pool of its own. Those of all kinds would not fit one kernel.
  constexpr int size = wl::detail::group_traits<Group>::threads;
  constexpr bool has_pool = !wl::detail::is_team<Group> || size % 128 == 0;
  switch (s.what) {
    case op::several: {
      const auto [sum, top] = wl::reduce(g, wl::several{static_cast<float>(x % 1024), x},
                                         wl::several{wl::plus{}, wl::maximum{}});
      return static_cast<unsigned>(sum) + top;
    }
    case op::segmented:
      return wl::segmented_reduce(g, x, wl::segment_starts(g, x % 16 == 0), wl::plus{}) +
             wl::segment_numbers<1>(g, offsets_on_device.data(), 6U, 0)[0];
    case op::scan_items:
      return digest(wl::exclusive_scan(g, own, 0, wl::plus{}));
    case op::exchange:
      if constexpr (has_pool) {
        return digest(wl::exchange<wl::striped>(g, own));
      } else {
        return digest(wl::exchange<wl::striped>(g, own, scratch));
      }
    case op::sort:
      if constexpr (has_pool) {
        wl::sort(g, own);
      } else {
        wl::sort(g, own, wl::ascending{}, scratch);
      }
      return digest(own);
    case op::partition_in_scratch: {
      const wl::items<unsigned, 2, wl::warp_striped> keys{{own[0], own[1]}};
      const auto ranks = wl::rank_by_digit<3>(g, keys, nullptr, scratch);
      return digest(wl::scatter<wl::blocked>(g, keys, ranks, scratch));
    }
    default: {
      const auto best = wl::top_k<2>(g, own);
      return best[0].value + best[1].index;
    }
  }
}

}  // namespace steps
