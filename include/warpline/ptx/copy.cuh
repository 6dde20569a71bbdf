// cp.async (sm_80), and the bulk and tensor copies (sm_90) with the cache policy that CCCL omits.
#pragma once

#include <cuda/ptx>

#include <warpline/core/bits.cuh>
#include <warpline/ptx/barrier.cuh>
#include <warpline/ptx/proxy.cuh>
#include <warpline/ptx/space.cuh>

WARPLINE_BEGIN
namespace ptx {

/// An L2 policy or none. After inlining, `given` is a constant.
struct policy {
  uint64_t bits = 0;
  bool given = false;
};

// Emits `head tail` with or without a policy, which is always operand 0.
#define WARPLINE_COPY(head, tail, ...)                                                         \
  if (l2.given) {                                                                              \
    asm volatile(head ".L2::cache_hint " tail ", %0;" ::"l"(l2.bits), __VA_ARGS__ : "memory"); \
  } else {                                                                                     \
    asm volatile(head " " tail ";" ::"n"(0), __VA_ARGS__ : "memory");                          \
  }

/// One cp.async, predicated on `wanted`. It takes no L2 policy: for sm_90, ptxas 13.0 can turn a
/// cp.async with one into an illegal instruction.
template <int Bytes, bool PastL1>
WARPLINE_DEVICE void cp_async(void* to, const void* from, bool wanted = true) {
#define WARPLINE_CP_ASYNC(cache)                                                                   \
  asm volatile("{.reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async." cache                           \
               ".shared.global [%0], [%1], %2;}" ::"r"(ptx::shared_address(to)),                   \
               "l"(__cvta_generic_to_global(from)), "n"(Bytes), "r"(static_cast<unsigned>(wanted)) \
               : "memory")
  if constexpr (PastL1) {
    WARPLINE_CP_ASYNC("cg");
  } else {
    WARPLINE_CP_ASYNC("ca");
  }
#undef WARPLINE_CP_ASYNC
}

WARPLINE_DEVICE void cp_async_commit() {
#if WARPLINE_ARCH >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int Pending>
WARPLINE_DEVICE void cp_async_wait() {
#if WARPLINE_ARCH >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

WARPLINE_DEVICE void prefetch_tensor_map([[maybe_unused]] const void* map) {
#if WARPLINE_ARCH >= 900
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
#endif
}

// On sm_120 a destination in the cluster becomes a system call, so only multicast names one.
#define WARPLINE_TO_SHARED ".shared::cta.global.mbarrier::complete_tx::bytes"
#define WARPLINE_TO_CLUSTER ".shared::cluster.global.mbarrier::complete_tx::bytes"
#define WARPLINE_TO_GLOBAL ".global.shared::cta.bulk_group"

WARPLINE_DEVICE void bulk_load(void* to, const void* from, unsigned bytes, uint64_t* bar,
                               policy l2) {
  WARPLINE_COPY("cp.async.bulk" WARPLINE_TO_SHARED, "[%1], [%2], %3, [%4]",
                "r"(ptx::shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes),
                "r"(ptx::shared_address(bar)))
}

template <class T, bool Add>
WARPLINE_DEVICE void bulk_store(T* to, const void* from, unsigned bytes, policy l2) {
#define WARPLINE_BULK_STORE(head)                                          \
  WARPLINE_COPY(head, "[%1], [%2], %3", "l"(__cvta_generic_to_global(to)), \
                "r"(ptx::shared_address(from)), "r"(bytes))
#define WARPLINE_BULK_ADD(type) \
  WARPLINE_BULK_STORE("cp.reduce.async.bulk" WARPLINE_TO_GLOBAL ".add" type)
  if constexpr (!Add) {
    WARPLINE_BULK_STORE("cp.async.bulk" WARPLINE_TO_GLOBAL)
  } else if constexpr (::cuda::std::is_same_v<T, __half>) {
    WARPLINE_BULK_ADD(".noftz.f16")
  } else if constexpr (::cuda::std::is_same_v<T, __nv_bfloat16>) {
    WARPLINE_BULK_ADD(".noftz.bf16")
  } else if constexpr (::cuda::std::is_same_v<T, float>) {
    WARPLINE_BULK_ADD(".f32")
  } else if constexpr (sizeof(T) == 4) {
    WARPLINE_BULK_ADD(".u32")
  } else {
    WARPLINE_BULK_ADD(".u64")
  }
#undef WARPLINE_BULK_ADD
#undef WARPLINE_BULK_STORE
}

// Expands `form(rank, coordinates)` for the rank at hand. The coordinates, innermost first, are
// operands 5 to 9.
#define WARPLINE_BY_RANK(form)          \
  if constexpr (Rank == 2) {            \
    form(".2d", "{%5, %6}")             \
  } else if constexpr (Rank == 3) {     \
    form(".3d", "{%5, %6, %7}")         \
  } else if constexpr (Rank == 4) {     \
    form(".4d", "{%5, %6, %7, %8}")     \
  } else {                              \
    form(".5d", "{%5, %6, %7, %8, %9}") \
  }
#define WARPLINE_TENSOR(head, tail, bar, mask)                                             \
  WARPLINE_COPY(head, tail, "r"(ptx::shared_address(tile)), "l"(map), "r"(bar), "h"(mask), \
                "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]), "r"(c[4]))

template <int Rank>
WARPLINE_DEVICE void tensor_load(void* tile, const void* map, const int (&c)[5], uint64_t* bar,
                                 policy l2) {
#define WARPLINE_FORM(rank, at)                                                               \
  WARPLINE_TENSOR("cp.async.bulk.tensor" rank WARPLINE_TO_SHARED, "[%1], [%2, " at "], [%3]", \
                  ptx::shared_address(bar), static_cast<unsigned short>(0))
  WARPLINE_BY_RANK(WARPLINE_FORM)
#undef WARPLINE_FORM
}

/// Writes the same offset, and credits the same barrier, in every block of `blocks`.
template <int Rank>
WARPLINE_DEVICE void tensor_multicast(void* tile, const void* map, const int (&c)[5], uint64_t* bar,
                                      unsigned short blocks, policy l2) {
#define WARPLINE_FORM(rank, at)                                                          \
  WARPLINE_TENSOR("cp.async.bulk.tensor" rank WARPLINE_TO_CLUSTER ".multicast::cluster", \
                  "[%1], [%2, " at "], [%3], %4", ptx::shared_address(bar), blocks)
  WARPLINE_BY_RANK(WARPLINE_FORM)
#undef WARPLINE_FORM
}

template <int Rank>
WARPLINE_DEVICE void tensor_prefetch(const void* map, const int (&c)[5]) {
  // Operands 1 to 4 only give the coordinates their numbers.
#define WARPLINE_FORM(rank, at)                                                                    \
  asm volatile("cp.async.bulk.prefetch.tensor" rank ".L2.global [%0, " at "];" ::"l"(map), "n"(0), \
               "n"(0), "n"(0), "n"(0), "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]), "r"(c[4])       \
               : "memory");
  WARPLINE_BY_RANK(WARPLINE_FORM)
#undef WARPLINE_FORM
}

template <int Rank, bool Add>
WARPLINE_DEVICE void tensor_store(const void* tile, const void* map, const int (&c)[5], policy l2) {
#define WARPLINE_STORE(head, at) \
  WARPLINE_TENSOR(head, "[%2, " at "], [%1]", 0, static_cast<unsigned short>(0))
#define WARPLINE_FORM(rank, at)                                                      \
  if constexpr (Add) {                                                               \
    WARPLINE_STORE("cp.reduce.async.bulk.tensor" rank WARPLINE_TO_GLOBAL ".add", at) \
  } else {                                                                           \
    WARPLINE_STORE("cp.async.bulk.tensor" rank WARPLINE_TO_GLOBAL, at)               \
  }
  WARPLINE_BY_RANK(WARPLINE_FORM)
#undef WARPLINE_FORM
#undef WARPLINE_STORE
}

#undef WARPLINE_TENSOR
#undef WARPLINE_BY_RANK
#undef WARPLINE_TO_GLOBAL
#undef WARPLINE_TO_CLUSTER
#undef WARPLINE_TO_SHARED
#undef WARPLINE_COPY

}  // namespace ptx
WARPLINE_END
