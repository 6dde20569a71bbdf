// The device side of traced builds: lane 0 of a warp appends events to the warp's track.
//
// The warp's place in its track lives in shared memory, because a role with a tight register budget
// has no register to spare for it. Nothing here calls a function that is not inlined, because any
// call in a kernel makes ptxas serialise its wgmma.
#pragma once

#include <warpline/core/detail/trace_event.cuh>
#include <warpline/group/detail/block.cuh>
#include <warpline/ptx/space.cuh>
#include <warpline/ptx/trace.cuh>

#ifdef WARPLINE_TRACED
#include <cuda/ptx>
#endif

WARPLINE_BEGIN
namespace detail {

#ifndef __CUDACC_RTC__
/// A node in the list of source files whose `trace_target` the host has to fill in.
struct WARPLINE_LOCAL traced_file {
  static const traced_file*& first() noexcept {
    static const traced_file* head = nullptr;
    return head;
  }
  traced_file(const void* target, void (*copy)(trace_text*)) noexcept
      : symbol(target), copy_texts(copy), next(first()) {
    first() = this;
  }
  const void* symbol;
  void (*copy_texts)(trace_text*);  // A kernel, with a block for each text.
  const traced_file* next;
};
#endif

#ifdef WARPLINE_TRACED

inline constexpr bool tracing = true;

// Static, because without -rdc each source file has its own device variables.
static __constant__ trace_target file_trace_target;

#ifndef __CUDACC_RTC__
static __global__ void copy_trace_texts(trace_text* all) {
  trace_text& own = all[blockIdx.x];
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address has been to the host and back.
  detail::copy_text(own.text, reinterpret_cast<const char*>(own.address));
}
static const traced_file this_traced_file(&file_trace_target, copy_trace_texts);
#endif

/// A warp's place in its track. Shared memory starts with garbage, so the two marks are values that
/// garbage will not hold, and the outermost role, loop or span clears the mark as it ends.
struct alignas(16) track_cursor {
  static constexpr unsigned recording = 0xc7a3e91dU;
  static constexpr unsigned silent = 0x5bd2f647U;  // Another warp records for the team.

  unsigned mark;
  unsigned at;     // The next event's place. Once the track is full, each event adds 1 to it.
  unsigned owns;   // 0 if a kernel that runs at the same time has the track.
  unsigned depth;  // Of roles, loops and spans.
};

WARPLINE_DEVICE track_cursor& cursor_of(unsigned warp) {
  __shared__ track_cursor cursors[max_warps];
  return cursors[warp];
}

WARPLINE_DEVICE unsigned trace_clock() { return ::cuda::ptx::get_sreg_clock(); }

WARPLINE_DEVICE uint64_t trace_address(const void* text) {
  return reinterpret_cast<uint64_t>(text);
}
WARPLINE_DEVICE unsigned shared_offset(const void* at) {
  return static_cast<unsigned>(__cvta_generic_to_shared(at));
}

/// The cursor's `mark` and `at` in lane 0, and zeros in the others.
WARPLINE_DEVICE uint2 read_cursor(unsigned rank) {
  return ptx::load_shared_if(rank % warp_size == 0,
                             detail::shared_offset(&detail::cursor_of(rank / warp_size)));
}

/// A time, and the cursor then. It serves the warp's next event only. Shared memory answers slowly
/// while wgmma reads it, so a wait reads the cursor as it begins, and hands it on as it ends.
struct trace_moment {
  unsigned clock;
  uint2 cursor;
};

WARPLINE_DEVICE trace_moment trace_now() {
  const uint2 cursor = detail::read_cursor(rank_in_block());
  return {trace_clock(), cursor};
}

/// The caller's next event. Only lane 0 of a recording warp whose track has room writes anything.
class next_event {
 public:
  WARPLINE_DEVICE explicit next_event(unsigned rank = rank_in_block())
      : next_event(detail::read_cursor(rank), rank) {}

  WARPLINE_DEVICE explicit next_event(uint2 cursor, unsigned rank = rank_in_block()) {
    const bool recording = cursor.x == track_cursor::recording;
    const unsigned at = cursor.y;
    const bool has_room = at < file_trace_target.all_events;
    after_ = {cursor.x, detail::larger(at, at + (has_room ? file_trace_target.tracks : 1))};
    const unsigned own = detail::shared_offset(&detail::cursor_of(rank / warp_size));
    ptx::store_shared_if(recording, own + sizeof(unsigned), after_.y);
    kept_ = recording && has_room;
    to_ = file_trace_target.events + at;
  }

  WARPLINE_DEVICE uint2 cursor_after() const { return after_; }

  WARPLINE_DEVICE void stamp(event kind, int line, unsigned clock) const {
    ptx::store_global_if(kept_, &to_->stamp, detail::stamp_of(kind, line, clock));
  }
  WARPLINE_DEVICE void stamp(event kind, int line, unsigned clock, uint64_t object) const {
    ptx::store_global_if(kept_, &to_->stamp, detail::stamp_of(kind, line, clock), object);
  }
  WARPLINE_DEVICE void text(uint64_t text) const { ptx::store_global_if(kept_, &to_->text, text); }

