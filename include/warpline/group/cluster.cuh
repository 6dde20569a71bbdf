// The cluster of thread blocks, on every architecture.
#pragma once

#include <warpline/group/team.cuh>
#include <warpline/ptx/cluster.cuh>

WARPLINE_BEGIN

/// The calling thread's cluster. Below sm_90, and in a launch without clusters, it is one block.
class cluster {
 public:
  /// How many blocks the cluster has.
  WARPLINE_DEVICE static unsigned num_blocks() {
#if WARPLINE_ARCH >= 900
    return __clusterSizeInBlocks();
#else
    return 1;
#endif
  }

  /// The calling block's number in the cluster, from 0.
  WARPLINE_DEVICE static unsigned block_rank() {
#if WARPLINE_ARCH >= 900
    return __clusterRelativeBlockRank();
#else
    return 0;
#endif
  }

  /// How many threads all its blocks have together.
  WARPLINE_DEVICE static unsigned num_threads() { return num_blocks() * detail::block_threads(); }

  /// The calling thread's number in the cluster, counted block by block.
  WARPLINE_DEVICE static unsigned thread_rank() {
    return (block_rank() * detail::block_threads()) + detail::rank_in_block();
  }

  /// The first half of `sync`: releases this thread's writes to the cluster without blocking.
  /// Every thread arrives once, then waits once.
  WARPLINE_DEVICE static void arrive() {
    detail::shake();
#if WARPLINE_ARCH >= 900
    ptx::cluster_arrive();
#endif
  }

  /// The second half of `sync`: blocks until all have arrived, and then sees their writes. Below
  /// sm_90 the whole barrier happens here.
  WARPLINE_DEVICE static void wait() {
#if WARPLINE_ARCH >= 900
    ptx::cluster_wait();
#else
    __syncthreads();
#endif
    detail::shake();
  }

  /// Every thread of the cluster calls it: `arrive`, then `wait`.
  WARPLINE_DEVICE static void sync() {
    arrive();
    wait();
  }
};

/// The calling thread's cluster. Unlike `cg::this_cluster`, it also compiles below sm_90.
WARPLINE_DEVICE cluster this_cluster() { return {}; }

namespace detail {

inline constexpr unsigned max_cluster_blocks = 16;

/// The cluster's blocks along z.
WARPLINE_DEVICE unsigned cluster_depth() {
#if WARPLINE_ARCH >= 900
  return __clusterDim().z;
#else
  return 1;
#endif
}

/// The cluster's blocks with one `blockIdx.z`.
WARPLINE_DEVICE unsigned cluster_plane() {
#if WARPLINE_ARCH >= 900
  return __clusterDim().x * __clusterDim().y;
#else
  return 1;
#endif
}

/// Makes this block's fresh barriers safe for its peers to use. It publishes nothing else, which
/// saves the device-wide memory fence of a full cluster barrier.
WARPLINE_DEVICE void publish_barriers_to_cluster() {
#if WARPLINE_ARCH >= 900
  ptx::fence_mbarrier_init();
  sync_block();  // This block's own threads must see the plain fields beside the barriers.
  if constexpr (checked) __threadfence();  // Peers update those fields in a checked build.
  ptx::cluster_arrive_relaxed();
#endif
  cluster::wait();
}

}  // namespace detail
WARPLINE_END
