// The orders in which numbers are sorted and selected.
#pragma once

#include <warpline/collective/operators.cuh>

WARPLINE_BEGIN
namespace detail {

template <class T>
inline constexpr bool has_radix_key =
    is_float<T> || is_integer<T> || ::cuda::std::is_same_v<T, bool>;

template <class Bits>
inline constexpr Bits top_bit = static_cast<Bits>(Bits{1} << ((8 * sizeof(Bits)) - 1));

}  // namespace detail

/// An unsigned integer as wide as the number `x`, which sorts as `ascending` sorts `x`. All NaNs
/// have the highest. Take the digits of a radix sort or selection from it.
template <class T>
WARPLINE_HOST_DEVICE auto radix_key(T x) {
  static_assert(
      detail::has_radix_key<T>,
      "warpline: radix_key takes a floating-point number, or an integer of up to 64 bits");
  using bits = detail::unsigned_of<sizeof(T)>;
  if constexpr (detail::is_float<T>) {
    const auto key = detail::to_key<true>(x) >> (detail::is_half<T> ? 16 : 0);
    return static_cast<bits>(static_cast<bits>(key) ^ detail::top_bit<bits>);
  } else {
    return static_cast<bits>(static_cast<bits>(x) ^
                             (::cuda::std::is_signed_v<T> ? detail::top_bit<bits> : 0));
  }
}

/// Smallest first. Floats are ordered as `maximum` orders them: -0 before +0, and NaNs last. Any
/// other type is ordered by its `<`.
struct ascending {
  /// Whether `a` comes before `b`.
  template <class T>
  WARPLINE_HOST_DEVICE bool operator()(const T& a, const T& b) const {
    static_assert(detail::is_ordered<T>,
                  "warpline: this key has no operator<; give the sort a comparator");
    if constexpr (detail::is_float<T>) {
      return warpline::radix_key(a) < warpline::radix_key(b);
    } else if constexpr (detail::is_ordered<T>) {
      return static_cast<bool>(a < b);
    } else {
      return false;
    }
  }
};

/// Largest first, and so NaNs first: the reverse of `ascending`.
struct descending {
  /// Whether `a` comes before `b`.
  template <class T>
  WARPLINE_HOST_DEVICE bool operator()(const T& a, const T& b) const {
    return ascending{}(b, a);
  }
};

WARPLINE_END