 private:
  trace_event* to_;
  uint2 after_;
  bool kept_;
};

/// Ties the SM's clock to the global timer.
WARPLINE_DEVICE void trace_anchor(unsigned rank, event kind) {
  const next_event next(rank);
  next.text(::cuda::ptx::get_sreg_globaltimer());
  const uint64_t clock = ::cuda::ptx::get_sreg_clock64();
  next.stamp(kind, static_cast<int>(::cuda::ptx::get_sreg_smid()), static_cast<unsigned>(clock),
             clock);
}

/// Calls `use(cursor, track, rank)` in lane 0, if the block is a chosen one.
template <class Use>
WARPLINE_DEVICE void on_own_track(Use use) {
  const unsigned rank = ptx::fresh_rank_in_block();
  // Volatile, or a role's beginning would keep these in registers for its end.
  const volatile trace_target& target = file_trace_target;
  const unsigned block = block_in_grid() - target.first_block;
  if (block < target.tracks / max_warps && rank % warp_size == 0)
    use(detail::cursor_of(rank / warp_size), (block * max_warps) + (rank / warp_size), rank);
}

/// Begins a role, a loop or a span. The outermost one takes the track if the warp `leads`, and
/// otherwise keeps the warp silent.
WARPLINE_DEVICE void trace_begin(event kind, bool leads, int line, uint64_t text, uint64_t object) {
  detail::on_own_track([&](volatile track_cursor& own, unsigned track, unsigned rank) {
    const unsigned mark = own.mark;
    if (mark == track_cursor::recording || mark == track_cursor::silent) {
      own.depth = own.depth + 1;
    } else {
      own.depth = 1;
      own.mark = leads ? track_cursor::recording : track_cursor::silent;
      if (!leads) return;
      const unsigned used = ::atomicExch(&file_trace_target.heads[track].used, track_head::in_use);
      const bool owns = used != track_head::in_use;
      own.owns = owns ? 1 : 0;
      own.at = (owns ? used : file_trace_target.all_events) + track;  // Another's track is full.
      detail::trace_anchor(rank, event::opened);
    }
    const next_event next(rank);
    next.text(text);
    next.stamp(kind, line, trace_clock(), object);
  });
}

WARPLINE_DEVICE void trace_end() {
  detail::on_own_track([](volatile track_cursor& own, unsigned track, unsigned rank) {
    const next_event next(rank);
    next.stamp(event::ended, 0, trace_clock());
    const unsigned depth = own.depth - 1;
    own.depth = depth;
    if (depth != 0) return;
    if (own.mark == track_cursor::recording) {
      detail::trace_anchor(rank, event::closed);
      track_head& head = file_trace_target.heads[track];
      const unsigned reached = own.at - track;
      const unsigned used = detail::smaller(reached, file_trace_target.all_events);
      if (reached > used)
        ::atomicAdd(&head.dropped, static_cast<unsigned long long>(reached - used));
      if (own.owns != 0) ::atomicExch(&head.used, used);
    }
    own.mark = 0;
  });
}

/// `Call` are types that tell this call of `run` from any other.
template <class... Call>
WARPLINE_DEVICE void trace_role(role_facts role) {
  static char identity;
  detail::trace_begin(event::role_began, role.leads, 0, detail::trace_address(&identity),
                      role.packed());
}

WARPLINE_DEVICE void trace_loop(bool leads, call_site site) {
  detail::trace_begin(event::loop_began, leads, site.line, detail::trace_address(site.file), 0);
}

WARPLINE_DEVICE void trace_span(const char* name, call_site site) {
  detail::trace_begin(event::span_began, true, site.line, detail::trace_address(site.file),
                      detail::trace_address(name));
}

WARPLINE_DEVICE void trace_ring(event kind, unsigned address, int stages) {
  const next_event next;
  next.stamp(kind, stages, trace_clock(), address);
}

/// An event that takes no time.
WARPLINE_DEVICE void trace_mark(event kind, unsigned address = 0, trace_moment when = trace_now()) {
  const next_event next(when.cursor);
  next.stamp(kind, static_cast<int>(address), when.clock);
}

/// A wait that has just ended. Returns that moment.
WARPLINE_DEVICE trace_moment trace_wait(event kind, trace_moment since, call_site site,
                                        unsigned object = 0) {
  const unsigned now = trace_clock();
  const next_event next(since.cursor);
  next.stamp(kind, site.line, now, detail::halves(object, since.clock));
  if (kind != event::waited_for_products) next.text(detail::trace_address(site.file));
  return {now, next.cursor_after()};
}

/// A wait that began at a `trace_clock()` of `since`, and ends in a hardware barrier. A warp may
/// run on past one until it touches memory, so the clock is read after the cursor.
WARPLINE_DEVICE void trace_barrier(event kind, unsigned since, call_site site,
                                   unsigned object = 0) {
  const next_event next;
  next.stamp(kind, site.line, trace_clock(), detail::halves(object, since));
  next.text(detail::trace_address(site.file));
}

#else

inline constexpr bool tracing = false;

struct trace_moment {};

WARPLINE_DEVICE constexpr unsigned trace_clock() { return 0; }
WARPLINE_DEVICE constexpr trace_moment trace_now() { return {}; }
WARPLINE_DEVICE constexpr unsigned shared_offset(const void*) { return 0; }
WARPLINE_DEVICE void trace_end() {}
template <class... Call>
WARPLINE_DEVICE void trace_role(role_facts) {}
WARPLINE_DEVICE void trace_loop(bool, call_site) {}
WARPLINE_DEVICE void trace_span(const char*, call_site) {}
WARPLINE_DEVICE void trace_ring(event, unsigned, int) {}
WARPLINE_DEVICE void trace_mark(event, unsigned = 0, trace_moment = {}) {}
WARPLINE_DEVICE trace_moment trace_wait(event, trace_moment, call_site, unsigned = 0) { return {}; }
WARPLINE_DEVICE void trace_barrier(event, unsigned, call_site, unsigned = 0) {}

#endif

}  // namespace detail
WARPLINE_END
