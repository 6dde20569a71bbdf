// Which products the code being compiled is for. A kernel has a body only where it can be chosen,
// which halves the time to compile. It and its launcher are then static, so that a source file
// built for another target cannot lend its empty body.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels {
namespace detail {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool compiles_wgmma = true;
#else
inline constexpr bool compiles_wgmma = false;
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool compiles_mma_sync = !compiles_wgmma;
#else
inline constexpr bool compiles_mma_sync = false;
#endif

}  // namespace detail
}  // namespace kernels
WARPLINE_END
