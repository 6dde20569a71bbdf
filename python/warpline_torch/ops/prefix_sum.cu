// The prefix sum of one array.
#ifndef BINDING_PREFIX_SUM_CU
#define BINDING_PREFIX_SUM_CU

#include <warpline/kernels/prefix_sum.cuh>

#include "binding.cuh"

namespace binding {

/// Calls `body` with a value of the number of 32 bits or more that `code` names.
template <class Body>
void with_wide_type(int code, Body body) {
  with_number_type(code, [&](auto element) {
    wl::require(sizeof(element) >= 4, "a prefix sum takes numbers of 32 bits or more");
    if constexpr (sizeof(element) >= 4) body(element);
  });
}

}  // namespace binding

BINDING warpline_prefix_sum_scratch(int device, cudaStream_t /*stream*/, int dtype, int64_t count,
                                    size_t* bytes) {
  return binding::on_device(device, [&] {
    binding::with_wide_type(dtype, [&](auto element) {
      *bytes = warpline::kernels::prefix_sum::scratch_bytes<decltype(element)>(count);
    });
  });
}

BINDING warpline_prefix_sum(int device, cudaStream_t stream, int dtype, const void* in, void* out,
                            int64_t count, bool exclusive, void* scratch, size_t scratch_size) {
  return binding::on_device(device, [&] {
    binding::with_wide_type(dtype, [&](auto element) {
      namespace sums = warpline::kernels::prefix_sum;
      using T = decltype(element);
      const auto scan = exclusive ? sums::exclusive<T> : sums::inclusive<T>;
      scan(static_cast<const T*>(in), static_cast<T*>(out), count, scratch, scratch_size, stream);
    });
  });
}

#endif
