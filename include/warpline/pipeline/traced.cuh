// Spans: stretches of a kernel that a traced build times under a name.
#pragma once

#include <warpline/group/detail/trace.cuh>
#include <warpline/ptx/space.cuh>

WARPLINE_BEGIN
namespace detail {

class open_span {
 public:
  // The host reads the name after the kernel has ended, when only global memory is left.
  WARPLINE_DEVICE open_span(const char* name, call_site site) {
    if constexpr (tracing) detail::trace_span(ptx::is_global(name) ? name : nullptr, site);
  }
  WARPLINE_DEVICE ~open_span() { detail::trace_end(); }
  open_span(const open_span&) = delete;
  open_span& operator=(const open_span&) = delete;
};

}  // namespace detail

/// Returns `work()`. A build with `WARPLINE_TRACED` records the call as a span called `name`, which
/// is a string literal. Spans nest, and synchronise nothing. What is timed is lane 0 of a team's
/// first warp inside a role or a multi-stage loop, and lane 0 of each warp elsewhere.
template <class Work>
WARPLINE_DEVICE auto traced(const char* name, Work&& work, WARPLINE_SITE) -> decltype(auto) {
  const detail::open_span span(name, site);
  return work();
}

WARPLINE_END
