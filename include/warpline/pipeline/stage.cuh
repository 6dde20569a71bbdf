// A stage while it is being read.
#pragma once

#include <warpline/group/cluster.cuh>
#include <warpline/group/detail/trace.cuh>
#include <warpline/ptx/copy.cuh>
#include <warpline/sync/detail/mbarrier.cuh>

WARPLINE_BEGIN

template <class Fragment, class Stage>
class accumulator;

namespace detail {

template <class Ring>
class ring_consumer;

/// What a ring keeps beside each stage. The lowest bit marks the end of the stream. A shaken build
/// counts in the others how many warps have released the stage.
struct stage_note {
  unsigned bits;

  WARPLINE_DEVICE bool is_end() const {
    return (shaken ? ptx::atomic<scope::block>(bits).load(ptx::relaxed) % 2 : bits) != 0;
  }

  /// All lanes call it. True in the last of `readers` warps, which is then ordered after all their
  /// reads.
  WARPLINE_DEVICE bool is_last_to_release(unsigned readers) {
    __syncwarp();  // One lane counts for all, so all must have finished reading.
    bool last = false;
    if (ptx::lane() == 0)
      last = ptx::atomic<scope::block>(bits).fetch_add(2, ptx::acq_rel) / 2 == readers - 1;
    if (last) ::atomicExch(&bits, 0);
    __syncwarp();  // Passes the acquire on.
    return __any_sync(all_lanes, static_cast<int>(last)) != 0;
  }
};

/// A consumer's hold on one full stage; `pipeline::stage` names it. It can be moved. All lanes of a
/// warp release it together, by `release`, by assigning over it or by destroying it. `Multicast` is
/// 0 in a sliced ring.
template <class Stage, int Multicast>
class held_stage {
 public:
  /// Holds nothing.
  held_stage() = default;

  /// Takes over the stage of `other`, which then holds nothing.
  WARPLINE_DEVICE held_stage(held_stage&& other) noexcept { take_over(other); }
  /// Releases its own stage, and takes over that of `other`.
  WARPLINE_DEVICE held_stage& operator=(held_stage&& other) noexcept {
    release();
    take_over(other);
    return *this;
  }
  /// Releases the stage, if it still holds one.
  WARPLINE_DEVICE ~held_stage() { release(); }

  /// The stage's tile, or its struct.
  WARPLINE_DEVICE Stage& tile(WARPLINE_SITE) const& {
    detail::expect(held_, site, "a stage was used after its release");
    return *stage_;
  }
  Stage& tile() const&& = delete;  // The stage would be released before it is read.
  /// A member of the stage's struct.
  WARPLINE_DEVICE Stage* operator->() const { return &tile(); }

  /// Lets the producer refill the stage, once every consumer warp has done so.
  WARPLINE_DEVICE void release() {
    if (!held_) return;
    ptx::fence_shared_for_tma();  // The next TMA write must not overtake these reads.
    release_unfenced(trace_now());
  }

 private:
  template <class>
  friend class ring_consumer;
  template <class, class>
  friend class warpline::accumulator;

  WARPLINE_DEVICE void take_over(held_stage& other) {
    stage_ = other.stage_;
    empty_ = other.empty_;
    empty_address_ = other.empty_address_;
    note_ = other.note_;
    readers_ = other.readers_;
    peer_ = other.peer_;
    held_ = other.held_;
    other.held_ = false;
  }

  /// For a stage that only wgmma read. wgmma and TMA are both in the async proxy, so they need no
  /// fence between them.
  WARPLINE_DEVICE void release_unfenced(trace_moment when) {
    if (!held_) return;
    held_ = false;
    if constexpr (shaken) {
      // Before the arrival, because any block's producer may refill the stage right after it.
      if (note_->is_last_to_release(readers_)) {
        detail::poison(*stage_, ptx::lane(), warp_size);
        ptx::fence_shared_for_tma();  // The next TMA write must land on top.
      }
    }
    // A loop would carry `empty_` as a generic pointer, which takes several instructions a step.
    // But where the barrier's counters are used, nvcc 13.0 never finishes compiling the other form.
    mbarrier* const empty = checked || WARPLINE_ARCH < 800
                                ? empty_
                                : static_cast<mbarrier*>(__cvta_shared_to_generic(empty_address_));
    if constexpr (Multicast > 1) {
      // Every block's producer writes a slice of this stage, so each must hear of it.
      empty->arrive_at_each(cluster::num_blocks());
    } else if constexpr (Multicast == 0) {
      empty->arrive_at_chosen(peer_ >= 0, peer_);
    } else {
      empty->arrive_warp();
    }
    detail::trace_mark(event::stage_let_go, empty_address_, when);
    shake();
  }

  WARPLINE_DEVICE held_stage(Stage& stage, mbarrier& empty, stage_note& note, unsigned readers,
                             int peer)
      : stage_(__builtin_addressof(stage)),
        empty_(&empty),
        empty_address_(ptx::shared_address(&empty)),
        note_(&note),
        readers_(readers),
        peer_(peer),
        held_(true) {}

  Stage* stage_ = nullptr;
  mbarrier* empty_ = nullptr;
  unsigned empty_address_ = 0;
  stage_note* note_ = nullptr;
  unsigned readers_ = 0;  // The block's warps that release it.
  int peer_ = -1;         // In a sliced ring: the block that this lane tells, if any.
  bool held_ = false;
};

/// What `consumer::stages` returns.
template <class Consumer, class Held, bool Counted>
class stage_range {
 public:
  struct sentinel {};

  class iterator {
   public:
    WARPLINE_DEVICE Held& operator*() { return range_.current_; }
    WARPLINE_DEVICE void operator++() {
      range_.current_.release();
      --range_.left_;
    }
    WARPLINE_DEVICE bool operator!=(sentinel) { return range_.fetch(); }

   private:
    friend class stage_range;
    WARPLINE_DEVICE explicit iterator(stage_range& range) : range_(range) {}
    stage_range& range_;
  };

  WARPLINE_DEVICE iterator begin() { return iterator(*this); }
  WARPLINE_DEVICE sentinel end() const { return {}; }

 private:
  friend Consumer;
  WARPLINE_DEVICE stage_range(Consumer& from, int64_t count, call_site site)
      : from_(from), left_(detail::larger<int64_t>(count, 0)), site_(site) {}

  WARPLINE_DEVICE bool fetch() {
    if constexpr (Counted) {
      // With the hint the caller's loop ends in one branch, not two, which shows on small stages.
      if (__builtin_expect(left_ == 0 ? 1 : 0, 0) != 0) return false;
      current_ = from_.next(site_);
    } else {
      if (!from_.more(site_)) return false;
      current_ = from_.take();
    }
    return true;
  }

  Consumer& from_;
  int64_t left_;
  call_site site_;
  Held current_;
};

}  // namespace detail

WARPLINE_END
