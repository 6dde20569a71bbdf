// The phase barrier under `barrier` and the pipelines: hardware from sm_80, software before.
#pragma once

#include <cuda/ptx>

#include <warpline/core/detail/poll.cuh>
#include <warpline/ptx/barrier.cuh>
#include <warpline/ptx/cluster.cuh>
#include <warpline/ptx/ordered.cuh>
#include <warpline/ptx/warp.cuh>

WARPLINE_BEGIN
namespace detail {

/// An mbarrier, with two counters beside it. Below sm_80 the counters are the barrier. A checked
/// build updates them too, because the hardware's state cannot be read, and a report has to say how
/// many arrivals are missing.
class alignas(16) mbarrier {
 public:
  static constexpr unsigned max_participants = (1U << 20) - 1;

  /// For loops on `await`, which blocks by itself from sm_90.
  static constexpr pace await_pace = WARPLINE_ARCH >= 900 ? pace::spin : pace::back_off;

  /// Each participant makes `lanes_each` arrivals in hardware, and one in the counters.
  WARPLINE_DEVICE void init(unsigned participants, [[maybe_unused]] unsigned lanes_each = 1) {
#if WARPLINE_ARCH >= 800
    ::cuda::ptx::mbarrier_init(&state_, participants * lanes_each);
#endif
    if constexpr (counted) {
      expected_ = participants;
      pending_ = participants;
    }
  }

  /// For a barrier at which whole warps arrive, by `arrive_warp`.
  WARPLINE_DEVICE void init_warps(unsigned warps) { init(warps, warp_size); }

  WARPLINE_DEVICE void destroy() {
#if WARPLINE_ARCH >= 800
    ptx::mbarrier_inval(&state_);
#endif
  }

  /// Returns a token for the phase that the arrival counted towards.
  WARPLINE_DEVICE uint64_t arrive() {
    shake();
#if WARPLINE_ARCH >= 800
    count_arrival();
    return ::cuda::ptx::mbarrier_arrive(&state_);
#else
    return count_arrival();
#endif
  }

  /// All lanes call it, and all arrive in hardware. That is no slower than electing one, and
  /// racecheck follows the order only for threads that arrive themselves.
  WARPLINE_DEVICE void arrive_warp() {
    shake();
    if constexpr (counted) {
      __syncwarp();  // One lane counts for all, so all must have got here.
      if (ptx::elect()) count_arrival();
    }
#if WARPLINE_ARCH >= 800
    ::cuda::ptx::mbarrier_arrive(&state_);
#endif
  }

  /// Holds the phase open until bulk copies have credited `bytes`. The caller's arrival must
  /// follow.
  WARPLINE_DEVICE void expect_bytes([[maybe_unused]] unsigned bytes) {
#if WARPLINE_ARCH >= 900
    ptx::mbarrier_expect_tx(&state_, bytes);
#endif
  }

  WARPLINE_DEVICE void arrive_and_drop() {
    shake();
    if constexpr (counted) atomicSub(&expected_, 1);
    count_arrival();
#if WARPLINE_ARCH >= 800
    ptx::mbarrier_arrive_drop(&state_);
#endif
  }

  /// Arrives at block `rank`'s copy of this barrier, announcing `bytes`.
  WARPLINE_DEVICE void arrive_at([[maybe_unused]] unsigned rank,
                                 [[maybe_unused]] unsigned bytes = 0) {
#if WARPLINE_ARCH >= 900
#ifdef WARPLINE_CHECKED
    ::atomicAdd(ptx::peer_pointer(block_progress(), rank), 1);
    ptx::peer_pointer(this, rank)->count_arrival();
#endif
    if (bytes == 0) {
      ptx::peer_arrive(ptx::peer_address(&state_, rank));
    } else {
      ptx::peer_arrive_expect_tx(ptx::peer_address(&state_, rank), bytes);
    }
#else
    arrive();
#endif
  }

  /// All lanes call it. Arrives once at this barrier's copy in each of the first `blocks` blocks.
  WARPLINE_DEVICE void arrive_at_each(unsigned blocks) {
    arrive_at_chosen(ptx::lane() < blocks, ptx::lane());
  }

  /// All lanes call it. Each that `arrives` does so for the whole warp, in block `rank`.
  WARPLINE_DEVICE void arrive_at_chosen(bool arrives, unsigned rank) {
    __syncwarp();  // One lane arrives for all, so all must have got here.
    if constexpr (counted || WARPLINE_ARCH < 900) {
      if (arrives) arrive_at(rank);
    } else {
      ptx::peer_arrive_if(arrives, ptx::peer_address(&state_, rank));
    }
  }

  /// Holds the phase open for the caller's earlier cp.async copies. Its arrival must follow.
  WARPLINE_DEVICE void track_copies() {
#if WARPLINE_ARCH >= 800
    ptx::mbarrier_track_copies(&state_);
#endif
  }

  /// Whether the phase with this parity has ended. Never blocks.
  WARPLINE_DEVICE bool ended(unsigned parity) {
#if WARPLINE_ARCH >= 800
    return ::cuda::ptx::mbarrier_test_wait_parity(&state_, parity);
#else
    return ptx::atomic<scope::block>(pending_).load(ptx::acquire) >> 31 != parity;
#endif
  }

  WARPLINE_DEVICE bool token_ended(uint64_t token) {
#if WARPLINE_ARCH >= 800
    return ::cuda::ptx::mbarrier_test_wait(&state_, token);
#else
    return ended(static_cast<unsigned>(token));
#endif
  }

  /// The same tests for a polling loop: from sm_90 the thread sleeps a while before it gives up.
  template <scope Scope = scope::block>
  WARPLINE_DEVICE bool await(unsigned parity) {
#if WARPLINE_ARCH >= 900
    namespace p = ::cuda::ptx;
    if constexpr (Scope == scope::cluster) {
      return p::mbarrier_try_wait_parity(p::sem_acquire, p::scope_cluster, &state_, parity);
    } else {
      return p::mbarrier_try_wait_parity(&state_, parity);
    }
#else
    return ended(parity);
#endif
  }

  WARPLINE_DEVICE bool await_token(uint64_t token) {
#if WARPLINE_ARCH >= 900
    return ::cuda::ptx::mbarrier_try_wait(&state_, token);
#else
    return token_ended(token);
#endif
  }

  WARPLINE_DEVICE uint64_t* native() { return &state_; }

  // For reports only.
  WARPLINE_DEVICE unsigned expected() const {
    return ptx::atomic<scope::block>(expected_).load(ptx::relaxed);
  }
  WARPLINE_DEVICE unsigned arrived() const {
    return expected() - (ptx::atomic<scope::block>(pending_).load(ptx::relaxed) & ~parity_bit);
  }

 private:
  static constexpr unsigned parity_bit = 1U << 31;

  static constexpr bool counted = checked || WARPLINE_ARCH < 800;

  /// Returns the parity of the phase.
  WARPLINE_DEVICE unsigned count_arrival() {
    if constexpr (counted) {
      // Release passes this thread's writes to the last arriver; acquire lets that one pass them
      // on.
      const unsigned old = ptx::atomic<scope::block>(pending_).fetch_add(~0U, ptx::acq_rel);
      if ((old & ~parity_bit) == 1) {
        ptx::atomic<scope::block>(pending_).fetch_add(parity_bit + expected(), ptx::release);
        note_progress();
      }
      return old >> 31;
    } else {
      return 0;
    }
  }

  uint64_t state_;
  unsigned pending_;  // The top bit is the parity of the current phase.
  unsigned expected_;
};

}  // namespace detail
WARPLINE_END
