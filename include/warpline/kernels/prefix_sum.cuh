// Prefix sums in a single pass.
#pragma once

#include <warpline/kernels/prefix_sum/long_arrays.cuh>
#include <warpline/kernels/prefix_sum/short_arrays.cuh>

WARPLINE_BEGIN
namespace kernels::prefix_sum {
namespace detail {

inline constexpr int64_t short_bytes = int64_t{32} << 20;  // Up to here registers are the faster.

template <class T>
kernels::detail::single_pass<T, T> pass_over(int64_t count) {
  return {count, tile_size<T>};
}

template <class T>
void scan(const T* in, T* out, int64_t count, bool inclusive, void* scratch, size_t scratch_size,
          cudaStream_t stream) {
  static_assert(::cuda::std::is_arithmetic_v<T> && sizeof(T) >= 4,
                "warpline: a prefix sum takes numbers of 32 bits or more");
  const auto input = wl::require_array("in", in, count);
  const auto output = wl::require_array("out", out, count);
  const auto pass = detail::pass_over<T>(count);
  const auto state = wl::require_scratch(scratch, scratch_size, pass.scratch_bytes());
  wl::require_apart(input, state);
  if (in != out) wl::require_apart(output, input, state);
  if (count == 0) return;
  if (count > short_bytes / int64_t{sizeof(T)})
    return pass.launch_long(kernel<T>, threads, scratch, stream, in, out, count, inclusive);
  pass.launch_short(short_kernel<T, holder::block>, short_kernel<T, holder::cluster>,
                    short_kernel<T, holder::grid>, scratch, stream, in, out,
                    static_cast<int>(count), inclusive);
}

}  // namespace detail

/// The scratch that a sum of up to `count` elements needs, which may be none. Its contents do not
/// matter.
template <class T>
size_t scratch_bytes(int64_t count) {
  return detail::pass_over<T>(count).scratch_bytes();
}

/// `out[i] = in[0] + ... + in[i]`. Integers wrap, and floats get the same bits in every run. `out`
/// may be `in`.
template <class T>
void inclusive(const T* in, T* out, int64_t count, void* scratch, size_t scratch_size,
               cudaStream_t stream) {
  const wl::named_range range("warpline::prefix_sum::inclusive");
  detail::scan(in, out, count, true, scratch, scratch_size, stream);
}

/// Like `inclusive`, but `out[i]` leaves out `in[i]`, so `out[0]` is 0.
template <class T>
void exclusive(const T* in, T* out, int64_t count, void* scratch, size_t scratch_size,
               cudaStream_t stream) {
  const wl::named_range range("warpline::prefix_sum::exclusive");
  detail::scan(in, out, count, false, scratch, scratch_size, stream);
}

}  // namespace kernels::prefix_sum
WARPLINE_END
