// The fields of a trace's values, and the types of its results. Add to it; a change that needs an
// edit here breaks users' code.
#pragma once

#include <string>
#include <vector>

#include <warpline/host/tracer.cuh>

#include "pins.cuh"

namespace pins {

namespace wl = warpline;

static_assert(starts_with<wl::trace_options>(FIELD(first_block, int), FIELD(blocks, int),
                                             FIELD(events_per_warp, int)));
static_assert(wl::trace_options{}.first_block == 0);
static_assert(starts_with<wl::wait_times>(FIELD(what, wl::waiting_for), FIELD(ring, int),
                                          FIELD(file, std::string), FIELD(line, int),
                                          FIELD(count, int64_t), FIELD(share, double)));
static_assert(starts_with<wl::span_times>(FIELD(name, std::string), FIELD(file, std::string),
                                          FIELD(line, int), FIELD(count, int64_t),
                                          FIELD(share, double)));
static_assert(starts_with<wl::role_times>(FIELD(name, std::string), FIELD(run, int),
                                          FIELD(seconds, double), FIELD(working, double),
                                          FIELD(busy, std::vector<double>),
                                          FIELD(waits, std::vector<wl::wait_times>),
                                          FIELD(spans, std::vector<wl::span_times>)));

template <class Result>
using getter = Result (wl::trace::*)() const;
static_assert(same<decltype(&wl::trace::roles), getter<const std::vector<wl::role_times>&>>);
static_assert(same<decltype(&wl::trace::table), getter<std::string>>);
static_assert(same<decltype(&wl::trace::json), getter<std::string>>);
static_assert(same<decltype(&wl::trace::verdict), getter<const std::string&>>);
static_assert(same<decltype(&wl::trace::limit), getter<wl::bottleneck>>);
static_assert(same<decltype(&wl::trace::events), getter<int64_t>>);
static_assert(same<decltype(&wl::trace::dropped), getter<int64_t>>);
static_assert(std::is_default_constructible_v<wl::tracer> &&
              std::is_copy_constructible_v<wl::trace>);

}  // namespace pins
