// Version, namespace and the features of the architecture being compiled for.
#pragma once

#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/type_traits>

// CMake and the Python package read the version from here.
#define WARPLINE_VERSION_MAJOR 0  ///< The x of version x.y.z.
#define WARPLINE_VERSION_MINOR 2  ///< The y.
#define WARPLINE_VERSION_PATCH 0  ///< The z.

// Two GCC warnings are off inside the library. -Wshadow fires for any global of the user's that has
// the name of a local here, and -Wsign-conversion for every array whose size is a signed extent.
#if defined(__GNUC__) && !defined(__CUDACC_RTC__)
#define WARPLINE_QUIET_WARNINGS                                                 \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
      _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"")
#define WARPLINE_RESTORE_WARNINGS _Pragma("GCC diagnostic pop")
#else
#define WARPLINE_QUIET_WARNINGS
#define WARPLINE_RESTORE_WARNINGS
#endif

// The inline namespace lets libraries built on different versions share a process.
#define WARPLINE_JOINED(x, y) v##x##_##y
#define WARPLINE_NAMESPACE(x, y) WARPLINE_JOINED(x, y)
#define WARPLINE_BEGIN    \
  WARPLINE_QUIET_WARNINGS \
  namespace warpline {    \
  inline namespace WARPLINE_NAMESPACE(WARPLINE_VERSION_MAJOR, WARPLINE_VERSION_MINOR) {
#define WARPLINE_END \
  }                  \
  }                  \
  WARPLINE_RESTORE_WARNINGS

#define WARPLINE_DEVICE __device__ __forceinline__
#ifdef __CUDA_ARCH__
#define WARPLINE_HOST_DEVICE __host__ __device__ __forceinline__
#else
// GCC at -O1 refuses to call a `__forceinline__` function through a pointer, as std::transform
// does.
#define WARPLINE_HOST_DEVICE __host__ __device__ inline
#endif

// Marks host code that must not be merged between shared libraries. Each may link its own CUDA
// runtime, which knows only that library's kernels, device variables and last error. Function
// templates are static instead: nvcc warns about the attribute when an argument's type is local.
#if defined(__GNUC__) && !defined(__CUDA_ARCH__)
#define WARPLINE_LOCAL __attribute__((visibility("hidden")))
#else
#define WARPLINE_LOCAL
#endif

#ifdef __CUDA_ARCH__
#define WARPLINE_ARCH __CUDA_ARCH__
#if __CUDA_ARCH__ < 750
#error "warpline needs sm_75 or newer"
#endif
#else
#define WARPLINE_ARCH 0
#endif

#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1208
#error "warpline needs CUDA 12.8 or newer"
#endif

WARPLINE_BEGIN

using ::cuda::std::int64_t;
using ::cuda::std::size_t;
using ::cuda::std::uint64_t;

namespace detail {

inline constexpr int warp_size = 32;
inline constexpr int max_warps = 32;
inline constexpr int registers_per_sm = 65536;
inline constexpr unsigned all_lanes = 0xffffffffU;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool has_wgmma = true;
#else
inline constexpr bool has_wgmma = false;
#endif

/// From sm_120 TMA multicast becomes a system call, so there each block loads the whole tile.
inline constexpr bool has_multicast = WARPLINE_ARCH >= 900 && WARPLINE_ARCH < 1200;

/// Whether the target has setmaxnreg: those with an `a` or an `f` do.
#if defined(__CUDA_ARCH_SPECIFIC__) || defined(__CUDA_ARCH_FAMILY_SPECIFIC__) || \
    defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_FEAT_SM100_ALL) || \
    defined(__CUDA_ARCH_FEAT_SM101_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL)
inline constexpr bool has_setmaxnreg = true;
#else
inline constexpr bool has_setmaxnreg = false;
#endif

/// Whether ptxas honours setmaxnreg. Under -rdc and -G it drops the instruction, and says so.
#if defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__)
inline constexpr bool keeps_budgets = false;
#else
inline constexpr bool keeps_budgets = has_setmaxnreg;
#endif

/// False, but only once a template is instantiated: for a `static_assert` in a discarded branch.
template <class...>
inline constexpr bool never = false;

template <class T, class... Set>
inline constexpr bool is_one_of = (::cuda::std::is_same_v<T, Set> || ...);

/// Keeps a parameter out of template argument deduction.
template <class T>
using same = ::cuda::std::enable_if_t<true, T>;

template <class T>
WARPLINE_HOST_DEVICE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WARPLINE_HOST_DEVICE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

/// The next multiple of `step`. It overflows near the limit of `T`, so it is only for small sizes.
template <class T>
WARPLINE_HOST_DEVICE constexpr T round_up(T n, same<T> step) {
  return (n + step - 1) / step * step;
}

}  // namespace detail

/// `n / size`, rounded up, in the type of `n`. `size` is positive. It never overflows.
template <class T, class Size = T>
WARPLINE_HOST_DEVICE constexpr T ceil_div(T n, Size size) {
  const auto divisor = static_cast<T>(size);
  if constexpr (::cuda::std::is_integral_v<Size> && sizeof(Size) >= sizeof(T)) {
    if (!(T{0} < divisor) || static_cast<Size>(divisor) != size)  // `size` exceeds any `T`.
      return static_cast<T>(T{0} < n);
  }
  return static_cast<T>(T{0} < n ? ((n - 1) / divisor) + 1 : n / divisor);
}

WARPLINE_END
