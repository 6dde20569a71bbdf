// A shuffle that stops at a lane of the caller's choice.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

/// Replaces `x` by that of the lane `distance` below, unless that lane is below `lowest`, and says
/// whether it did. `__shfl_up_sync` takes no such lane, and drops the predicate, which would cost
/// a comparison in each step of a scan.
WARPLINE_DEVICE bool take_from_below(unsigned mask, unsigned& x, int distance, unsigned lowest) {
  unsigned taken;
  asm volatile("{.reg .pred p; shfl.sync.up.b32 %0|p, %0, %2, %3, %4; selp.u32 %1, 1, 0, p;}"
               : "+r"(x), "=r"(taken)
               : "r"(distance), "r"(lowest), "r"(mask));
  return taken != 0;
}

}  // namespace ptx
WARPLINE_END
