// Fences between ordinary accesses and those of TMA and wgmma, which take another path (sm_90).
//
// Each orders the ordinary accesses that the calling thread made, or has synchronised with, before
// the asynchronous ones that follow. Each names its memory space: one fence for both would also
// wait for the whole device.
#pragma once

#include <cuda/ptx>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE void fence_shared_for_tma() {
#if WARPLINE_ARCH >= 900
  ::cuda::ptx::fence_proxy_async(::cuda::ptx::space_shared);
#endif
}

WARPLINE_DEVICE void fence_global_for_tma() {
#if WARPLINE_ARCH >= 900
  ::cuda::ptx::fence_proxy_async(::cuda::ptx::space_global);
#endif
}

}  // namespace ptx
WARPLINE_END
