// The findings of a checked build, as text.
#pragma once

#include <cuda_runtime_api.h>

#include <sstream>
#include <string>
#include <string_view>

#include <warpline/core/detail/finding.cuh>

WARPLINE_BEGIN
namespace detail {

template <class... Values>
::std::string text(const Values&... values) {
  ::std::ostringstream out;
  (out << ... << values);
  return out.str();
}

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
inline ::std::string describe(const check_entry& entry, unsigned wait_limit_us) {
  ::std::string message = entry.text;
  for (const int64_t value : entry.values) {
    if (const size_t at = message.find("{}"); at != ::std::string::npos)
      message.replace(at, 2, ::std::to_string(value));
  }
  const ::std::string_view path = entry.file;
  const size_t bar = message.find('|');
  const bool timed_out = bar != ::std::string::npos;
  return detail::text(
      message.substr(0, bar),
      timed_out ? detail::text(" after ", static_cast<double>(wait_limit_us) / 1e6, " s") : ",",
      " at ", path.substr(path.find_last_of("/\\") + 1), ':', entry.line, "\n  block (",
      entry.block[0], ',', entry.block[1], ',', entry.block[2], "), thread ", entry.thread,
      entry.role[0] != 0 ? detail::text(", role ", entry.role) : "",
      timed_out ? ", " + message.substr(bar + 1) : "");
}

/// Empty unless a kernel has failed a check.
WARPLINE_LOCAL inline ::std::string findings() {
  const check_record& record = check_record::get();
  ::std::string report;
  for (const check_entry& entry : record.entries) {
    if (entry.written != 0)
      report += (report.empty() ? "" : "\n") + detail::describe(entry, record.wait_limit_us);
  }
  return report;
}

}  // namespace detail

WARPLINE_END
