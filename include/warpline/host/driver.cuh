// The few calls to the driver, found at run time so that a program links no libcuda.
#pragma once

#include <cuda.h>

#include <warpline/host/error.cuh>

WARPLINE_BEGIN
namespace detail {

/// The driver's function as CUDA 12.4 has it, or null.
inline void* driver_entry(const char* name) noexcept {
  void* entry = nullptr;
  return detail::succeeded(cudaGetDriverEntryPointByVersion(name, &entry, 12040, cudaEnableDefault))
             ? entry
             : nullptr;
}

// Each takes the arguments of the function that it names. Those of other versions may differ.
#define WARPLINE_DRIVER_CALL(call, name, ...)                                          \
  template <class... Arguments>                                                        \
  CUresult call(Arguments... arguments) noexcept {                                     \
    static const auto entry =                                                          \
        reinterpret_cast<CUresult(CUDAAPI*)(__VA_ARGS__)>(detail::driver_entry(name)); \
    return entry != nullptr ? entry(arguments...) : CUDA_ERROR_NOT_SUPPORTED;          \
  }
WARPLINE_DRIVER_CALL(get_context_id, "cuCtxGetId", CUcontext, unsigned long long*)
WARPLINE_DRIVER_CALL(get_context_device, "cuCtxGetDevice", CUdevice*)
WARPLINE_DRIVER_CALL(get_context_resource, "cuCtxGetDevResource", CUcontext, CUdevResource*,
                     CUdevResourceType)
WARPLINE_DRIVER_CALL(get_stream_context, "cuStreamGetCtx", CUstream, CUcontext*)
WARPLINE_DRIVER_CALL(push_context, "cuCtxPushCurrent", CUcontext)
WARPLINE_DRIVER_CALL(pop_context, "cuCtxPopCurrent", CUcontext*)
WARPLINE_DRIVER_CALL(retain_primary_context, "cuDevicePrimaryCtxRetain", CUcontext*, CUdevice)
WARPLINE_DRIVER_CALL(release_primary_context, "cuDevicePrimaryCtxRelease", CUdevice)
WARPLINE_DRIVER_CALL(encode_tensor_map, "cuTensorMapEncodeTiled", CUtensorMap*, CUtensorMapDataType,
                     cuuint32_t, void*, const cuuint64_t*, const cuuint64_t*, const cuuint32_t*,
                     const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                     CUtensorMapL2promotion, CUtensorMapFloatOOBfill)
#undef WARPLINE_DRIVER_CALL

/// Whether the calling thread has a context on that GPU. Asking makes none.
inline bool has_context_on(int device) noexcept {
  CUdevice own = -1;
  return detail::get_context_device(&own) == CUDA_SUCCESS && own == device;
}

/// Gives the calling thread a context on a GPU for a while, without throwing. Unlike
/// `cudaSetDevice`, it keeps a green context, and makes no context on the GPU that it returns to.
class device_scope {
 public:
  explicit device_scope(int device) noexcept : device_(device) {
    if (detail::has_context_on(device)) return;
    // The runtime then keeps the context alive too, and what is allocated in it.
    detail::succeeded(cudaInitDevice(device, 0, 0));
    CUcontext primary = nullptr;
    result_ = detail::retain_primary_context(&primary, device);
    if (result_ != CUDA_SUCCESS) return;
    result_ = detail::push_context(primary);
    pushed_ = result_ == CUDA_SUCCESS;
    if (!pushed_) detail::release_primary_context(device);
  }
  ~device_scope() {
    if (!pushed_) return;
    CUcontext popped = nullptr;
    detail::pop_context(&popped);
    detail::release_primary_context(device_);
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

  CUresult result() const noexcept { return result_; }

 private:
  int device_;
  CUresult result_ = CUDA_SUCCESS;
  bool pushed_ = false;
};

}  // namespace detail

/// Makes GPU number `device` current until the end of the scope, and then leaves the thread as it
/// found it. If the thread is on that GPU already, in a green context too, it changes nothing.
class [[nodiscard]] device_guard {
 public:
  /// Throws `error` if that GPU cannot be made current.
  explicit device_guard(int device) : scope_(device) {
    warpline::require(scope_.result() == CUDA_SUCCESS, "GPU ", device,
                      " cannot be made current: driver error ", scope_.result());
  }

 private:
  detail::device_scope scope_;
};

WARPLINE_END
