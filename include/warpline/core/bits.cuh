// Values seen as bits, and the 16-bit floating-point types seen as float.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/utility>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

template <class T>
inline constexpr bool is_half = is_one_of<T, __half, __nv_bfloat16>;

template <class T>
inline constexpr bool is_float = is_half<T> || is_one_of<T, float, double>;

// The packed pairs declare copy constructors, but those only copy the bits.
template <class T>
inline constexpr bool is_plain_data =
    cuda::std::is_trivially_copyable_v<T> || is_half<T> || is_one_of<T, __half2, __nv_bfloat162>;

template <size_t Bytes>
using unsigned_of = cuda::std::conditional_t<
    Bytes == 1, unsigned char,
    cuda::std::conditional_t<Bytes == 2, unsigned short,
                             cuda::std::conditional_t<Bytes == 4, unsigned, unsigned long long>>>;

/// Bytes that move with one load or store.
template <int Bytes>
using unit = cuda::std::conditional_t<Bytes == 16, uint4, unsigned_of<Bytes>>;

/// The leading bytes of `from` as a `To`, which needs no default constructor.
template <class To, class From>
WARPLINE_HOST_DEVICE To from_bits(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  union holder {
    WARPLINE_HOST_DEVICE holder() {}
    To value;
  } to;
  memcpy(static_cast<void*>(&to.value), static_cast<const void*>(&from), sizeof(To));
  return to.value;
}

/// A value padded with zeros to whole 32-bit words.
template <class T>
struct words {
  static constexpr int count = (sizeof(T) + 3) / 4;
  unsigned at[count] = {};

  WARPLINE_HOST_DEVICE explicit words(const T& value) {
    memcpy(at, static_cast<const void*>(&value), sizeof(T));
  }
  WARPLINE_HOST_DEVICE T value() const { return from_bits<T>(at); }
};

/// Applies `move`, a shuffle of one word, to every word of `value`.
template <class T, class Move>
WARPLINE_DEVICE T each_word(const T& value, Move move) {
  words<T> w(value);
#pragma unroll
  for (int i = 0; i < words<T>::count; ++i) w.at[i] = move(w.at[i]);
  return w.value();
}

template <class T>
WARPLINE_HOST_DEVICE bool is_aligned(const T* pointer, size_t bytes) {
  return reinterpret_cast<cuda::std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace detail

/// `static_cast` that also converts half and bfloat16 where their own conversions are switched
/// off, as PyTorch does. Those two convert through float, rounding to nearest.
template <class To, class From>
WARPLINE_HOST_DEVICE To convert(From x) {
  if constexpr (cuda::std::is_same_v<To, From>) {
    return x;
  } else if constexpr (cuda::std::is_same_v<From, __half>) {
    return convert<To>(__half2float(x));
  } else if constexpr (cuda::std::is_same_v<From, __nv_bfloat16>) {
    return convert<To>(__bfloat162float(x));
  } else if constexpr (cuda::std::is_same_v<To, __half>) {
    return __float2half_rn(static_cast<float>(x));
  } else if constexpr (cuda::std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16_rn(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

WARPLINE_END
