// The 19-bit format in which the tensor cores multiply floats.
#pragma once

#include <warpline/core/bits.cuh>

WARPLINE_BEGIN

/// A float of which the tensor cores read only the sign, the exponent and 10 bits of fraction.
class tf32 {
 public:
  tf32() = default;

  /// Rounds `x` to nearest, with ties to even. A number of another type becomes a float first.
  template <class T>
  WARPLINE_HOST_DEVICE explicit tf32(T x)
      : bits_(detail::from_bits<unsigned>(warpline::convert<float>(x))) {
    constexpr unsigned dropped = 0x1fff;
    const bool nan = (bits_ & 0x7fffffffU) > 0x7f800000U;
    bits_ = (nan ? 0x7fffffffU : bits_ + (dropped / 2) + ((bits_ >> 13) & 1)) & ~dropped;
  }

  /// Its value.
  // NOLINTNEXTLINE(google-explicit-constructor): it loses nothing.
  WARPLINE_HOST_DEVICE operator float() const { return detail::from_bits<float>(bits_); }

 private:
  unsigned bits_;
};

/// An array of floats as the data of a `tf32` source. Its values are rounded on their way to the
/// tensor cores.
WARPLINE_HOST_DEVICE const tf32* as_tf32(const float* values) {
  return reinterpret_cast<const tf32*>(values);
}

namespace detail {

/// The elements that wgmma can read.
template <class T>
inline constexpr bool is_wgmma_element =
    is_half<T> || is_fp8<T> || is_int8<T> || ::cuda::std::is_same_v<T, tf32>;

}  // namespace detail
WARPLINE_END
