// The top k of rows that start `pitch` elements apart. Python asks for the size of the scratch, and
// takes it from PyTorch's allocator.
#ifndef BINDING_TOP_K_CU
#define BINDING_TOP_K_CU

#include <warpline/kernels/top_k.cuh>

#include "binding.cuh"

BINDING warpline_top_k_scratch(int device, cudaStream_t /*stream*/, int dtype, int64_t rows,
                               int64_t columns, int64_t k, size_t* bytes) {
  return binding::on_device(device, [&] {
    binding::with_number_type(dtype, [&](auto element) {
      *bytes = warpline::kernels::top_k::scratch_bytes<decltype(element)>(rows, columns, k);
    });
  });
}

BINDING warpline_top_k(int device, cudaStream_t stream, int dtype, const void* in, int64_t rows,
                       int64_t columns, int64_t pitch, int64_t k, bool largest, void* values,
                       int64_t* indices, void* scratch, size_t scratch_size) {
  return binding::on_device(device, [&] {
    binding::with_number_type(dtype, [&](auto element) {
      namespace top_k = warpline::kernels::top_k;
      using T = decltype(element);
      const auto select = largest ? top_k::largest<T, int64_t> : top_k::smallest<T, int64_t>;
      select(static_cast<const T*>(in), rows, columns, pitch, k, static_cast<T*>(values), indices,
             scratch, scratch_size, stream);
    });
  });
}

#endif
