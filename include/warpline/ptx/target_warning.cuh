// The warning for tensor-core code that is compiled for a target on which it is slow or cannot run.
#pragma once

#include <warpline/core/config.cuh>

// ptxas gives it, by quoting a pragma that it does not know. A C++ warning would not do: it is
// dropped in the headers of an installed package, and `-arch=sm_90a` also makes a pass for plain
// compute_90, which the preprocessor cannot tell from `-arch=sm_90` but ptxas never assembles.
#define WARPLINE_WARN(text) \
  asm volatile(".pragma \"warpline: " text " -DWARPLINE_NO_ARCH_WARNING silences this.\";")

WARPLINE_BEGIN
namespace ptx {

#ifdef __CUDA_ARCH_LIST__
inline constexpr int targets[] = {__CUDA_ARCH_LIST__};  // In rising order.
inline constexpr int newest_target = targets[(sizeof(targets) / sizeof(int)) - 1];
#else
inline constexpr int newest_target = WARPLINE_ARCH;
#endif

template <bool ByWarpgroup>
WARPLINE_DEVICE void warn_of_slow_target() {
#if defined(__CUDA_ARCH__) && !defined(WARPLINE_NO_ARCH_WARNING)
  if constexpr (newest_target < 800) {
    WARPLINE_WARN(
        "tensor-core products cannot run on sm_75, which is the default target. Compile with "
        "-arch=sm_90a for an H100, or -arch=sm_80 for an A100.");
  } else if constexpr (ByWarpgroup && WARPLINE_ARCH == 900 && !detail::has_wgmma) {
    WARPLINE_WARN(
        "plain sm_90 has no wgmma, so these products run at about half speed. Compile with "
        "-arch=sm_90a, or 90a in CMake.");
  }
#if defined(__clang__) && !defined(__NVCC__) && !defined(__CUDACC_RTC__)
  if constexpr (ByWarpgroup && detail::has_wgmma)
    WARPLINE_WARN(
        "clang is not supported as the CUDA compiler: it gets no wgmma. Compile with nvcc.");
#endif
#endif
}

}  // namespace ptx
WARPLINE_END

#undef WARPLINE_WARN
