// The text of the matrix instructions, put together at compile time.
#pragma once

#include <warpline/core/tf32.cuh>

WARPLINE_BEGIN
namespace ptx {

/// Splices a constant string into an asm statement. Only NVIDIA's compilers can.
#if defined(__clang__) && !defined(__NVCC__) && !defined(__CUDACC_RTC__)
inline constexpr bool splices_text = false;
#else
inline constexpr bool splices_text = true;
#endif

template <char... Letters>
struct text {
  static constexpr char letters[] = {Letters..., '\0'};
};

template <char... First, char... Second>
WARPLINE_HOST_DEVICE constexpr text<First..., Second...> operator+(text<First...>,
                                                                   text<Second...>) {
  return {};
}

template <bool Given, char... Letters>
using text_if = ::cuda::std::conditional_t<Given, text<Letters...>, text<>>;

/// Such as ".bf16".
template <class T>
WARPLINE_HOST_DEVICE constexpr auto type_name() {
  return text_if<::cuda::std::is_same_v<T, __half>, '.', 'f', '1', '6'>{} +
         text_if<::cuda::std::is_same_v<T, __nv_bfloat16>, '.', 'b', 'f', '1', '6'>{} +
         text_if<::cuda::std::is_same_v<T, tf32>, '.', 't', 'f', '3', '2'>{} +
         text_if<::cuda::std::is_same_v<T, __nv_fp8_e4m3>, '.', 'e', '4', 'm', '3'>{} +
         text_if<::cuda::std::is_same_v<T, __nv_fp8_e5m2>, '.', 'e', '5', 'm', '2'>{} +
         text_if<::cuda::std::is_same_v<T, signed char>, '.', 's', '8'>{} +
         text_if<::cuda::std::is_same_v<T, unsigned char>, '.', 'u', '8'>{};
}

template <class A, class B>
using type_names = decltype(ptx::type_name<A>() + ptx::type_name<B>());

}  // namespace ptx
WARPLINE_END
