// Programmatic dependent launch (sm_90). NVRTC lacks the runtime's functions for it.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE void launch_dependents() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

WARPLINE_DEVICE void wait_for_prerequisites() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

}  // namespace ptx
WARPLINE_END
