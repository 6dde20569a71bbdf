// A segmented reduction's arguments, the type in which it accumulates, and the size of its tiles.
#pragma once

#include <warpline/collective/segmented.cuh>
#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

template <class T, class... Set>
inline constexpr bool is_any_of = (::cuda::std::is_same_v<T, Set> || ...);

/// How `Op` accumulates a `T`: as a `total`, with the operator `on_totals`. As in `wl::reduce`,
/// sums of half and bfloat16 are kept in float and rounded once.
template <class T, class Op, class = void>
struct accumulation {
  using total = T;
  __device__ static total widen(const T& x) { return x; }
  __device__ static T narrow(const total& x) { return x; }
  __device__ static Op on_totals(const Op& op) { return op; }
};

template <class T>
struct accumulation<T, wl::plus, ::cuda::std::enable_if_t<is_any_of<T, __half, __nv_bfloat16>>> {
  using total = float;
  __device__ static total widen(T x) { return wl::convert<float>(x); }
  __device__ static T narrow(total x) { return wl::convert<T>(x); }
  __device__ static wl::plus on_totals(wl::plus op) { return op; }
};

template <class T>
struct accumulation<T, wl::plus, ::cuda::std::enable_if_t<is_any_of<T, __half2, __nv_bfloat162>>> {
  using total = ::cuda::std::array<float, 2>;
  using half = decltype(T::x);
  __device__ static total widen(const T& x) {
    return {wl::convert<float>(x.x), wl::convert<float>(x.y)};
  }
  __device__ static T narrow(total x) {
    return T(wl::convert<half>(x[0]), wl::convert<half>(x[1]));
  }
  __device__ static auto on_totals(wl::plus op) { return wl::elementwise(op); }
};

using each_plus = decltype(wl::elementwise(wl::plus{}));

template <class T, size_t N>
struct accumulation<::cuda::std::array<T, N>, each_plus,
                    ::cuda::std::enable_if_t<is_any_of<T, __half, __nv_bfloat16>>> {
  using total = ::cuda::std::array<float, N>;
  __device__ static total widen(const ::cuda::std::array<T, N>& x) { return each_as<float>(x); }
  __device__ static ::cuda::std::array<T, N> narrow(const total& x) { return each_as<T>(x); }
  __device__ static each_plus on_totals(each_plus op) { return op; }

  template <class To, class From>
  __device__ static ::cuda::std::array<To, N> each_as(const ::cuda::std::array<From, N>& x) {
    ::cuda::std::array<To, N> converted;
    for (size_t i = 0; i < N; ++i) converted[i] = wl::convert<To>(x[i]);
    return converted;
  }
};

/// The shape of a tile. It depends on `T` alone, so that the scratch serves every operator.
template <class T>
struct tiling {
  static_assert(sizeof(T) <= 256, "warpline: a segment's element has at most 256 bytes");
  static constexpr int bytes = sizeof(T);
  /// The most that a total takes.
  static constexpr int total_bytes = sizeof(typename accumulation<T, wl::plus>::total) >
                                                 sizeof(T) ||
                                             sizeof(typename accumulation<T, each_plus>::total) >
                                                 sizeof(T)
                                         ? 2 * bytes
                                         : bytes;
  static constexpr int warps = bytes <= 64 ? 8 : 2;
  static constexpr int threads = 32 * warps;
  /// The elements that one load from shared memory takes.
  static constexpr int vector = 16 % bytes == 0 ? 16 / bytes : 1;
  /// A thread's consecutive elements: about 112 bytes, in an odd number of loads, which avoids bank
  /// conflicts.
  static constexpr int per_thread =
      vector * (bytes <= 112 ? ((112 / (vector * bytes)) - 1) | 1 : 1);
  /// The elements that fit a tile.
  static constexpr int room = threads * per_thread;
  /// An offset counts as this many elements, whose room holds its total and the number of its mark.
  static constexpr int offset_weight = wl::ceil_div(total_bytes + 2, bytes);
  /// The weight of a tile. The rest of the room is for the ragged ends.
  static constexpr int weight = room - vector - offset_weight;
};

/// The arguments of one call, as the kernels take them.
template <class T, class Offset, class Op>
struct problem {
  using value = T;
  using offset_type = Offset;
  using shape = tiling<T>;
  using sums = accumulation<T, Op>;
  using total = typename sums::total;

  const T* in;
  int64_t count;
  const Offset* offsets;
  Offset highest;  ///< `count`, or the highest `Offset` if that is less.
  int64_t segments;
  T* out;
  T init;
  Op op;

  /// Offset `i`, brought into the range from 0 to `count`.
  __device__ Offset offset(int64_t i) const {
    return (::min)((::max)(offsets[i], Offset{0}), highest);
  }

  __device__ total combine(const total& a, const total& b) const {
    return sums::on_totals(op)(a, b);
  }
};

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
