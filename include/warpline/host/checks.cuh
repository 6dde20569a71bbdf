// The host side of checked builds.
#pragma once

#include <chrono>
#include <string_view>

#include <warpline/core/check.cuh>
#include <warpline/host/device.cuh>

WARPLINE_BEGIN
namespace detail {

/// Ordinary host memory, so that it can still be read once a trap has ruined the context.
struct alignas(4096) check_record {
  check_entry entries[check_entries];
  unsigned wait_limit_us;

  WARPLINE_LOCAL static check_record& get() {
    static check_record record;
    return record;
  }
};

/// A text of the form "head|detail" is a wait that timed out; any other is a precondition.
inline std::string describe(const check_entry& entry, unsigned wait_limit_us) {
  std::string message = entry.text;
  for (const int64_t value : entry.values) {
    if (const size_t at = message.find("{}"); at != std::string::npos)
      message.replace(at, 2, std::to_string(value));
  }
  const std::string_view path = entry.file;
  const size_t bar = message.find('|');
  const bool timed_out = bar != std::string::npos;
  return text(message.substr(0, bar), timed_out ? text(" after ", wait_limit_us / 1e6, " s") : ",",
              " at ", path.substr(path.find_last_of("/\\") + 1), ':', entry.line, "\n  block (",
              entry.block[0], ',', entry.block[1], ',', entry.block[2], "), thread ", entry.thread,
              entry.role[0] != 0 ? text(", role ", entry.role) : "",
              timed_out ? ", " + message.substr(bar + 1) : "");
}

}  // namespace detail

/// Lets the current GPU report to the host from every source file built with `WARPLINE_CHECKED`,
/// and sets how long a wait may take. A set-up call: make it before the launches, outside capture.
/// It returns false, and does nothing, if there is no such file. It reaches only the calling
/// program or shared library, as do the reports of `synchronize`.
WARPLINE_LOCAL inline bool enable_checks(
    std::chrono::microseconds wait_limit =
        std::chrono::microseconds(detail::default_wait_limit_us)) {
  require(wait_limit.count() > 0 && wait_limit <= std::chrono::hours(1), "wait_limit is ",
          wait_limit.count(), " us; it must be above 0 and at most an hour");
  if (detail::checked_file::first() == nullptr) return false;
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  detail::check_record& record = detail::check_record::get();
  const cudaError_t mapped =
      cudaHostRegister(&record, sizeof(record), cudaHostRegisterMapped | cudaHostRegisterPortable);
  if (!detail::succeeded(mapped) && mapped != cudaErrorHostMemoryAlreadyRegistered)
    check(mapped, "mapping the record of checks");
  record = {};
  record.wait_limit_us = static_cast<unsigned>(wait_limit.count());
  detail::check_state state{nullptr, record.wait_limit_us, {}};
  check(cudaHostGetDevicePointer(reinterpret_cast<void**>(&state.entries), record.entries, 0),
        "mapping the record of checks");
  for (const auto* file = detail::checked_file::first(); file != nullptr; file = file->next) {
    const cudaError_t armed = cudaMemcpyToSymbol(file->symbol, &state, sizeof(state));
    // A file built only for other GPUs has no state on this one.
    if (!detail::succeeded(armed) && armed != cudaErrorNoKernelImageForDevice)
      check(armed, "arming the checks");
  }
  check(cudaStreamSynchronize(nullptr), "arming the checks");
  return true;
}

/// Waits for `stream`. Throws `error` if its work failed, with a checked build's report if there is
/// one.
WARPLINE_LOCAL inline void synchronize(cudaStream_t stream = nullptr) {
  const cudaError_t code = cudaStreamSynchronize(stream);
  if (code == cudaSuccess) return;
  const detail::check_record& record = detail::check_record::get();
  std::string report;
  for (const detail::check_entry& entry : record.entries) {
    if (entry.written != 0)
      report += (report.empty() ? "" : "\n") + detail::describe(entry, record.wait_limit_us);
  }
  if (report.empty()) {
    check(code, code == cudaErrorLaunchFailure ? "a kernel (to have the cause named, build with "
                                                 "WARPLINE_CHECKED and call enable_checks)"
                                               : "the stream's work");
  }
  throw error(code, report);
}

WARPLINE_END
