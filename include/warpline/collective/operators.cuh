// The operators that collectives know, and adaptors for the user's own.
#pragma once

#include <warpline/collective/detail/order.cuh>

WARPLINE_BEGIN

/// A value and where it came from, for `arg_minimum` and `arg_maximum`.
template <class T, class Index = int>
struct indexed {
  static_assert(detail::is_integer<Index> && sizeof(Index) >= 4,
                "warpline: an index is a 32- or 64-bit integer");
  T value;      ///< What is compared.
  Index index;  ///< The lowest wins a tie.

  indexed() = default;
  /// An index of a type wider than `Index` does not compile.
  template <class Given>
  WARPLINE_HOST_DEVICE constexpr indexed(T v, Given i) : value(v), index(static_cast<Index>(i)) {
    static_assert(sizeof(Given) <= sizeof(Index),
                  "warpline: this index would be narrowed; use indexed<T, int64_t>");
  }
};

template <class T, class Index>
indexed(T, Index) -> indexed<T, Index>;

namespace detail {

// Whether `a OPERATOR b` gives a `Result` for two values of `T`. Arrays would decay to pointers.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define WARPLINE_DETECT(name, operation, Result)                                               \
  template <class T, class = void>                                                             \
  inline constexpr bool name = false;                                                          \
  template <class T>                                                                           \
  inline constexpr bool name<                                                                  \
      T, ::cuda::std::void_t<decltype(static_cast<Result>(                                     \
             ::cuda::std::declval<const T&>() operation ::cuda::std::declval<const T&>()))>> = \
      !::cuda::std::is_array_v<T>;
// NOLINTEND(bugprone-macro-parentheses)
WARPLINE_DETECT(has_sum, +, T)
WARPLINE_DETECT(has_less, <, bool)
WARPLINE_DETECT(has_and, &, T)
WARPLINE_DETECT(has_or, |, T)
WARPLINE_DETECT(has_xor, ^, T)
#undef WARPLINE_DETECT

template <class Op, class Pair>
WARPLINE_HOST_DEVICE Pair half_by_half(Op op, const Pair& a, const Pair& b) {
  return Pair(op(a.x, b.x), op(a.y, b.y));
}

template <class T>
inline constexpr bool is_ordered = is_float<T> || (has_less<T> && !is_pair<T>);

template <bool Max, bool NanWins>
struct extremum {
  static constexpr bool commutative = true;

  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    static_assert(is_ordered<T> || is_pair<T>,
                  "warpline: a minimum or maximum needs a type with operator<");
#if WARPLINE_ARCH >= 800
    if constexpr (::cuda::std::is_same_v<T, float> && !NanWins) {
      return ptx::extreme_number<Max>(a, b);
    } else
#endif
        if constexpr (is_float<T>) {
      return detail::from_key<T>(
          (*this)(detail::to_key<Max == NanWins>(a), detail::to_key<Max == NanWins>(b)));
    } else if constexpr (is_pair<T>) {
      return detail::half_by_half(*this, a, b);
    } else if constexpr (is_ordered<T>) {
      return Max ? detail::larger(a, b) : detail::smaller(a, b);
    } else {
      return a;
    }
  }
};

template <bool Max>
struct arg_extremum {
  static constexpr bool commutative = true;

  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T&) const {
    static_assert(never<T>, "warpline: arg_minimum and arg_maximum take indexed values");
    return a;
  }

  template <class T, class Index>
  WARPLINE_HOST_DEVICE indexed<T, Index> operator()(const indexed<T, Index>& a,
                                                    const indexed<T, Index>& b) const {
    static_assert(is_ordered<T>, "warpline: an indexed value is one number, or has operator<");
    if constexpr (is_float<T>) {
      const auto best = (*this)(indexed{detail::to_key<Max>(a.value), a.index},
                                indexed{detail::to_key<Max>(b.value), b.index});
      return {detail::from_key<T>(best.value), best.index};
    } else if constexpr (is_ordered<T>) {
      const bool better = Max ? a.value < b.value : b.value < a.value;
      const bool worse = Max ? b.value < a.value : a.value < b.value;
      return better || (!worse && b.index < a.index) ? b : a;
    } else {
      return a;
    }
  }
};

