// The events of a trace, as the GPU recorded them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <warpline/core/detail/trace_event.cuh>

WARPLINE_BEGIN
namespace detail {

struct raw_track {
  unsigned block = 0;
  unsigned warp = 0;
  ::std::vector<trace_event> events;
};

struct raw_trace {
  ::std::vector<raw_track> tracks;
  ::std::map<uint64_t, ::std::string> texts;  // By their address on the device.
  int64_t dropped = 0;
  double nominal_cycles_per_ns = 1;
};

inline event kind_of(const trace_event& e) { return static_cast<event>((e.stamp >> 32) & 0xff); }
inline int line_of(const trace_event& e) { return static_cast<int>(e.stamp >> 40); }

/// The addresses of an event's file and name, or 0. A field that was not written holds garbage.
inline uint64_t file_of(const trace_event& e) {
  const event kind = detail::kind_of(e);
  const bool has_file = kind == event::loop_began || kind == event::span_began ||
                        (kind >= event::waited_for_full && kind < event::waited_for_products);
  return has_file ? e.text : 0;
}
inline uint64_t name_of(const trace_event& e) {
  return detail::kind_of(e) == event::span_began ? e.object : 0;
}

/// The 32-bit clock wraps. It can also step back, if a preempted block moves to another SM.
inline int64_t cycles_between(unsigned earlier, unsigned later) {
  return later - earlier < 0x80000000U ? later - earlier : 0;
}

/// The low half of an event's object. In a cluster, an address's top byte names its block.
inline int address_in(const trace_event& e) { return static_cast<int>(e.object & 0xffffff); }

}  // namespace detail
WARPLINE_END
