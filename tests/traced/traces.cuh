// What the tests of traced builds share.
#pragma once

#include <iostream>

#include <warpline/host/tracer.cuh>

#include "support/test.cuh"

/// What `launch()` records. The table goes to the test's output.
template <class Launch>
wl::trace trace_of(const wl::trace_options& options, Launch launch) {
  const wl::tracer tracer(options);
  launch();
  wl::synchronize();
  wl::trace t = tracer.read();
  std::cout << t.table() << t.verdict() << '\n';
  return t;
}

/// A role's waits of one kind, added up over their lines.
inline wl::wait_times waits_of(const wl::role_times& role, wl::waiting_for what) {
  wl::wait_times sum;
  for (const wl::wait_times& w : role.waits) {
    if (w.what == what)
      sum = {what, w.ring, w.file, w.line, sum.count + w.count, sum.share + w.share};
  }
  return sum;
}

inline int occurrences(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

/// How many things whose name ends in `what` were held and let go.
inline int holds_of(const wl::trace& t, const std::string& what) {
  return occurrences(t.json(), ": " + what + R"(","pid")") / 2;
}
