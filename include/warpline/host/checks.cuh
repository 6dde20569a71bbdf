// The host side of checked builds.
#pragma once

#include <chrono>

#include <warpline/core/detail/check.cuh>
#include <warpline/host/device.cuh>

WARPLINE_BEGIN

/// Lets the current GPU report to the host from every source file built with `WARPLINE_CHECKED`,
/// and sets how long a wait may take. A set-up call: make it before the launches, outside capture.
/// It returns false, and does nothing, if there is no such file. It reaches only the calling
/// program or shared library, as do the reports of `synchronize`.
WARPLINE_LOCAL inline bool enable_checks(
    ::std::chrono::microseconds wait_limit =
        ::std::chrono::microseconds(detail::default_wait_limit_us)) {
  warpline::require(wait_limit.count() > 0 && wait_limit <= ::std::chrono::hours(1),
                    "wait_limit is ", wait_limit.count(),
                    " us; it must be above 0 and at most an hour");
  if (detail::checked_file::first() == nullptr) return false;
  static ::std::mutex mutex;
  const ::std::lock_guard<::std::mutex> lock(mutex);
  detail::check_record& record = detail::check_record::get();
  const cudaError_t mapped =
      cudaHostRegister(&record, sizeof(record), cudaHostRegisterMapped | cudaHostRegisterPortable);
  if (!detail::succeeded(mapped) && mapped != cudaErrorHostMemoryAlreadyRegistered)
    warpline::check(mapped, "mapping the record of checks");
  record = {};
  record.wait_limit_us = static_cast<unsigned>(wait_limit.count());
  detail::check_state state{nullptr, record.wait_limit_us, {}};
  warpline::check(
      cudaHostGetDevicePointer(reinterpret_cast<void**>(&state.entries), record.entries, 0),
      "mapping the record of checks");
  for (const auto* file = detail::checked_file::first(); file != nullptr; file = file->next) {
    const cudaError_t armed = cudaMemcpyToSymbol(file->symbol, &state, sizeof(state));
    // A file built only for other GPUs has no state on this one.
    if (!detail::succeeded(armed) && armed != cudaErrorNoKernelImageForDevice)
      warpline::check(armed, "arming the checks");
  }
  warpline::check(cudaStreamSynchronize(nullptr), "arming the checks");
  return true;
}

/// Waits for `stream`. Throws `error` if its work failed, with a checked build's report if there is
/// one.
WARPLINE_LOCAL inline void synchronize(cudaStream_t stream = nullptr) {
  const cudaError_t code = cudaStreamSynchronize(stream);
  if (code == cudaSuccess) return;
  if (!detail::findings().empty()) detail::raise(code, "");
  warpline::check(code, code == cudaErrorLaunchFailure
                            ? "a kernel (to have the cause named, build with "
                              "WARPLINE_CHECKED and call enable_checks)"
                            : "the stream's work");
}

WARPLINE_END
