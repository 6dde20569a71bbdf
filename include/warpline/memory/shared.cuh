// Dynamic shared memory as one typed object.
#pragma once

#include <cuda/ptx>

#include <warpline/core/detail/check.cuh>
#include <warpline/ptx/barrier.cuh>

WARPLINE_BEGIN

/// The dynamic shared memory to ask for so that `dynamic_shared<T>()` fits, padding included.
template <class T>
inline constexpr size_t dynamic_shared_bytes = sizeof(T) + (alignof(T) > 16 ? alignof(T) - 16 : 0);

/// The block's dynamic shared memory as an uninitialised `T`. Launch with `config::shared<T>()`.
template <class T>
WARPLINE_DEVICE T& dynamic_shared(WARPLINE_SITE) {
  static_assert(::cuda::std::is_trivially_default_constructible_v<T>,
                "warpline: a type in shared memory must be trivially constructible");
  // A stricter alignment here would pad the static shared memory of every kernel in the file.
  extern __shared__ __align__(16) unsigned char warpline_dynamic_shared[];
  const unsigned padding =
      alignof(T) > 16 ? (0U - ptx::shared_address(warpline_dynamic_shared)) % alignof(T) : 0;
  if constexpr (detail::checked) {
    const unsigned given = ::cuda::ptx::get_sreg_dynamic_smem_size();
    detail::expect(padding + sizeof(T) <= given, site,
                   "the kernel needs {} bytes of dynamic shared memory but was launched with {}",
                   dynamic_shared_bytes<T>, given);
  }
  return *ptx::pinned(reinterpret_cast<T*>(warpline_dynamic_shared + padding));
}

WARPLINE_END
