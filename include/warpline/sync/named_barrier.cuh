// The block's hardware barriers, by number.
#pragma once

#include <warpline/group/team.cuh>

WARPLINE_BEGIN

/// Barrier `Id`, which completes when `Threads` threads have arrived or synced. It needs no memory
/// and no set-up. Beside teams, take ids from their `next_barrier` up.
template <int Id, int Threads>
struct named_barrier {
  static_assert(Id != 0, "warpline: barrier id 0 belongs to __syncthreads");
  static_assert(Id >= 0 && Id < detail::barrier_ids, "warpline: a block has only 16 barrier ids");
  static_assert(Threads > 0 && Threads <= 1024 && Threads % detail::warp_size == 0,
                "warpline: a named barrier counts whole warps, 32 to 1024 threads");

  /// Whole warps call it. Publishes their writes and does not block. They must not use the id
  /// again until the barrier has completed.
  WARPLINE_DEVICE static void arrive() {
    detail::shake();
    ptx::named_arrive<Id, Threads>();
    detail::shake();
  }

  /// Whole warps call it. Arrives and waits.
  WARPLINE_DEVICE static void sync() {
    detail::shake();
    ptx::named_sync<Id, Threads>();
    detail::shake();
  }
};

WARPLINE_END
