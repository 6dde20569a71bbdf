// The operators that collectives know, and adaptors for the user's own.
#pragma once

#include <cuda/std/array>
#include <cuda/std/limits>

#include <warpline/core/bits.cuh>
#include <warpline/ptx/warp.cuh>

WARPLINE_BEGIN

/// A value and where it came from, for `arg_minimum` and `arg_maximum`.
template <class T, class Index = int>
struct indexed {
  static_assert(cuda::std::is_integral_v<Index> && sizeof(Index) >= 4,
                "warpline: an index is a 32- or 64-bit integer");
  T value;
  Index index;

  indexed() = default;
  template <class I>
  WARPLINE_HOST_DEVICE constexpr indexed(T v, I i) : value(v), index(static_cast<Index>(i)) {
    static_assert(sizeof(I) <= sizeof(Index),
                  "warpline: this index would be narrowed; use indexed<T, int64_t>");
  }
};

template <class T, class Index>
indexed(T, Index) -> indexed<T, Index>;

namespace detail {

/// A signed integer that sorts as the floating-point type does, with -0 below +0.
template <class T>
using order_key = cuda::std::conditional_t<sizeof(T) == 8, long long, int>;

template <class T>
WARPLINE_HOST_DEVICE bool is_nan(T x) {
  if constexpr (is_half<T>) {
    return is_nan(convert<float>(x));
  } else {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
}

/// Negative numbers sort backwards as integers. Flipping their magnitude mends that, and undoes it.
template <class Key>
WARPLINE_HOST_DEVICE Key flip_negative(Key bits) {
  return bits ^ ((bits >> ((8 * sizeof(Key)) - 1)) & cuda::std::numeric_limits<Key>::max());
}

/// A NaN takes the highest key or the lowest. Both turn back into a NaN.
template <bool NanHigh, class T>
WARPLINE_HOST_DEVICE order_key<T> to_key(T x) {
  using key = order_key<T>;
  using limits = cuda::std::numeric_limits<key>;
#if WARPLINE_ARCH >= 800
  if constexpr (cuda::std::is_same_v<T, float>) {
    // The canonical NaN has the highest key, and negating a number complements its key.
    const key high = flip_negative(from_bits<key>(ptx::canonical_nan(NanHigh ? x : -x)));
    return NanHigh ? high : ~high;
  }
#endif
  key bits = 0;
  if constexpr (is_half<T>) {
    bits = static_cast<key>(static_cast<unsigned>(from_bits<unsigned short>(x)) << 16);
  } else {
    bits = from_bits<key>(x);
  }
  const key ordered = flip_negative(bits);
  const key nan = NanHigh ? limits::max() : limits::min();
  return is_nan(x) ? nan : ordered;
}

template <class T>
WARPLINE_HOST_DEVICE T from_key(order_key<T> key) {
  if constexpr (is_half<T>) {
    return from_bits<T>(static_cast<unsigned short>(flip_negative(key) >> 16));
  } else {
    return from_bits<T>(flip_negative(key));
  }
}

template <bool Max, bool NanWins>
struct extremum {
  static constexpr bool commutative = true;

  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
#if WARPLINE_ARCH >= 800
    if constexpr (cuda::std::is_same_v<T, float> && !NanWins) {
      return Max ? fmaxf(a, b) : fminf(a, b);  // The instruction also puts -0 below +0.
    } else
#endif
        if constexpr (is_float<T>) {
      return from_key<T>((*this)(to_key<Max == NanWins>(a), to_key<Max == NanWins>(b)));
    } else {
      return Max ? larger(a, b) : smaller(a, b);
    }
  }
};

template <bool Max>
struct arg_extremum {
  static constexpr bool commutative = true;

  template <class T, class Index>
  WARPLINE_HOST_DEVICE indexed<T, Index> operator()(const indexed<T, Index>& a,
                                                    const indexed<T, Index>& b) const {
    if constexpr (is_float<T>) {
      const auto best =
          (*this)(indexed{to_key<Max>(a.value), a.index}, indexed{to_key<Max>(b.value), b.index});
      return {from_key<T>(best.value), best.index};
    } else {
      const bool better = Max ? a.value < b.value : b.value < a.value;
      const bool worse = Max ? b.value < a.value : a.value < b.value;
      return better || (!worse && b.index < a.index) ? b : a;
    }
  }
};

template <class Op, class = void>
inline constexpr bool is_commutative = false;
template <class Op>
inline constexpr bool is_commutative<Op, cuda::std::enable_if_t<Op::commutative>> = true;

template <class Op>
struct elementwise_op {
  static constexpr bool commutative = is_commutative<Op>;
  Op op;

  template <class T, size_t N>
  WARPLINE_HOST_DEVICE cuda::std::array<T, N> operator()(cuda::std::array<T, N> a,
                                                         const cuda::std::array<T, N>& b) const {
    for (size_t i = 0; i < N; ++i) a[i] = op(a[i], b[i]);
    return a;
  }
};

template <class Op>
struct commutative_op {
  static constexpr bool commutative = true;
  Op op;

  template <class T>
  WARPLINE_DEVICE T operator()(const T& a, const T& b) const {
    return op(a, b);
  }
};

}  // namespace detail

/// Integers wrap. A collective adds half and bfloat16 in float and rounds once.
struct plus {
  static constexpr bool commutative = true;

  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    if constexpr (detail::is_half<T>) {
      return convert<T>(convert<float>(a) + convert<float>(b));
    } else if constexpr (cuda::std::is_integral_v<T>) {
      using bits = detail::unsigned_of<sizeof(T)>;
      return static_cast<T>(static_cast<bits>(a) + static_cast<bits>(b));
    } else {
      return a + b;
    }
  }
};

/// Any NaN wins, and -0 is below +0.
using minimum = detail::extremum<false, true>;
using maximum = detail::extremum<true, true>;

/// A NaN loses to any number, and -0 is below +0.
using minimum_number = detail::extremum<false, false>;
using maximum_number = detail::extremum<true, false>;

/// Over `indexed` values, ordered as `minimum` and `maximum` do. The lowest index wins a tie.
using arg_minimum = detail::arg_extremum<false>;
using arg_maximum = detail::arg_extremum<true>;

struct bit_and {
  static constexpr bool commutative = true;
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return static_cast<T>(a & b);
  }
};

struct bit_or {
  static constexpr bool commutative = true;
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return static_cast<T>(a | b);
  }
};

struct bit_xor {
  static constexpr bool commutative = true;
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return static_cast<T>(a ^ b);
  }
};

/// Applies `op` to each position of two `cuda::std::array`s.
template <class Op>
WARPLINE_HOST_DEVICE constexpr detail::elementwise_op<Op> elementwise(Op op) {
  return {op};
}

/// Declares that the operands of `op` may be reordered, as a member
/// `static constexpr bool commutative = true` does.
template <class Op>
WARPLINE_HOST_DEVICE constexpr detail::commutative_op<Op> commutative(Op op) {
  return {op};
}

WARPLINE_END
