// CUB's calls that not every supported CCCL has, in the form that the cases need.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cuda/version>

#if CCCL_VERSION >= 3004000
#include <cub/warp/warp_reduce_batched.cuh>
#endif
#if CCCL_VERSION >= 3005000
#include <cuda/execution>
#include <cuda/memory_resource>
#include <cuda/stream>
#endif

#include "support/bench.cuh"

namespace bench {

/// The maximum that CUB knows by name.
#if CCCL_VERSION >= 2008000
using cub_maximum = cuda::maximum<>;
#else
using cub_maximum = cub::Max;
#endif

#if CCCL_VERSION >= 3004000
/// Sums each element over a warp, in blocks of up to 8 warps. CUB leaves sum i in lane i alone.
struct cub_batched_sums {
  static constexpr const char* name = "cub";
  template <size_t Count>
  __device__ cuda::std::array<float, Count> operator()(cuda::std::array<float, Count> x) const {
    using reducer = cub::WarpReduceBatched<float, static_cast<int>(Count)>;
    __shared__ typename reducer::TempStorage storage[8];
    const float own = reducer(storage[threadIdx.x / 32]).Sum(x);
    for (int i = 0; i < static_cast<int>(Count); ++i) x[i] = __shfl_sync(~0U, own, i);
    return x;
  }
};
#endif

#if CCCL_VERSION >= 3005000
/// A memory resource that hands out the same scratch each time, so that no allocation is timed.
struct lent_scratch {
  const wl::buffer<char>* scratch;

  void* allocate_sync(size_t bytes, size_t /*alignment*/) const {
    wl::require_scratch(scratch->data(), scratch->bytes(), bytes);
    return scratch->data();
  }
  void* allocate(cuda::stream_ref, size_t bytes, size_t alignment) const {
    return allocate_sync(bytes, alignment);
  }
  void deallocate_sync(void*, size_t, size_t) const noexcept {}
  void deallocate(cuda::stream_ref, void*, size_t, size_t) const noexcept {}
  bool operator==(const lent_scratch& other) const { return scratch == other.scratch; }
  bool operator!=(const lent_scratch& other) const { return scratch != other.scratch; }
};

/// The sum in one kernel, whose blocks add atomically. For integers the result is the same.
template <class T>
void cub_atomic_sum(const T* in, int count, T* out, const wl::buffer<char>& scratch,
                    cudaStream_t stream) {
  const cuda::std::execution::env how{
      cuda::stream_ref{stream},
      cuda::std::execution::prop{cuda::mr::get_memory_resource, lent_scratch{&scratch}},
      cuda::execution::require(cuda::execution::determinism::not_guaranteed)};
  wl::check(cub::DeviceReduce::Sum(in, out, count, how));
}
#endif

}  // namespace bench
