// Elements as unsigned keys, of which the greatest is the best.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

template <class T>
inline constexpr bool is_half = ::std::is_same_v<T, __half> || ::std::is_same_v<T, __nv_bfloat16>;

template <class T>
inline constexpr bool is_float =
    is_half<T> || ::std::is_same_v<T, float> || ::std::is_same_v<T, double>;

/// The unsigned integer of an element's size. Keys have this type in global memory.
template <class T>
using bits_of = ::std::conditional_t<sizeof(T) == 2, uint16_t,
                                     ::std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

/// The type of a key in registers and shared memory.
template <class T>
using key_of = ::std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class To, class From>
__device__ __forceinline__ To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  ::memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

/// The order in which the largest or the smallest elements of type `T` are wanted.
template <class T, bool Largest>
struct order {
  using element = T;
  using bits = bits_of<T>;
  using key = key_of<T>;

  __device__ __forceinline__ static key key_for(T x) {
    const bits rising = wl::radix_key(x);
    return static_cast<bits>(Largest ? rising : ~rising);
  }

  /// An element that beats no other. It pads rows.
  __device__ __forceinline__ static T worst() {
    using limits = ::cuda::std::numeric_limits<::std::conditional_t<is_half<T>, float, T>>;
    if constexpr (is_float<T>) {
      return wl::convert<T>(Largest ? -limits::infinity() : limits::quiet_NaN());
    } else {
      return Largest ? (limits::min)() : (limits::max)();
    }
  }

  /// The best key in vector `v` of a row's part.
  template <int Vectors>
  __device__ __forceinline__ static key best_in(const wl::row_part<T, Vectors>& part, int v) {
    constexpr int n = wl::vec<T>::size;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (is_half<T>) {  // These instructions order NaN and zeros as the keys do.
      using pair = ::std::conditional_t<::std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
      const auto better = [](pair a, pair b) {
        return Largest ? __hmax2_nan(a, b) : __hmin2(a, b);
      };
      const auto at = [&](int i) { return pair(part[(v * n) + i], part[(v * n) + i + 1]); };
      const pair two = better(better(at(0), at(2)), better(at(4), at(6)));
      return key_for(better(two, __lowhigh2highlow(two)).x);
    }
#endif
    key best = 0;
#pragma unroll
    for (int i = 0; i < n; ++i) best = wl::maximum{}(best, key_for(part[(v * n) + i]));
    return best;
  }
};

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
