// Floating-point numbers as integer keys that sort as they do.
//
// All of it works on bits, or by instructions that keep subnormals, whatever the compiler's flags.
#pragma once

#include <cuda/std/limits>

#include <warpline/core/bits.cuh>
#include <warpline/ptx/math.cuh>

WARPLINE_BEGIN
namespace detail {

/// A signed integer that sorts as the floating-point type does, with -0 below +0.
template <class T>
using order_key = ::cuda::std::conditional_t<sizeof(T) == 8, long long, int>;

template <class T>
WARPLINE_HOST_DEVICE bool is_nan(T x) {
  if constexpr (is_half<T>) {
    return detail::is_nan(warpline::convert<float>(x));
  } else {
#ifdef __CUDA_ARCH__
    return x != x;  // NOLINT(misc-redundant-expression)
#else
    // The host's -ffast-math would take the comparison for false.
    using bits = unsigned_of<sizeof(T)>;
    return (detail::from_bits<bits>(x) << 1) >
           (detail::from_bits<bits>(::cuda::std::numeric_limits<T>::infinity()) << 1);
#endif
  }
}

/// As integers, negative floats sort in reverse. Flipping their magnitude bits corrects that, and
/// flipping again restores the float.
template <class Key>
WARPLINE_HOST_DEVICE Key flip_negative(Key bits) {
  return bits ^ ((bits >> ((8 * sizeof(Key)) - 1)) & (::cuda::std::numeric_limits<Key>::max)());
}

/// A NaN takes the highest key or the lowest. Both turn back into a NaN.
template <bool NanHigh, class T>
WARPLINE_HOST_DEVICE order_key<T> to_key(T x) {
  using key = order_key<T>;
  using limits = ::cuda::std::numeric_limits<key>;
#if WARPLINE_ARCH >= 800
  if constexpr (::cuda::std::is_same_v<T, float>) {
    // The canonical NaN has the highest key, and negating a number complements its key.
    const key high = detail::flip_negative(detail::from_bits<key>(ptx::canonical_nan<!NanHigh>(x)));
    return NanHigh ? high : ~high;
  }
#endif
  key bits = 0;
  if constexpr (is_half<T>) {
    bits = static_cast<key>(static_cast<unsigned>(detail::from_bits<unsigned short>(x)) << 16);
  } else {
    bits = detail::from_bits<key>(x);
  }
  const key ordered = detail::flip_negative(bits);
  const key nan = NanHigh ? (limits::max)() : (limits::min)();
  return detail::is_nan(x) ? nan : ordered;
}

template <class T>
WARPLINE_HOST_DEVICE T from_key(order_key<T> key) {
  if constexpr (is_half<T>) {
    return detail::from_bits<T>(static_cast<unsigned short>(detail::flip_negative(key) >> 16));
  } else {
    return detail::from_bits<T>(detail::flip_negative(key));
  }
}

}  // namespace detail
WARPLINE_END
