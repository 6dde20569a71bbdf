// The cluster barrier, and instructions on another block's shared memory (sm_90).
#pragma once

#include <warpline/ptx/barrier.cuh>

WARPLINE_BEGIN
namespace ptx {

// CCCL has these four, but its <cuda/ptx> would add much to the cost of including a collective.
WARPLINE_DEVICE void cluster_arrive() {
  ptx::rejoin_warp();
  asm volatile("barrier.cluster.arrive;" ::: "memory");
}
WARPLINE_DEVICE void cluster_arrive_relaxed() {
  ptx::rejoin_warp();
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
WARPLINE_DEVICE void cluster_wait() {
  ptx::rejoin_warp();
  asm volatile("barrier.cluster.wait;" ::: "memory");
}
WARPLINE_DEVICE void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// The shared::cluster address of block `rank`'s copy of `local`.
WARPLINE_DEVICE unsigned peer_address(const void* local, unsigned rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(ptx::shared_address(local)), "r"(rank));
  return address;
}

/// The same as a generic pointer. Below sm_90 a block is its own only peer.
template <class T>
WARPLINE_DEVICE T* peer_pointer(T* local, [[maybe_unused]] unsigned rank) {
#if WARPLINE_ARCH >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(local) : "r"(rank));
#endif
  return local;
}

/// Arrives with block-scope release: enough to say "I have finished reading", not to publish data.
WARPLINE_DEVICE void peer_arrive(unsigned bar) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(bar) : "memory");
}

/// The same, predicated on `arrives`. After a branch ptxas may no longer know that the warp is
/// converged, and then computes every wgmma descriptor in ordinary registers, which costs a GEMM
/// 5%.
WARPLINE_DEVICE void peer_arrive_if(bool arrives, unsigned bar) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0];}" ::"r"(
          bar),
      "r"(static_cast<unsigned>(arrives))
      : "memory");
}

WARPLINE_DEVICE void peer_arrive_expect_tx(unsigned bar, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

/// Stores 1, 2 or 4 words and credits their bytes to `bar`, which is in the same block as `to`.
template <int Words>
WARPLINE_DEVICE void peer_store(unsigned to, const unsigned* w, unsigned bar) {
#define WARPLINE_ST_ASYNC "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
  if constexpr (Words == 4) {
    asm volatile(WARPLINE_ST_ASYNC ".v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(to), "r"(bar),
                 "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3])
                 : "memory");
  } else if constexpr (Words == 2) {
    asm volatile(WARPLINE_ST_ASYNC ".v2.b32 [%0], {%2, %3}, [%1];" ::"r"(to), "r"(bar), "r"(w[0]),
                 "r"(w[1])
                 : "memory");
  } else {
    asm volatile(WARPLINE_ST_ASYNC ".b32 [%0], %2, [%1];" ::"r"(to), "r"(bar), "r"(w[0])
                 : "memory");
  }
#undef WARPLINE_ST_ASYNC
}

}  // namespace ptx
WARPLINE_END
