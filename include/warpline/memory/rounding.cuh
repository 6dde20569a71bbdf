// Rounding to the narrow types in which rows are stored.
#pragma once

#include <warpline/core/tf32.cuh>
#include <warpline/ptx/convert.cuh>

WARPLINE_BEGIN
namespace detail {

template <class T>
inline constexpr bool is_e4m3 = ::cuda::std::is_same_v<T, __nv_fp8_e4m3>;

/// What sm_89's conversion gives. The toolkit's own fallback goes through double.
template <class Fp8>
WARPLINE_HOST_DEVICE unsigned emulated_fp8(float x) {
  constexpr unsigned dropped = is_e4m3<Fp8> ? 20 : 21;  // Of a float's 23 bits of fraction.
  constexpr unsigned bias = is_e4m3<Fp8> ? 7 : 15;
  constexpr float largest = is_e4m3<Fp8> ? 448.0F : 57344.0F;
  const unsigned bits = detail::from_bits<unsigned>(x);
  const float size = ::fminf(::fabsf(x), largest);
  // The last place of `scale` is the fp8 value's, so the addition does the rounding.
  const unsigned exponent = detail::larger(detail::from_bits<unsigned>(size) >> 23, 128 - bias);
  const unsigned scale = (exponent + dropped) << 23;
  const unsigned steps =
      detail::from_bits<unsigned>(size + detail::from_bits<float>(scale)) - scale;
  const unsigned code = ((exponent - (128 - bias)) << (23 - dropped)) + steps;
  return (bits & 0x7fffffffU) > 0x7f800000U ? 0x7fU : code | ((bits >> 24) & 0x80U);
}

template <class Fp8>
WARPLINE_DEVICE unsigned fp8_pair(float low, float high) {
  if constexpr (WARPLINE_ARCH >= 890) {
    return ptx::to_fp8_pair<is_e4m3<Fp8>>(low, high);
  } else {
    return detail::emulated_fp8<Fp8>(low) | (detail::emulated_fp8<Fp8>(high) << 8);
  }
}

/// The e4m3 values in the two low bytes of `bits`, times 2^-8, as halves.
WARPLINE_DEVICE unsigned small_halves(unsigned bits) {
  // One place lower, the exponent and fraction make such a half. Only NaN has seven ones, whose
  // carry completes the half's exponent.
  const unsigned high_bytes = __byte_perm(bits, 0, 0x1404);
  const unsigned size = (high_bytes >> 1) & 0x3f803f80U;
  const unsigned nan = (size + 0x00800080U) & 0x40004000U;
  return (high_bytes & 0x80008000U) | size | nan;
}

/// The values of the two low bytes of `bits` as halves, which hold every fp8 value.
template <class Fp8>
WARPLINE_DEVICE unsigned halves_of_fp8(unsigned bits) {
  if constexpr (!is_e4m3<Fp8>) {
    return __byte_perm(bits, 0, 0x1404);  // An e5m2 is the high byte of a half.
  } else if constexpr (WARPLINE_ARCH >= 890) {
    return ptx::halves_of_e4m3(static_cast<unsigned short>(bits));
  } else {
    constexpr unsigned twice_256 = 0x5c005c00;
    return detail::from_bits<unsigned>(
        __hmul2(detail::from_bits<__half2>(detail::small_halves(bits)),
                detail::from_bits<__half2>(twice_256)));
  }
}

/// The same as floats.
template <class Fp8>
WARPLINE_DEVICE float2 widen_fp8(unsigned bits) {
  return __half22float2(detail::from_bits<__half2>(detail::halves_of_fp8<Fp8>(bits)));
}

/// The word whose element k is `round_to<To>(value(k))`, from the floats that `value` returns.
template <class To, class Value>
WARPLINE_DEVICE unsigned rounded_word(Value value) {
  const float a = value(0);
  if constexpr (sizeof(To) == 4) {
    return __float_as_uint(a);
  } else if constexpr (::cuda::std::is_same_v<To, __half>) {
    return detail::from_bits<unsigned>(__floats2half2_rn(a, value(1)));
  } else if constexpr (::cuda::std::is_same_v<To, __nv_bfloat16>) {
    return detail::from_bits<unsigned>(__floats2bfloat162_rn(a, value(1)));
  } else {
    const float b = value(1);
    const float c = value(2);
    const float d = value(3);
    if constexpr (is_fp8<To>) {
      return detail::fp8_pair<To>(a, b) | (detail::fp8_pair<To>(c, d) << 16);
    } else {
      constexpr bool sign = ::cuda::std::is_signed_v<To>;
      return ptx::pack_bytes<sign>(__float2int_rn(a), __float2int_rn(b),
                                   ptx::pack_bytes<sign>(__float2int_rn(c), __float2int_rn(d), 0));
    }
  }
}

}  // namespace detail

/// The nearest `To`, with ties to even, as rows convert. Both types are among float, half,
/// bfloat16, the two fp8 types, `int8_t`, `uint8_t` and `tf32`. The 8-bit types saturate, infinity
/// included. NaN stays NaN, or becomes the integer 0. It differs from `convert` only for integers.
template <class To, class From>
WARPLINE_HOST_DEVICE To round_to(From x) {
  static_assert((detail::fits_float<To> || ::cuda::std::is_same_v<To, tf32>) &&
                    (detail::fits_float<From> || ::cuda::std::is_same_v<From, tf32>),
                "warpline: round_to takes float, half, bfloat16, fp8, int8_t, uint8_t and tf32");
  if constexpr (::cuda::std::is_same_v<To, From> || sizeof(To) > 1) {
    return warpline::convert<To>(x);
  } else {
    const auto exact = warpline::convert<float>(x);
#ifdef __CUDA_ARCH__
    return detail::from_bits<To>(detail::rounded_word<To>([&](int k) { return k ? 0 : exact; }));
#else
    if constexpr (detail::is_fp8<To>) {
      return detail::from_bits<To>(detail::emulated_fp8<To>(exact));
    } else {
      constexpr float least = ::cuda::std::is_signed_v<To> ? -128 : 0;
      const bool nan = (detail::from_bits<unsigned>(exact) & 0x7fffffffU) > 0x7f800000U;
      return static_cast<To>(nan ? 0 : ::rintf(::fminf(::fmaxf(exact, least), least + 255)));
    }
#endif
  }
}

WARPLINE_END
