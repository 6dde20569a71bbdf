// What the operators' C functions share. They need no PyTorch header, so they compile in seconds
// and one build serves every version of PyTorch.
//
// Python reads each function's parameters from its `BINDING` line. It compiles one variant of a
// file at a time, by defining BINDING_DTYPE, and BINDING_HEAD_SIZE or BINDING_FORM. Without them,
// all are compiled.
#pragma once

#include <string>
#include <type_traits>

#include <warpline/warpline.cuh>

/// Starts a function for Python to call. It returns null, or the message of its failure.
#define BINDING extern "C" __attribute__((visibility("default"))) const char*

namespace binding {

namespace wl = warpline;

/// Numbered as in `warpline_torch/native.py`.
enum dtype : unsigned char { float16, bfloat16, float32, float64, int32, int64 };

#ifdef BINDING_DTYPE
template <dtype Code>
inline constexpr bool has_dtype = Code == BINDING_DTYPE;
#else
template <dtype Code>
inline constexpr bool has_dtype = true;
#endif

#ifdef BINDING_HEAD_SIZE
template <int Size>
inline constexpr bool has_head_size = Size == BINDING_HEAD_SIZE;
#else
template <int Size>
inline constexpr bool has_head_size = true;
#endif

#ifdef BINDING_FORM
template <class Forms>
constexpr bool has_form(Forms form) {
  return form == Forms::BINDING_FORM;
}
#else
template <class Forms>
constexpr bool has_form(Forms /*form*/) {
  return true;
}
#endif

/// Calls `body` with a `T` if that is part of this variant, and otherwise does not compile it.
template <bool InVariant, class T, class Body>
void in_variant([[maybe_unused]] Body body, const char* name, int value) {
  wl::require(InVariant, name, " is ", value, ", but this library was compiled for another");
  if constexpr (InVariant) body(T{});
}

template <dtype Code, class T, class Body>
void with_type(Body body) {
  in_variant<has_dtype<Code>, T>(body, "the dtype's code", Code);
}

/// Calls `body` with `device` current, and keeps its exceptions from reaching Python's C frames.
template <class Body>
const char* on_device(int device, Body body) {
  thread_local std::string message;
  const char* failure = nullptr;
  try {
    const wl::device_guard on(device);
    body();
  } catch (const std::exception& e) {
    message = e.what();
    failure = message.c_str();
  }
  return failure;
}

/// Calls `body` with a value of the 16-bit type that `code` names.
template <class Body>
void with_half_type(int code, Body body) {
  wl::require(code == float16 || code == bfloat16, "the dtype's code is ", code,
              ", which this operator does not take");
  return code == float16 ? with_type<float16, __half>(body)
                         : with_type<bfloat16, __nv_bfloat16>(body);
}

/// The same, or with a float.
template <class Body>
void with_float_type(int code, Body body) {
  return code == float32 ? with_type<float32, float>(body) : with_half_type(code, body);
}

/// The same, or with a double or an integer.
template <class Body>
void with_number_type(int code, Body body) {
  switch (code) {
    case float64:
      return with_type<float64, double>(body);
    case int32:
      return with_type<int32, int32_t>(body);
    case int64:
      return with_type<int64, int64_t>(body);
    default:
      return with_float_type(code, body);
  }
}

/// Calls `body` with a `std::integral_constant` of enumerator number `code` of `Forms`, whose last
/// enumerator is `count`.
template <class Forms, int First = 0, class Body>
void with_form(int code, Body body) {
  constexpr auto form = static_cast<Forms>(First);
  if constexpr (form == Forms::count) {
    wl::require(false, "the form's code is ", code, ", which this operator does not take");
  } else if (code == First) {
    in_variant<has_form(form), std::integral_constant<Forms, form>>(body, "the form's code", code);
  } else {
    with_form<Forms, First + 1>(code, body);
  }
}

/// Calls `body` with a `std::integral_constant` of the first of `Size` and `Larger` that holds
/// `size`, or of the last.
template <int Size, int... Larger, class Body>
void with_head_size(int size, Body body) {
  if constexpr (sizeof...(Larger) > 0) {
    if (size > Size) return with_head_size<Larger...>(size, body);
  }
  in_variant<has_head_size<Size>, std::integral_constant<int, Size>>(body, "head_size", size);
}

}  // namespace binding
