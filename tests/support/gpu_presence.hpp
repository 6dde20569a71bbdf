// Whether tests that need a GPU run, are skipped, or fail.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <string>

inline bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string(value) != "0" && *value != 0;
}

inline bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

inline bool gpu_required() { return is_set("WARPLINE_REQUIRE_GPU"); }
