// The prefix sum of a short array, in registers. A warp holds consecutive strips of 32 vectors.
#pragma once

#include <warpline/kernels/detail/single_pass.cuh>

WARPLINE_BEGIN
namespace kernels::prefix_sum {
namespace detail {

using kernels::detail::holder;

template <class T, holder Holder>
__global__ void __launch_bounds__(kernels::detail::most_threads<Holder>,
                                  kernels::detail::least_blocks<Holder>)
    short_kernel(const T* in, T* out, int count, bool inclusive, void* scratch) {
  constexpr wl::plus add;
  constexpr int width = wl::vec<T>::size;
  constexpr int strip = 32 * width;
  constexpr int strips = kernels::detail::items_per_thread<T, Holder> / width;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int first = kernels::detail::first_of_warp<strips * width>();
  in += first;
  out += first;
  count -= first;
  const int own_first = static_cast<int>(warp.thread_rank()) * width;  // Within a strip.

  kernels::detail::pass_totals<Holder>(in, count, wl::look_back<T>(scratch), [&](auto before) {
    wl::vec<T> held[strips];
    if (count >= strips * strip && wl::row_skew(in) == 0) {
#pragma unroll
      for (int s = 0; s < strips; ++s)
        held[s] = *reinterpret_cast<const wl::vec<T>*>(in + (s * strip) + own_first);
    } else {
#pragma unroll
      for (int i = 0; i < strips * width; ++i) {
        const int at = (i / width * strip) + own_first + (i % width);
        held[i / width][i % width] = at < count ? in[at] : T{};
      }
    }

    T total{};
#pragma unroll
    for (int s = 0; s < strips; ++s) {
      wl::vec<T>& own = held[s];
#pragma unroll
      for (int i = 1; i < width; ++i) own[i] = add(own[i - 1], own[i]);
      const auto lanes = wl::exclusive_scan_with_total(warp, own[width - 1], total, add);
#pragma unroll
      for (int i = width - 1; i >= 0; --i)
        own[i] = add(lanes.value, inclusive ? own[i] : (i > 0 ? own[i - 1] : T{}));
      total = add(total, lanes.total);
    }

    const T offset = before(total);
#pragma unroll
    for (int i = 0; i < strips * width; ++i)
      held[i / width][i % width] = add(offset, held[i / width][i % width]);
    if (wl::row_skew(out) == 0) {
#pragma unroll
      for (int s = 0; s < strips; ++s) {
        const int at = (s * strip) + own_first;
        if (at + width <= count) *reinterpret_cast<wl::vec<T>*>(out + at) = held[s];
      }
      if (count >= strips * strip || count % width == 0) return;
#pragma unroll
      for (int i = 0; i < strips * width; ++i) {
        const int at = (i / width * strip) + own_first;
        if (at + width > count && at + (i % width) < count)
          out[at + (i % width)] = held[i / width][i % width];
      }
    } else {
      // Single elements are stored by neighbouring lanes, so that they fill whole sectors.
      __shared__ wl::vec<T> staged[kernels::detail::most_threads<Holder>];
      const T* const elements = staged[threadIdx.x - warp.thread_rank()].begin();
#pragma unroll
      for (int s = 0; s < strips; ++s) {
        staged[threadIdx.x] = held[s];
        warp.sync();  // Each lane reads what others wrote.
        wl::store_items(warp, out + (s * strip),
                        wl::load_items<width, wl::striped>(warp, elements, count - (s * strip)));
        warp.sync();  // No lane may overwrite what another has yet to read.
      }
    }
  });
}

}  // namespace detail
}  // namespace kernels::prefix_sum
WARPLINE_END
