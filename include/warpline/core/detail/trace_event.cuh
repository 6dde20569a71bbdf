// What a traced build's device code leaves for the host.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

/// An event's kind says what the `object` and the `text` of its `trace_event` hold, if anything.
enum class event : unsigned char {
  // These surround a warp's outermost role, loop or span. `text` is the global timer, `object` the
  // SM's 64-bit clock, and the line is the SM's number.
  opened,
  closed,

  role_began,  // `text` identifies the call of `run`, and `object` is a `role_facts`.
  loop_began,  // `text` is the file.
  span_began,  // `text` is the file, and `object` the name.
  returned,    // The role's function has returned, and the team waits for the others.
  ended,       // The innermost role, loop or span.

  // The role has a handle on a ring. `object` is the address of its barriers, which are a full one
  // for each stage and then an empty one for each, and the line is the number of stages.
  fills_ring,
  reads_ring,

  // The line is the address that the wait which began the hold gave. The stamp is all that is
  // written, because a producer with 24 registers has no four in a row to spare here.
  stage_let_go,
  loop_stage_let_go,
  turn_passed,

  // The rest are written at the end of a wait. `text` is the file. The high half of `object` is the
  // clock at the start, and the low half is given here.
  waited_for_full,        // The address of the stage's barrier. A hold begins.
  waited_for_empty,       // The same.
  waited_for_loop_stage,  // The stage's number. A hold begins.
  waited_for_turn,        // The address of the order. A hold begins.
  waited_to_leave,
  waited_to_commit,
  waited_for_group,
  waited_for_stores,
  issued_product,      // 1 if it is still in flight.
  waited_for_products  // How many may stay in flight. There is no file.
};

struct alignas(16) trace_event {
  uint64_t stamp;   // The SM's 32-bit clock, and above it 8 bits of `event` and 24 of the line.
  uint64_t object;  // One store writes it with the stamp.
  uint64_t text;
};

WARPLINE_HOST_DEVICE constexpr uint64_t halves(unsigned low, unsigned high) {
  return low | (uint64_t{high} << 32);
}

WARPLINE_HOST_DEVICE constexpr uint64_t stamp_of(event kind, int line, unsigned clock) {
  return detail::halves(clock, static_cast<unsigned>(kind) | (static_cast<unsigned>(line) << 8));
}

/// Which role and team a warp is in.
struct role_facts {
  unsigned index;
  unsigned team;
  bool produces;
  bool leads;  // It is the team's first warp.

  WARPLINE_HOST_DEVICE constexpr uint64_t packed() const {
    return detail::halves(team, (index * 4) + (produces ? 2 : 0) + (leads ? 1 : 0));
  }
  WARPLINE_HOST_DEVICE static constexpr role_facts from(uint64_t bits) {
    const auto high = static_cast<unsigned>(bits >> 32);
    return {high / 4, static_cast<unsigned>(bits), (high & 2) != 0, (high & 1) != 0};
  }
};

/// The bytes from one of a ring's barriers to the next.
inline constexpr unsigned barrier_stride = 16;

/// The head of a track, which holds the events of one warp of one block, launch after launch.
struct track_head {
  static constexpr unsigned in_use = ~0U;
  unsigned used;  // Its events times the number of tracks, or `in_use` while a warp adds to them.
  unsigned long long dropped;
};

/// What one source file's device code knows about the tracer. All zero, it records nothing.
///
/// The tracks are interleaved, so that one comparison tells whether a track is full and keeps every
/// write inside the buffer: event i of track t is `events[i * tracks + t]`.
struct trace_target {
  track_head* heads;
  trace_event* events;
  unsigned all_events;
  unsigned tracks;  // `max_warps` for each block.
  unsigned first_block;
};

/// A name or a file name, on its way from the address at which a kernel saw it to the host.
struct trace_text {
  uint64_t address;
  char text[256];
};

}  // namespace detail
WARPLINE_END