template <class Op, class = void>
inline constexpr bool is_commutative = false;
template <class Op>
inline constexpr bool is_commutative<Op, ::cuda::std::enable_if_t<Op::commutative>> = true;

template <class Op>
struct elementwise_op {
  static constexpr bool commutative = is_commutative<Op>;
  Op op;

  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T&) const {
    static_assert(never<T>, "warpline: elementwise takes a cuda::std::array");
    return a;
  }

  template <class T, size_t N>
  WARPLINE_HOST_DEVICE ::cuda::std::array<T, N> operator()(
      ::cuda::std::array<T, N> a, const ::cuda::std::array<T, N>& b) const {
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

/// The sum. Integers wrap, and a sum of `bool` is their "or". A collective adds half and bfloat16
/// in float and rounds once. `__half2` and `__nv_bfloat162` go half by half.
struct plus {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.

  /// `a + b`.
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    if constexpr (detail::is_half<T>) {
      return warpline::convert<T>(warpline::convert<float>(a) + warpline::convert<float>(b));
    } else if constexpr (detail::is_pair<T>) {
      return detail::half_by_half(*this, a, b);
    } else if constexpr (::cuda::std::is_same_v<T, bool>) {
      return a || b;
    } else if constexpr (::cuda::std::is_integral_v<T>) {
      using bits = ::cuda::std::make_unsigned_t<T>;
      return static_cast<T>(static_cast<bits>(a) + static_cast<bits>(b));
    } else if constexpr (detail::has_sum<T>) {
      return static_cast<T>(a + b);
    } else {
      static_assert(detail::never<T>,
                    "warpline: plus needs a type with operator+; for an array use elementwise");
      return a;
    }
  }
};

/// The smaller value. Any NaN wins, and -0 is below +0. Pairs of halves go half by half.
using minimum = detail::extremum<false, true>;
/// The larger value, by the rules of `minimum`.
using maximum = detail::extremum<true, true>;

/// Like `minimum`, but a NaN loses to any number.
using minimum_number = detail::extremum<false, false>;
/// Like `maximum`, but a NaN loses to any number.
using maximum_number = detail::extremum<true, false>;

/// The `indexed` with the `minimum` value. The lowest index wins a tie.
using arg_minimum = detail::arg_extremum<false>;
/// The `indexed` with the `maximum` value. The lowest index wins a tie.
using arg_maximum = detail::arg_extremum<true>;

/// The bitwise "and", of any type that has `&`.
struct bit_and {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.
  /// `a & b`.
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    static_assert(detail::has_and<T>, "warpline: bit_and needs a type with operator&");
    if constexpr (detail::has_and<T>) {
      return static_cast<T>(a & b);
    } else {
      return a;
    }
  }
};

/// The bitwise "or", of any type that has `|`.
struct bit_or {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.
  /// `a | b`.
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    static_assert(detail::has_or<T>, "warpline: bit_or needs a type with operator|");
    if constexpr (detail::has_or<T>) {
      return static_cast<T>(a | b);
    } else {
      return a;
    }
  }
};

/// The bitwise "exclusive or", of any type that has `^`.
struct bit_xor {
  static constexpr bool commutative = true;  ///< Collectives may reorder the operands.
  /// `a ^ b`.
  template <class T>
  WARPLINE_HOST_DEVICE T operator()(const T& a, const T& b) const {
    static_assert(detail::has_xor<T>, "warpline: bit_xor needs a type with operator^");
    if constexpr (detail::has_xor<T>) {
      return static_cast<T>(a ^ b);
    } else {
      return a;
    }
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
