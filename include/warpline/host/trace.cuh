// What a traced build recorded: a table, a verdict and a file for Perfetto.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <warpline/host/detail/chrome_trace.cuh>
#include <warpline/host/detail/trace_decoder.cuh>
#include <warpline/host/detail/trace_verdict.cuh>
#include <warpline/host/error.cuh>

WARPLINE_BEGIN

namespace detail {
struct trace_access;
}  // namespace detail

/// The result of `tracer::read`. It is a plain value, which needs neither the tracer nor the GPU.
class trace {
 public:
  /// The times of each role, by run and then by the role's position.
  const ::std::vector<role_times>& roles() const { return roles_; }

  /// `roles` as lines of text. It is empty if nothing was recorded.
  ::std::string table() const { return detail::table_of(timeline_, roles_); }

  /// What limits the kernel. If several were traced, it is about the run that took longest.
  bottleneck limit() const { return verdict_.limit; }
  /// `limit` as one line, with the figures behind it and what to try.
  const ::std::string& verdict() const { return verdict_.words; }

  /// The events that were kept.
  int64_t events() const { return timeline_.events; }
  /// The events for which there was no room. The table and the verdict leave out their time.
  int64_t dropped() const { return timeline_.dropped; }

  /// The timeline in Chrome's Trace Event Format, with a track for each team of each block.
  ::std::string json() const { return detail::chrome_trace::of(timeline_, verdict()); }

  /// Writes `json` to the file `path`, which Perfetto opens. Throws `error` if it cannot.
  WARPLINE_LOCAL void save(const ::std::string& path) const {
    const ::std::string text = json();
    ::std::FILE* const file = ::std::fopen(path.c_str(), "wb");
    bool written = file != nullptr;
    if (written) {
      written = ::std::fwrite(text.data(), 1, text.size(), file) == text.size();
      written = ::std::fclose(file) == 0 && written;
    }
    warpline::require(written, "the trace cannot be written to ", path, ": ",
                      ::std::strerror(errno));
  }

 private:
  friend struct detail::trace_access;
  trace() = default;

  detail::timeline timeline_;
  ::std::vector<role_times> roles_;
  detail::trace_verdict verdict_;
};

namespace detail {

struct trace_access {
  static trace from(const raw_trace& raw) {
    trace made;
    made.timeline_ = trace_decoder::decode(raw);
    detail::sort_roles(made.timeline_);
    for (size_t role = 0; role < made.timeline_.roles.size(); ++role)
      made.roles_.push_back(detail::times_of(made.timeline_, role));
    made.verdict_ = judge::of(made.timeline_, made.roles_);
    if (raw.dropped > 0)
      made.verdict_.words += " (" + ::std::to_string(raw.dropped) + " events were dropped)";
    return made;
  }

  static trace of_ordinary_build() {
    trace made;
    made.verdict_.words = "nothing was recorded: build with WARPLINE_TRACED";
    return made;
  }
};

}  // namespace detail
WARPLINE_END
