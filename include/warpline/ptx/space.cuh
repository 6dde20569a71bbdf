// Which memory a pointer is in.
//
// These stand for `__isShared` and its like, which nvcc 13.0 works out at compile time, and not
// always rightly: in a large kernel it denies that a member of a shared struct is shared.
// `__isLocal` crashes it when given the address of a kernel parameter.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

#define WARPLINE_IS_IN(space)                                              \
  WARPLINE_DEVICE bool is_##space(const void* at) {                        \
    unsigned answer;                                                       \
    asm("{.reg .pred p; isspacep." #space " p, %1; selp.u32 %0, 1, 0, p;}" \
        : "=r"(answer)                                                     \
        : "l"(at));                                                        \
    return answer != 0;                                                    \
  }
WARPLINE_IS_IN(local)
WARPLINE_IS_IN(shared)
WARPLINE_IS_IN(global)
#undef WARPLINE_IS_IN

/// A volatile store to a shared address, by a predicate and not a branch.
WARPLINE_DEVICE void store_shared_if(bool wanted, unsigned at, unsigned value) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.volatile.shared.u32 [%1], %2;}" ::"r"(
                   static_cast<unsigned>(wanted)),
               "r"(at), "r"(value));
}

}  // namespace ptx
WARPLINE_END
