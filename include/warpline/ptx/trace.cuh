// What a traced build records with. The loads and stores are predicated, because a branch that only
// one lane takes would cost the loop around it its uniform registers.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

/// The thread's rank in its block, worked out afresh, so that no register keeps it from the last
/// use.
WARPLINE_DEVICE unsigned fresh_rank_in_block() {
  unsigned rank;
  asm volatile(
      "{.reg .u32 i, n; mov.u32 %0, %%tid.z;"
      "mov.u32 i, %%tid.y; mov.u32 n, %%ntid.y; mad.lo.u32 %0, %0, n, i;"
      "mov.u32 i, %%tid.x; mov.u32 n, %%ntid.x; mad.lo.u32 %0, %0, n, i;}"
      : "=r"(rank));
  return rank;
}

/// A volatile load of the 8 bytes at a shared address, or zeros.
WARPLINE_DEVICE uint2 load_shared_if(bool wanted, unsigned at) {
  uint2 words = {0, 0};
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.volatile.shared.v2.u32 {%0, %1}, [%3];}"
               : "+r"(words.x), "+r"(words.y)
               : "r"(static_cast<unsigned>(wanted)), "r"(at));
  return words;
}

/// A store to global memory that the kernel never reads back.
WARPLINE_DEVICE void store_global_if(bool wanted, uint64_t* at, uint64_t value) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.u64 [%1], %2;}" ::"r"(
                   static_cast<unsigned>(wanted)),
               "l"(__cvta_generic_to_global(at)), "l"(value));
}

/// The same for two words at a multiple of 16 bytes.
WARPLINE_DEVICE void store_global_if(bool wanted, uint64_t* at, uint64_t first, uint64_t second) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.u64 [%1], {%2, %3};}" ::"r"(
                   static_cast<unsigned>(wanted)),
               "l"(__cvta_generic_to_global(at)), "l"(first), "l"(second));
}

}  // namespace ptx
WARPLINE_END
