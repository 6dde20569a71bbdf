// The one classification of types. Generic code asks here, and never by a type's size alone.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/array>

#include <warpline/core/config.cuh>

// <cuda_fp8.h> defines these. Only code that uses them pays for compiling it.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier)

WARPLINE_BEGIN
namespace detail {

/// Integers of up to 64 bits, which the hardware's instructions take. `bool` is not one.
template <class T>
inline constexpr bool is_integer =
    ::cuda::std::is_integral_v<T> && !::cuda::std::is_same_v<T, bool> && sizeof(T) <= 8;

template <class T>
inline constexpr bool is_int128 = ::cuda::std::is_integral_v<T> && sizeof(T) == 16;

template <class T>
inline constexpr bool is_half = is_one_of<T, __half, __nv_bfloat16>;

template <class T>
inline constexpr bool is_float = is_half<T> || is_one_of<T, float, double>;

/// Types for storage alone, with no arithmetic. `is_float` leaves them out.
template <class T>
inline constexpr bool is_fp8 = is_one_of<T, __nv_fp8_e4m3, __nv_fp8_e5m2>;

template <class T>
inline constexpr bool is_int8 = is_one_of<T, signed char, unsigned char>;

/// The types among which rows convert. A float holds every value of each.
template <class T>
inline constexpr bool fits_float =
    ::cuda::std::is_same_v<T, float> || is_half<T> || is_fp8<T> || is_int8<T>;

/// Two 16-bit floats in one word, and the type of each.
template <class T>
inline constexpr bool is_pair = is_one_of<T, __half2, __nv_bfloat162>;
template <class Pair>
using half_of =
    ::cuda::std::conditional_t<::cuda::std::is_same_v<Pair, __half2>, __half, __nv_bfloat16>;

/// Whether copying the bytes copies the value. The pairs declare copy constructors, but those only
/// copy the bits. Device code has no `long double`.
template <class T>
inline constexpr bool is_plain_data =
    (::cuda::std::is_trivially_copyable_v<T> && !::cuda::std::is_same_v<T, long double>) ||
    is_half<T> || is_pair<T>;
template <class T, size_t N>
inline constexpr bool is_plain_data<::cuda::std::array<T, N>> = is_plain_data<T>;

template <size_t Bytes>
struct unsigned_with {
  static_assert(Bytes == 1 || Bytes == 2 || Bytes == 4 || Bytes == 8,
                "warpline: this needs a type of 1, 2, 4 or 8 bytes");
  using type = ::cuda::std::conditional_t<
      Bytes == 1, unsigned char,
      ::cuda::std::conditional_t<
          Bytes == 2, unsigned short,
          ::cuda::std::conditional_t<Bytes == 4, unsigned, unsigned long long>>>;
};

/// The unsigned integer of exactly that size.
template <size_t Bytes>
using unsigned_of = typename unsigned_with<Bytes>::type;

/// A unit: the type that moves `Bytes` bytes with one load or store.
template <size_t Bytes>
using unit = ::cuda::std::conditional_t<Bytes == 16, uint4, unsigned_of<Bytes == 16 ? 8 : Bytes>>;

}  // namespace detail
WARPLINE_END
