// The launch's number, and programmatic dependent launch (sm_90), for which NVRTC lacks the
// runtime's functions.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

/// Differs from one launch to the next.
WARPLINE_DEVICE unsigned launch_number() {
  uint64_t number;
  asm("mov.u64 %0, %%gridid;" : "=l"(number));
  return static_cast<unsigned>(number);
}

WARPLINE_DEVICE void launch_dependents() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

/// ptxas would move a load through a `const __restrict__` pointer above the wait, but not out of a
/// later basic block. So the wait is a loop, on a condition that is never true.
WARPLINE_DEVICE void wait_for_prerequisites() {
  unsigned sms;
  do {  // NOLINT(bugprone-infinite-loop): the asm writes it.
    asm volatile("griddepcontrol.wait; mov.u32 %0, %%nsmid;" : "=r"(sms)::"memory");
  } while (sms == 0);
}

}  // namespace ptx
WARPLINE_END
