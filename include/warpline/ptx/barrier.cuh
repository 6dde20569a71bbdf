// Named barriers, and the mbarrier instructions that CCCL 2.8 lacks.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Returns the same shared-memory pointer, but makes the compiler keep it in a register. Otherwise
/// it recomputes the address at each use, on sm_90 from a special register that is slow to read.
template <class T>
WARPLINE_DEVICE T* pinned(T* pointer) {
  unsigned address = ptx::shared_address(pointer);
  asm("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

WARPLINE_DEVICE uint64_t pinned(uint64_t value) {
  asm("" : "+l"(value));
  return value;
}

/// Stops the compiler from putting off the calculation of `pointer` until its use.
WARPLINE_DEVICE void compute_now(char*& pointer) { asm volatile("" : "+l"(pointer)); }
WARPLINE_DEVICE void compute_now(unsigned& value) { asm volatile("" : "+r"(value)); }

/// Goes before every `barrier.*` instruction. If some lanes have slept, the warp reaches it in two
/// parts, and the code that ptxas 13.0 makes for that case can count the warp twice. Where the
/// compiler knows the warp to be whole, this only keeps instructions from moving across it.
WARPLINE_DEVICE void rejoin_warp() { __syncwarp(); }

// These are the `barrier.*` forms, which unlike `bar.*` allow a diverged warp, and a branch that
// only some warps of the block take.
template <int Id, int Threads, bool Rejoined = false>
WARPLINE_DEVICE void named_sync() {
  if constexpr (!Rejoined) ptx::rejoin_warp();
  asm volatile("barrier.sync %0, %1;" ::"n"(Id), "n"(Threads) : "memory");
}

template <int Id, int Threads>
WARPLINE_DEVICE void named_arrive() {
  ptx::rejoin_warp();
  asm volatile("barrier.arrive %0, %1;" ::"n"(Id), "n"(Threads) : "memory");
}

/// The same two with an id that is known only at run time.
template <int Threads>
WARPLINE_DEVICE void named_sync(int id) {
  ptx::rejoin_warp();
  asm volatile("barrier.sync %0, %1;" ::"r"(id), "n"(Threads) : "memory");
}

template <int Threads>
WARPLINE_DEVICE void named_arrive(int id) {
  ptx::rejoin_warp();
  asm volatile("barrier.arrive %0, %1;" ::"r"(id), "n"(Threads) : "memory");
}

template <int Id, int Threads>
WARPLINE_DEVICE int named_count(bool vote) {
  ptx::rejoin_warp();
  int count;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, %2, %3, p;}"
               : "=r"(count)
               : "r"(static_cast<unsigned>(vote)), "n"(Id), "n"(Threads)
               : "memory");
  return count;
}

WARPLINE_DEVICE void mbarrier_inval(uint64_t* bar) {
  asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(ptx::shared_address(bar)) : "memory");
}

WARPLINE_DEVICE void mbarrier_arrive_drop(uint64_t* bar) {
  asm volatile("mbarrier.arrive_drop.shared.b64 _, [%0];" ::"r"(ptx::shared_address(bar))
               : "memory");
}

WARPLINE_DEVICE void mbarrier_expect_tx(uint64_t* bar, unsigned bytes) {
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(ptx::shared_address(bar)), "r"(bytes)
               : "memory");
}

WARPLINE_DEVICE void mbarrier_complete_tx(uint64_t* bar, unsigned bytes) {
  asm volatile("mbarrier.complete_tx.shared.b64 [%0], %1;" ::"r"(ptx::shared_address(bar)),
               "r"(bytes)
               : "memory");
}

/// Holds the current phase open until the calling thread's earlier cp.async copies have landed.
WARPLINE_DEVICE void mbarrier_track_copies(uint64_t* bar) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(ptx::shared_address(bar))
               : "memory");
}

}  // namespace ptx
WARPLINE_END
