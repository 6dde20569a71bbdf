// The one exception type.
#pragma once

#include <cuda_runtime_api.h>

#include <sstream>
#include <stdexcept>
#include <string>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// A failed CUDA call or a refused argument. `what()` names the argument, its value and the rule.
class error : public std::runtime_error {
 public:
  error(cudaError_t code, const std::string& message)
      : std::runtime_error("warpline: " + message), code_(code) {}

  cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

namespace detail {

template <class... Pieces>
std::string text(const Pieces&... pieces) {
  std::ostringstream out;
  (out << ... << pieces);
  return out.str();
}

/// Clears CUDA's last error, so that a failure handled here does not surface in the caller's next
/// check.
WARPLINE_LOCAL inline bool succeeded(cudaError_t code) noexcept {
  if (code != cudaSuccess) cudaGetLastError();
  return code == cudaSuccess;
}

}  // namespace detail

/// Throws `error` unless `code` is `cudaSuccess`. `what` says what was being done.
WARPLINE_LOCAL inline void check(cudaError_t code, const char* what = "a CUDA call") {
  if (detail::succeeded(code)) return;
  throw error(code, detail::text(what, " failed: ", cudaGetErrorString(code), " (",
                                 cudaGetErrorName(code), ")"));
}

/// Throws `error` with `cudaErrorInvalidValue` unless `holds`. The message is `pieces`, streamed.
template <class... Pieces>
void require(bool holds, const Pieces&... pieces) {
  if (!holds) throw error(cudaErrorInvalidValue, detail::text(pieces...));
}

WARPLINE_END
