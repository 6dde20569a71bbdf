// Atomics with a memory order: `cuda::atomic_ref`, and the cluster scope that it lacks.
#pragma once

#include <cuda/atomic>

#include <warpline/core/scope.cuh>

WARPLINE_BEGIN
namespace ptx {

inline constexpr auto relaxed = ::cuda::std::memory_order_relaxed;
inline constexpr auto acquire = ::cuda::std::memory_order_acquire;
inline constexpr auto release = ::cuda::std::memory_order_release;
inline constexpr auto acq_rel = ::cuda::std::memory_order_acq_rel;

/// What a lock and a flag need of an `atomic_ref` (sm_90). An order other than `relaxed` is an
/// acquire for a load, and a release for the others.
struct cluster_atomic_ref {
  unsigned* at;

  WARPLINE_DEVICE unsigned load(::cuda::std::memory_order order) const {
    unsigned value;
    if (order == relaxed) {
      asm volatile("ld.relaxed.cluster.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    } else {
      asm volatile("ld.acquire.cluster.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    }
    return value;
  }

  WARPLINE_DEVICE void store(unsigned value, ::cuda::std::memory_order) const {
    asm volatile("st.release.cluster.u32 [%0], %1;" ::"l"(at), "r"(value) : "memory");
  }

  WARPLINE_DEVICE unsigned fetch_add(unsigned n, ::cuda::std::memory_order order) const {
    if (order == relaxed) {
      asm volatile("atom.relaxed.cluster.add.u32 %0, [%1], %0;" : "+r"(n) : "l"(at) : "memory");
    } else {
      asm volatile("atom.release.cluster.add.u32 %0, [%1], %0;" : "+r"(n) : "l"(at) : "memory");
    }
    return n;
  }
};

/// `word` as an atomic among the threads of `Scope`. Below sm_90 a cluster is one block.
template <scope Scope, class T>
WARPLINE_DEVICE auto atomic(const T& word) {
  T& shared = const_cast<T&>(word);  // CCCL 2.7 cannot load through an atomic_ref of a const.
  if constexpr (Scope == scope::system) {
    return ::cuda::atomic_ref<T, ::cuda::thread_scope_system>(shared);
  } else if constexpr (Scope == scope::device) {
    return ::cuda::atomic_ref<T, ::cuda::thread_scope_device>(shared);
  } else if constexpr (Scope == scope::cluster && WARPLINE_ARCH >= 900) {
    return cluster_atomic_ref{&shared};
  } else {
    return ::cuda::atomic_ref<T, ::cuda::thread_scope_block>(shared);
  }
}

// A counter in global memory. From CCCL 3, `atomic_ref` first tests for local memory and branches.

/// A relaxed load, or an acquire.
template <bool Acquire>
WARPLINE_DEVICE uint64_t load_counter(const uint64_t* at) {
  uint64_t value;
  if constexpr (Acquire) {
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(at))
                 : "memory");
  } else {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(at))
                 : "memory");
  }
  return value;
}

WARPLINE_DEVICE void release_add(uint64_t* at, uint64_t n) {
  asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(at)),
               "l"(n)
               : "memory");
}

/// Two neighbouring words of global memory, 16-byte aligned, in one relaxed store.
WARPLINE_DEVICE void store_pair(uint64_t* at, uint64_t first, uint64_t second) {
  asm volatile(
      "{.reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.gpu.b128 [%0], both;}" ::"l"(at),
      "l"(first), "l"(second)
      : "memory");
}

/// The same in one relaxed load, if `wanted`. A branch would keep several loads from overlapping.
WARPLINE_DEVICE void load_pair_if(bool wanted, const uint64_t* at, uint64_t& first,
                                  uint64_t& second) {
  asm volatile(
      "{.reg .b128 both; .reg .pred p; setp.ne.u32 p, %3, 0; mov.b128 both, {%0, %1};"
      "@p ld.relaxed.gpu.global.b128 both, [%2]; mov.b128 {%0, %1}, both;}"
      : "+l"(first), "+l"(second)
      : "l"(__cvta_generic_to_global(at)), "r"(static_cast<unsigned>(wanted))
      : "memory");
}

}  // namespace ptx
WARPLINE_END
