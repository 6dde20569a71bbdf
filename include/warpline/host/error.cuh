// The one exception type.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <warpline/host/detail/report.cuh>

WARPLINE_BEGIN

/// A failed CUDA call or a refused argument. `what()` names the argument, its value and the rule.
class error : public ::std::runtime_error {
 public:
  /// `what()` is `message` after "warpline: ".
  error(cudaError_t code, const ::std::string& message)
      : ::std::runtime_error("warpline: " + message), code_(code) {}

  /// CUDA's code. For a refused argument it is usually `cudaErrorInvalidValue`.
  cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

namespace detail {

/// The one place that throws. A kernel's failure surfaces in whichever call comes next, so every
/// error carries a checked build's findings. Without exceptions it prints the message and aborts.
[[noreturn]] WARPLINE_LOCAL inline void raise(cudaError_t code, const ::std::string& message) {
  const ::std::string report = findings();
  const ::std::string all = report + (report.empty() || message.empty() ? "" : "\nthen ") + message;
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw error(code, all);
#else
  ::std::fputs(text(error(code, all).what(), '\n').c_str(), stderr);
  ::std::abort();
#endif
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
  detail::raise(code, detail::text(what, " failed: ", cudaGetErrorString(code), " (",
                                   cudaGetErrorName(code), ")"));
}

/// Throws `error` with `cudaErrorInvalidValue` unless `holds`. The other arguments are joined into
/// its message by `<<`.
template <class... Message>
void require(bool holds, const Message&... message) {
  if (!holds) detail::raise(cudaErrorInvalidValue, detail::text(message...));
}

WARPLINE_END
