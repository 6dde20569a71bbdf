// A stage while it is being read.
#pragma once

#include <warpline/group/cluster.cuh>
#include <warpline/ptx/copy.cuh>
#include <warpline/sync/mbarrier.cuh>

WARPLINE_BEGIN

template <int Stages, class Roles, class Stage, class... Options>
class pipeline;

template <class Fragment, class Stage>
class accumulator;

namespace detail {

/// A consumer's hold on one full stage; `pipeline::stage` names it. It can be moved. All lanes of a
/// warp release it together, by `release`, by assigning over it or by destroying it.
template <class Stage, int Multicast>
class held_stage {
 public:
  /// Holds nothing.
  held_stage() = default;

  WARPLINE_DEVICE held_stage(held_stage&& other) noexcept
      : stage_(other.stage_), empty_(other.empty_), held_(other.held_) {
    other.held_ = false;
  }
  WARPLINE_DEVICE held_stage& operator=(held_stage&& other) noexcept {
    release();
    take_over(other);
    return *this;
  }
  WARPLINE_DEVICE ~held_stage() { release(); }

  /// The stage's tile, or its struct.
  WARPLINE_DEVICE Stage& tile(WARPLINE_SITE) const& {
    expect(held_, site, "a stage was used after its release");
    return *stage_;
  }
  Stage& tile() const&& = delete;  // The stage would be released before it is read.
  WARPLINE_DEVICE Stage* operator->() const { return &tile(); }

  /// Lets the producer refill the stage, once every consumer warp has done so.
  WARPLINE_DEVICE void release() {
    if (held_) ptx::fence_async_proxy();  // The next TMA write must not overtake these reads.
    release_unfenced();
  }

 private:
  template <int, class, class, class...>
  friend class warpline::pipeline;
  template <class, class>
  friend class warpline::accumulator;

  WARPLINE_DEVICE void take_over(held_stage& other) {
    stage_ = other.stage_;
    empty_ = other.empty_;
    held_ = other.held_;
    other.held_ = false;
  }

  /// For a stage that only wgmma read, which shares TMA's proxy.
  WARPLINE_DEVICE void release_unfenced() {
    if (!held_) return;
    held_ = false;
    if constexpr (Multicast > 1) {
      // Every block's producer writes a slice of this stage, so each must hear of it.
      empty_->arrive_at_each(cluster::num_blocks());
    } else {
      empty_->arrive_warp();
    }
  }

  WARPLINE_DEVICE held_stage(Stage& stage, mbarrier& empty)
      : stage_(&stage), empty_(&empty), held_(true) {}

  Stage* stage_ = nullptr;
  mbarrier* empty_ = nullptr;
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
      : from_(from), left_(larger<int64_t>(count, 0)), site_(site) {}

  WARPLINE_DEVICE bool fetch() {
    if constexpr (Counted) {
      if (left_ == 0) return false;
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
