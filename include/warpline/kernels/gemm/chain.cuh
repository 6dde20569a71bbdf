// Several epilogues as one, and what the kernels know of the ready ones.
#pragma once

#include <warpline/kernels/gemm/format.cuh>
#include <warpline/kernels/gemm/options.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// Two epilogues, one after the other.
template <class First, class Second>
struct both {
  First first;
  Second second;

  template <class Value>
  __device__ __forceinline__ Value operator()(Value x, place at) const {
    static_assert(::cuda::std::is_invocable_r_v<Value, const Second&, Value, place>,
                  "warpline: after the stream come gemm's options, and epilogues with a __device__ "
                  "float operator()(float, gemm::place) const");
    static_assert(
        ::std::is_same_v<Value, float> || ::std::is_same_v<Value, decltype(second(x, at))>,
        "warpline: where C is int or double, an epilogue takes and returns that type");
    return second(first(x, at), at);
  }
};

template <class Epilogue>
inline constexpr bool is_residual = false;
template <class T>
inline constexpr bool is_residual<residual<T>> = true;

/// The biases and residuals in a chain.
template <class Epilogue>
inline constexpr int arrays_in = is_residual<Epilogue> ? 1 : 0;
template <class T>
inline constexpr int arrays_in<bias<T>> = 1;
template <class First, class Second>
inline constexpr int arrays_in<both<First, Second>> = arrays_in<First> + arrays_in<Second>;

/// The epilogue of a chain whose array is best read ahead, or `none`: a residual of 16-bit numbers,
/// or else a bias of at most 32 bits. Of several, it is the last.
template <class Chain>
struct read_ahead {
  using type = none;
};
template <class First, class Second>
struct read_ahead<both<First, Second>> : read_ahead<First> {};
template <class First, class T>
struct read_ahead<both<First, residual<T>>> {
  using type = ::std::conditional_t<sizeof(T) == 2, residual<T>, typename read_ahead<First>::type>;
};
template <class First, class T>
struct read_ahead<both<First, bias<T>>> {
  using earlier = typename read_ahead<First>::type;
  using type = ::std::conditional_t<(sizeof(T) == 2 || sizeof(T) == 4) && !is_residual<earlier>,
                                    bias<T>, earlier>;
};

/// Whether an epilogue is known to need few registers, once the array of `Ahead` has been read.
template <class Epilogue, class Ahead = none>
inline constexpr bool is_light =
    ::std::is_same_v<Epilogue, Ahead> || ::std::is_same_v<Epilogue, none> ||
    ::std::is_same_v<Epilogue, silu> || ::std::is_same_v<Epilogue, gelu> ||
    ::std::is_same_v<Epilogue, gelu_tanh>;
template <class T, class Ahead>
inline constexpr bool is_light<bias<T>, Ahead> = true;
template <class First, class Second, class Ahead>
inline constexpr bool is_light<both<First, Second>, Ahead> =
    is_light<First, ::std::conditional_t<::std::is_same_v<Second, Ahead>, none, Ahead>> &&
    is_light<Second, Ahead>;
template <class T, class Activation, class Ahead>
inline constexpr bool is_light<gated<T, Activation>, Ahead> = is_light<Activation>;

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
