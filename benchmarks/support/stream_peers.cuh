// The streaming sum without the library: by hand in PTX, on cuda::pipeline, and synchronously.
#pragma once

#include <cuda/pipeline>
#include <cuda/ptx>

#include "support/stream_kernel.cuh"

namespace bench {

template <int Words, int Stages>
struct raw_ring {
  alignas(128) unsigned tiles[Stages][Words];
  uint64_t full[Stages];
  uint64_t empty[Stages];
};

__device__ inline unsigned shared_address(const void* at) {
  return static_cast<unsigned>(__cvta_generic_to_shared(at));
}

/// The last warp produces. `Fenced` is the proxy fence before a release that the library makes, and
/// much hand-written code leaves out.
template <int Words, int Warps, int Stages, bool Bulk, bool Fenced>
__global__ void __launch_bounds__(32 * (Warps + 1), 1)
    raw_sum([[maybe_unused]] const unsigned* in, [[maybe_unused]] unsigned tiles,
            [[maybe_unused]] int passes, [[maybe_unused]] unsigned* out) {
#if __CUDA_ARCH__ >= 800
  namespace ptx = cuda::ptx;
  constexpr bool bulk = Bulk && __CUDA_ARCH__ >= 900;
  auto& ring = wl::dynamic_shared<raw_ring<Words, Stages>>();
  const auto wait = [](uint64_t* bar, unsigned parity) {
#if __CUDA_ARCH__ >= 900
    while (!ptx::mbarrier_try_wait_parity(bar, parity)) {
    }
#else
    while (!ptx::mbarrier_test_wait_parity(bar, parity)) {
    }
#endif
  };
  if (threadIdx.x < Stages) {
    ptx::mbarrier_init(&ring.full[threadIdx.x], bulk ? 1 : 32);
    ptx::mbarrier_init(&ring.empty[threadIdx.x], Warps);
  }
  __syncthreads();
  const unsigned lane = threadIdx.x % 32;
  unsigned n = 0;
  if (__shfl_sync(~0U, threadIdx.x / 32, 0) == Warps) {
    if (bulk && !wl::ptx::elect()) return;
    for (int pass = 0; pass < passes; ++pass) {
      for (unsigned t = blockIdx.x; t < tiles; t += gridDim.x, ++n) {
        const unsigned s = n % Stages;
        const unsigned* from = in + (size_t{t} * Words);
        wait(&ring.empty[s], (n / Stages % 2) ^ 1);
        if constexpr (bulk) {
          ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                         &ring.full[s], 4 * Words);
          ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, ring.tiles[s], from, 4 * Words,
                             &ring.full[s]);
        } else {
#pragma unroll
          for (int i = 0; i < Words; i += 128) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                             shared_address(&ring.tiles[s][i + (4 * lane)])),
                         "l"(from + i + (4 * lane))
                         : "memory");
          }
          asm volatile(
              "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&ring.full[s]))
              : "memory");
        }
      }
    }
    if constexpr (!bulk) asm volatile("cp.async.wait_all;" ::: "memory");
  } else {
    unsigned sum = 0;
    const unsigned count = passes * ((tiles + gridDim.x - 1 - blockIdx.x) / gridDim.x);
    for (; n < count; ++n) {
      wait(&ring.full[n % Stages], n / Stages % 2);
      sum += sum_share<Words, 32 * Warps>(ring.tiles[n % Stages], threadIdx.x);
      if constexpr (bulk && Fenced) ptx::fence_proxy_async(ptx::space_shared);
      __syncwarp();
      if (lane == 0) ptx::mbarrier_arrive(&ring.empty[n % Stages]);
    }
    sum = __reduce_add_sync(~0U, sum);
    if (lane == 0) atomicAdd(out, sum);
  }
#endif
}

/// Each thread copies what it later reads, which is the form of cuda::pipeline that needs no
/// barrier.
template <int Words, int Warps, int Stages>
__global__ void __launch_bounds__(32 * Warps, 1)
    cuda_pipeline_sum(const unsigned* in, unsigned tiles, int /*passes*/, unsigned* out) {
  auto& ring = wl::dynamic_shared<raw_ring<Words, Stages>>();
  auto pipe = cuda::make_pipeline();
  const auto fetch = [&](unsigned n) {
    const size_t t = blockIdx.x + (size_t{n} * gridDim.x);
    pipe.producer_acquire();
    if (t < tiles) {
#pragma unroll
      for (int i = 0; i < Words; i += 128 * Warps) {
        const unsigned at = i + (4 * threadIdx.x);
        cuda::memcpy_async(&ring.tiles[n % Stages][at], in + (t * Words) + at,
                           cuda::aligned_size_t<16>(16), pipe);
      }
    }
    pipe.producer_commit();
  };
  for (unsigned n = 0; n < Stages; ++n) fetch(n);
  unsigned sum = 0;
  for (unsigned n = 0; blockIdx.x + (n * gridDim.x) < tiles; ++n) {
    cuda::pipeline_consumer_wait_prior<Stages - 1>(pipe);
    sum += sum_share<Words, 32 * Warps>(ring.tiles[n % Stages], threadIdx.x);
    pipe.consumer_release();
    fetch(n + Stages);
  }
  wl::atomic_add(cg::this_thread_block(), out, sum);
}

template <int Words, int Warps>
__global__ void __launch_bounds__(32 * Warps, 1)
    synchronous_sum(const unsigned* __restrict__ in, unsigned tiles, int /*passes*/,
                    unsigned* out) {
  __shared__ uint4 tile[Words / 4];
  unsigned sum = 0;
  for (size_t t = blockIdx.x; t < tiles; t += gridDim.x) {
#pragma unroll
    for (int i = 0; i < Words / 4; i += 32 * Warps)
      tile[i + threadIdx.x] = reinterpret_cast<const uint4*>(in + (t * Words))[i + threadIdx.x];
    __syncthreads();
    sum += sum_share<Words, 32 * Warps>(reinterpret_cast<const unsigned*>(tile), threadIdx.x);
    __syncthreads();
  }
  wl::atomic_add(cg::this_thread_block(), out, sum);
}

}  // namespace bench
