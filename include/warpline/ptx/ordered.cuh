// Loads, stores and atomics with a memory order. `cuda::atomic_ref` has no cluster scope.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// The threads that take part in a synchronisation.
enum class scope : unsigned char { block, cluster, device, system };

namespace ptx {

#if WARPLINE_ARCH >= 900
#define WARPLINE_CLUSTER_SCOPE ".cluster"
#else
#define WARPLINE_CLUSTER_SCOPE ".cta"
#endif

#define WARPLINE_AT_SCOPE(head, tail, ...)                      \
  if constexpr (Scope == scope::block) {                        \
    asm volatile(head ".cta" tail __VA_ARGS__);                 \
  } else if constexpr (Scope == scope::cluster) {               \
    asm volatile(head WARPLINE_CLUSTER_SCOPE tail __VA_ARGS__); \
  } else if constexpr (Scope == scope::device) {                \
    asm volatile(head ".gpu" tail __VA_ARGS__);                 \
  } else {                                                      \
    asm volatile(head ".sys" tail __VA_ARGS__);                 \
  }

template <scope Scope>
WARPLINE_DEVICE unsigned load_acquire(const unsigned* at) {
  unsigned value;
  WARPLINE_AT_SCOPE("ld.acquire", ".u32 %0, [%1];", : "=r"(value) : "l"(at) : "memory")
  return value;
}

template <scope Scope>
WARPLINE_DEVICE unsigned load_relaxed(const unsigned* at) {
  unsigned value;
  WARPLINE_AT_SCOPE("ld.relaxed", ".u32 %0, [%1];", : "=r"(value) : "l"(at) : "memory")
  return value;
}

template <scope Scope>
WARPLINE_DEVICE uint64_t load_relaxed(const uint64_t* at) {
  uint64_t value;
  WARPLINE_AT_SCOPE("ld.relaxed", ".u64 %0, [%1];", : "=l"(value) : "l"(at) : "memory")
  return value;
}

template <scope Scope>
WARPLINE_DEVICE void store_relaxed(uint64_t* at, uint64_t value) {
  WARPLINE_AT_SCOPE("st.relaxed", ".u64 [%0], %1;", : : "l"(at), "l"(value) : "memory")
}

template <scope Scope>
WARPLINE_DEVICE void store_release(unsigned* at, unsigned value) {
  WARPLINE_AT_SCOPE("st.release", ".u32 [%0], %1;", : : "l"(at), "r"(value) : "memory")
}

template <scope Scope>
WARPLINE_DEVICE void add_release(unsigned* at, unsigned n) {
  WARPLINE_AT_SCOPE("red.release", ".add.u32 [%0], %1;", : : "l"(at), "r"(n) : "memory")
}

template <scope Scope>
WARPLINE_DEVICE unsigned fetch_add_relaxed(unsigned* at, unsigned n) {
  unsigned old;
  WARPLINE_AT_SCOPE("atom.relaxed", ".add.u32 %0, [%1], %2;", : "=r"(old) : "l"(at),
                    "r"(n) : "memory")
  return old;
}

template <scope Scope>
WARPLINE_DEVICE unsigned fetch_add_acq_rel(unsigned* at, unsigned n) {
  unsigned old;
  WARPLINE_AT_SCOPE("atom.acq_rel", ".add.u32 %0, [%1], %2;", : "=r"(old) : "l"(at),
                    "r"(n) : "memory")
  return old;
}

template <scope Scope>
WARPLINE_DEVICE unsigned fetch_add_release(unsigned* at, unsigned n) {
  unsigned old;
  WARPLINE_AT_SCOPE("atom.release", ".add.u32 %0, [%1], %2;", : "=r"(old) : "l"(at),
                    "r"(n) : "memory")
  return old;
}

template <scope Scope>
WARPLINE_DEVICE uint64_t fetch_add_acq_rel(uint64_t* at, uint64_t n) {
  uint64_t old;
  WARPLINE_AT_SCOPE("atom.acq_rel", ".add.u64 %0, [%1], %2;", : "=l"(old) : "l"(at),
                    "l"(n) : "memory")
  return old;
}

/// Two neighbouring words of global memory, 16-byte aligned, in one relaxed store.
WARPLINE_DEVICE void store_pair(uint64_t* at, uint64_t first, uint64_t second) {
  asm volatile(
      "{.reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.gpu.b128 [%0], both;}" ::"l"(at),
      "l"(first), "l"(second)
      : "memory");
}

#undef WARPLINE_AT_SCOPE
#undef WARPLINE_CLUSTER_SCOPE

}  // namespace ptx
WARPLINE_END
