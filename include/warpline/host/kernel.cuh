// What the library needs to know about a compiled kernel.
#pragma once

#include <utility>

#include <warpline/host/device.cuh>

WARPLINE_BEGIN

/// The resources of a compiled kernel, from `facts(kernel)`.
struct kernel_facts {
  int arch = 0;                 ///< What it was compiled for, which may be older than the device.
  int registers = 0;            ///< Per thread.
  int max_threads = 1024;       ///< Per block, by its registers and launch bounds.
  size_t static_shared = 0;     ///< Bytes of `__shared__` variables.
  dim3 fixed_cluster{0, 0, 0};  ///< From `__cluster_dims__`, or zeros.
};

namespace detail {

WARPLINE_LOCAL inline const kernel_facts& facts_of_kernel(const void* kernel, int device) {
  static memo<::std::pair<const void*, int>, kernel_facts> known;
  return known.get({kernel, device}, [&] {
    cudaFuncAttributes a{};
    warpline::check(cudaFuncGetAttributes(&a, kernel), "loading the kernel for this GPU");
    return kernel_facts{a.ptxVersion, a.numRegs, a.maxThreadsPerBlock, a.sharedSizeBytes,
                        dim3(static_cast<unsigned>(a.requiredClusterWidth),
                             static_cast<unsigned>(a.requiredClusterHeight),
                             static_cast<unsigned>(a.requiredClusterDepth))};
  });
}

/// Tells the host, through its launch bounds, what this file's device code was compiled with.
template <class>
static __global__ void __launch_bounds__(32 + (has_wgmma ? 64 : 0) + (keeps_budgets ? 128 : 0))
    build_probe() {}

}  // namespace detail

/// The facts of `kernel` as the current GPU would run it. They are read once.
template <class... Parameters>
static const kernel_facts& facts(void (*kernel)(Parameters...)) {
  return detail::facts_of_kernel(reinterpret_cast<const void*>(kernel), detail::current_device());
}

/// Whether this file's kernels run on the current GPU as sm_90a code, so that a warpgroup's
/// products are wgmma. `kernel_facts::arch` is 90 for plain sm_90 too.
template <class Unused = void>
static bool has_wgmma() {
  return (warpline::facts(detail::build_probe<Unused>).max_threads & 64) != 0;
}

/// Whether this file's roles get their register budgets on the current GPU. That takes a target
/// such as sm_90a, and no -rdc or -G. Otherwise all roles keep the registers that the kernel starts
/// with.
template <class Unused = void>
static bool has_register_budgets() {
  return (warpline::facts(detail::build_probe<Unused>).max_threads & 128) != 0;
}

WARPLINE_END
