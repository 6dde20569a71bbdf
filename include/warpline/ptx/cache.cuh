// L2 cache policies, accesses that carry one (sm_80), and prefetches.
#pragma once

#include <warpline/core/bits.cuh>

WARPLINE_BEGIN
namespace ptx {

#define WARPLINE_POLICY(name)                                                                \
  WARPLINE_DEVICE uint64_t name(float fraction) {                                            \
    uint64_t policy;                                                                         \
    asm("createpolicy.fractional.L2::" #name ".b64 %0, %1;" : "=l"(policy) : "f"(fraction)); \
    return policy;                                                                           \
  }
WARPLINE_POLICY(evict_first)
WARPLINE_POLICY(evict_normal)
WARPLINE_POLICY(evict_last)
WARPLINE_POLICY(evict_unchanged)
#undef WARPLINE_POLICY

// PTX widens a narrow load into a 32-bit register, and narrows a store from one.
#define WARPLINE_HINTED(Type, Register, suffix, constraint)                       \
  WARPLINE_DEVICE Type load_hinted(const Type* at, uint64_t policy) {             \
    Register value;                                                               \
    asm volatile("ld.global.L2::cache_hint" suffix " %0, [%1], %2;"               \
                 : "=" constraint(value)                                          \
                 : "l"(__cvta_generic_to_global(at)), "l"(policy)                 \
                 : "memory");                                                     \
    return static_cast<Type>(value);                                              \
  }                                                                               \
  WARPLINE_DEVICE void store_hinted(Type(*at), Register value, uint64_t policy) { \
    asm volatile("st.global.L2::cache_hint" suffix                                \
                 " [%0], %1, %2;" ::"l"(__cvta_generic_to_global(at)),            \
                 constraint(value), "l"(policy)                                   \
                 : "memory");                                                     \
  }
WARPLINE_HINTED(unsigned char, unsigned, ".u8", "r")
WARPLINE_HINTED(unsigned short, unsigned, ".u16", "r")
WARPLINE_HINTED(unsigned, unsigned, ".u32", "r")
WARPLINE_HINTED(unsigned long long, unsigned long long, ".u64", "l")
#undef WARPLINE_HINTED

WARPLINE_DEVICE uint4 load_hinted(const uint4* at, uint64_t policy) {
  uint4 v;
  asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(__cvta_generic_to_global(at)), "l"(policy)
               : "memory");
  return v;
}

WARPLINE_DEVICE void store_hinted(uint4* at, uint4 v, uint64_t policy) {
  asm volatile("st.global.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(
                   __cvta_generic_to_global(at)),
               "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "l"(policy)
               : "memory");
}

/// `*at = v`. Left to itself, nvcc may store the four words one by one, which costs a short row's
/// norm a quarter of its speed. `__isGlobal` is resolved at compile time.
WARPLINE_DEVICE void store_whole(uint4* at, uint4 v) {
  if (__isGlobal(at) != 0) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(at)),
                 "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
                 : "memory");
  } else {
    *at = v;
  }
}

template <class Word>
WARPLINE_DEVICE void store_whole(Word* at, Word word) {
  *at = word;
}

WARPLINE_DEVICE void prefetch_l2(const void* at) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at)));
}

}  // namespace ptx
WARPLINE_END
