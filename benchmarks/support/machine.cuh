// The GPU that the suite runs on, and what the suite was built with.
#pragma once

#include <benchmark/benchmark.h>

#include <cuda/version>

#include "support/bench.cuh"

namespace bench {

/// Makes GPU `number` the current one. Throws `wl::error`, with a list of all, if there is none.
inline void use_gpu(int number, int count) {
  std::string all;
  for (int i = 0; number >= count && i < count; ++i)
    all += "\n  --gpu=" + std::to_string(i) + "  " + wl::facts(i).name;
  wl::require(number < count, "there is no GPU ", number, ". The choices are:", all);
  wl::check(cudaSetDevice(number), "choosing the GPU");
}

/// Bytes per second by the memory's data sheet.
inline double memory_peak() {
  int device = 0;
  int khz = 0;
  int bits = 0;
  wl::check(cudaGetDevice(&device));
  wl::check(cudaDeviceGetAttribute(&khz, cudaDevAttrMemoryClockRate, device));
  wl::check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, device));
  return 2e3 * khz * bits / 8;
}

inline size_t free_memory() {
  size_t free = 0;
  size_t total = 0;
  wl::check(cudaMemGetInfo(&free, &total));
  return free;
}

/// Such as "sm_80" or "sm_90a". Like the two questions that it asks, it is about the calling file.
static std::string compiled_for() {
  const bool specific = wl::has_wgmma() || wl::has_register_budgets();
  return "sm_" + std::to_string(compiled_arch()) + (specific ? "a" : "");
}

inline std::string cccl_version() {
  return std::to_string(CCCL_MAJOR_VERSION) + '.' + std::to_string(CCCL_MINOR_VERSION) + '.' +
         std::to_string(CCCL_PATCH_VERSION);
}

/// Adds all that to the context of the results file.
static void describe_machine() {
  int driver = 0;
  wl::check(cudaDriverGetVersion(&driver));
  benchmark::AddCustomContext("gpu", wl::facts().name);
  benchmark::AddCustomContext("compiled_for", compiled_for());
  benchmark::AddCustomContext("cccl", cccl_version());
  benchmark::AddCustomContext("cuda_runtime", std::to_string(CUDART_VERSION));
  benchmark::AddCustomContext("cuda_driver", std::to_string(driver));
}

}  // namespace bench
