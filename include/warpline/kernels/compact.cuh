// Keeps the elements that pass a test, in order, in a single pass.
#pragma once

#include <warpline/kernels/compact/long_arrays.cuh>
#include <warpline/kernels/compact/short_arrays.cuh>

WARPLINE_BEGIN
namespace kernels::compact {
namespace detail {

/// Up to this count registers are the faster.
template <class T>
inline constexpr int64_t short_count = (int64_t{16} << 20) / kernels::detail::held_bytes<T>;

template <class T>
kernels::detail::single_pass<T, int64_t> pass_over(int64_t count) {
  static_assert(warp_share<T> > 0,
                "warpline: an element has at most 24 bytes; compact indices instead");
  return {count, tile_size<T>};
}

}  // namespace detail

/// The scratch that up to `count` elements need, which may be none. Its contents do not matter.
template <class T>
size_t scratch_bytes(int64_t count) {
  return detail::pass_over<T>(count).scratch_bytes();
}

/// Copies each element for which `keep(element)` holds to `out`, which has room for `count`, and
/// sets `*out_count`, on the device, to their number. The rest of `out` is left alone.
template <class T, class Keep>
void copy_if(const T* in, int64_t count, Keep keep, T* out, int64_t* out_count, void* scratch,
             size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::compact::copy_if");
  const auto input = wl::require_array("in", in, count);
  const auto pass = detail::pass_over<T>(count);
  wl::require_apart(input, wl::require_array("out", out, count),
                    wl::require_array("out_count", out_count, 1),
                    wl::require_scratch(scratch, scratch_size, pass.scratch_bytes()));
  if (count == 0) {
    wl::check(cudaMemsetAsync(out_count, 0, sizeof(int64_t), stream), "clearing out_count");
    return;
  }
  if (count > detail::short_count<T>) {
    return pass.launch_long(detail::kernel<T, Keep>, 32 * detail::warps, scratch, stream, in, count,
                            keep, out, out_count);
  }
  using detail::holder;
  pass.launch_short(detail::short_kernel<T, Keep, holder::block>,
                    detail::short_kernel<T, Keep, holder::cluster>,
                    detail::short_kernel<T, Keep, holder::grid>, scratch, stream, in,
                    static_cast<int>(count), keep, out, out_count);
}

}  // namespace kernels::compact
WARPLINE_END
