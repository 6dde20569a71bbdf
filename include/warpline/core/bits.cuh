// Values seen as bits, and the 16-bit floating-point types seen as float.
#pragma once

#include <cuda/std/utility>

#include <warpline/core/detail/types.cuh>

WARPLINE_BEGIN
namespace detail {

/// The leading bytes of `from` as a `To`, which needs no default constructor.
template <class To, class From>
WARPLINE_HOST_DEVICE To from_bits(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  union holder {
    WARPLINE_HOST_DEVICE holder() {}
    To value;
  } to;
  ::memcpy(static_cast<void*>(__builtin_addressof(to.value)),
           static_cast<const void*>(__builtin_addressof(from)), sizeof(To));
  return to.value;
}

template <class Make, size_t... Indices>
WARPLINE_DEVICE auto array_at(Make make, ::cuda::std::index_sequence<Indices...>) {
  return ::cuda::std::array<decltype(make(size_t{0})), sizeof...(Indices)>{{make(Indices)...}};
}

/// `{make(0), ..., make(N - 1)}`, whose elements need no default constructor.
template <size_t N, class Make>
WARPLINE_DEVICE auto array_of(Make make) {
  return detail::array_at(make, ::cuda::std::make_index_sequence<N>{});
}

/// A value padded with zeros to whole 32-bit words.
template <class T>
struct words {
  static constexpr int count = (sizeof(T) + 3) / 4;
  unsigned at[count] = {};

  WARPLINE_HOST_DEVICE explicit words(const T& value) {
    ::memcpy(at, static_cast<const void*>(__builtin_addressof(value)), sizeof(T));
  }
  WARPLINE_HOST_DEVICE T value() const { return detail::from_bits<T>(at); }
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
  return reinterpret_cast<::cuda::std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace detail

/// `static_cast` that also converts half and bfloat16 where their own conversions are switched
/// off, as PyTorch does. Those two convert through float, rounding to nearest, as does one fp8
/// type to the other. Like the cast it truncates to an integer; `round_to` rounds.
template <class To, class From>
WARPLINE_HOST_DEVICE To convert(From x) {
  if constexpr (::cuda::std::is_same_v<To, From>) {
    return x;
  } else if constexpr (::cuda::std::is_same_v<From, __half>) {
    return warpline::convert<To>(__half2float(x));
  } else if constexpr (::cuda::std::is_same_v<From, __nv_bfloat16>) {
    return warpline::convert<To>(__bfloat162float(x));
  } else if constexpr (detail::is_fp8<From> && detail::is_fp8<To>) {
    return static_cast<To>(static_cast<float>(x));
  } else if constexpr (::cuda::std::is_same_v<To, __half>) {
    return __float2half_rn(static_cast<float>(x));
  } else if constexpr (::cuda::std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16_rn(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

WARPLINE_END
