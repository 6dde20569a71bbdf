// A part of the GPU with a stream of its own.
#pragma once

#include "support/test.cuh"

class green_context {
 public:
  explicit green_context(unsigned least_sms) {
    wl::check(cudaFree(nullptr));  // Starts the driver.
    CUdevResource all{};
    CUdevResource part{};
    unsigned groups = 1;
    call<decltype(cuDeviceGetDevResource)>("cuDeviceGetDevResource", 0, &all,
                                           CU_DEV_RESOURCE_TYPE_SM);
    call<decltype(cuDevSmResourceSplitByCount)>("cuDevSmResourceSplitByCount", &part, &groups, &all,
                                                nullptr, 0U, least_sms);
    sms_ = static_cast<int>(part.sm.smCount);
    CUdevResourceDesc description = nullptr;
    call<decltype(cuDevResourceGenerateDesc)>("cuDevResourceGenerateDesc", &description, &part, 1U);
    call<decltype(cuGreenCtxCreate)>("cuGreenCtxCreate", &green_, description, 0,
                                     unsigned{CU_GREEN_CTX_DEFAULT_STREAM});
    call<decltype(cuGreenCtxStreamCreate)>("cuGreenCtxStreamCreate", &stream_, green_,
                                           unsigned{CU_STREAM_NON_BLOCKING}, 0);
  }
  ~green_context() {
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
    void* destroy = nullptr;
    cudaGetDriverEntryPointByVersion("cuGreenCtxDestroy", &destroy, 12080, cudaEnableDefault);
    reinterpret_cast<decltype(cuGreenCtxDestroy)*>(destroy)(green_);
  }
  green_context(const green_context&) = delete;
  green_context& operator=(const green_context&) = delete;

  int sms() const { return sms_; }
  cudaStream_t stream() const { return stream_; }

  /// Runs `body` with the green context current, so that the default stream is its own.
  template <class Body>
  void as_current(Body body) const {
    CUcontext context = nullptr;
    call<decltype(cuCtxFromGreenCtx)>("cuCtxFromGreenCtx", &context, green_);
    call<CUresult(CUcontext)>("cuCtxPushCurrent", context);
    body();
    call<CUresult(CUcontext*)>("cuCtxPopCurrent", &context);
  }

  template <class Function, class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    void* entry = nullptr;
    wl::check(cudaGetDriverEntryPointByVersion(name, &entry, 12080, cudaEnableDefault), name);
    wl::require(
        entry != nullptr && reinterpret_cast<Function*>(entry)(arguments...) == CUDA_SUCCESS, name,
        " failed");
  }

 private:
  CUgreenCtx green_ = nullptr;
  cudaStream_t stream_ = nullptr;
  int sms_ = 0;
};
