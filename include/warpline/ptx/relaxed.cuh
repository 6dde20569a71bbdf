// Relaxed accesses to global memory. `cuda::atomic_ref` first tests for local memory, and its
// branches keep two loads from being in flight together.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE uint64_t load_global_relaxed(const uint64_t* at) {
  uint64_t value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
               : "=l"(value)
               : "l"(__cvta_generic_to_global(at))
               : "memory");
  return value;
}

WARPLINE_DEVICE void store_global_relaxed(uint64_t* at, uint64_t value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(at)), "l"(value)
               : "memory");
}

}  // namespace ptx
WARPLINE_END
