// The histogram. Python asks for the size of the scratch, and takes it from PyTorch's allocator.
#ifndef BINDING_HISTOGRAM_CU
#define BINDING_HISTOGRAM_CU

#include <warpline/kernels/histogram.cuh>

#include "binding.cuh"

BINDING warpline_histogram_scratch(int device, cudaStream_t /*stream*/, int64_t count, int64_t bins,
                                   size_t* bytes) {
  return binding::on_device(
      device, [&] { *bytes = warpline::kernels::histogram::scratch_bytes(count, bins); });
}

BINDING warpline_histogram(int device, cudaStream_t stream, const unsigned* keys, int64_t count,
                           unsigned* counts, int64_t bins, void* scratch, size_t scratch_size) {
  return binding::on_device(device, [&] {
    warpline::kernels::histogram::count(keys, count, counts, bins, scratch, scratch_size, stream);
  });
}

#endif
