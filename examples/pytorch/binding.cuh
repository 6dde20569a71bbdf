// What the operators' C functions share. They need no PyTorch header, so they compile in seconds
// and one build serves every version of PyTorch.
#pragma once

#include <string>

#include <warpline/warpline.cuh>

/// Starts a function for Python to call. It returns null, or the message of its failure.
#define BINDING extern "C" __attribute__((visibility("default"))) const char*

namespace binding {

namespace wl = warpline;

/// Numbered as in `warpline_torch/native.py`.
enum dtype : unsigned char { float16, bfloat16, float32 };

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
  return code == float16 ? body(__half{}) : body(__nv_bfloat16{});
}

/// The same, or with a float.
template <class Body>
void with_float_type(int code, Body body) {
  return code == float32 ? body(float{}) : with_half_type(code, body);
}

}  // namespace binding
