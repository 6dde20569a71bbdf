// Scratch as an option, for the kernels that can do without.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels {

/// Option: `bytes` of device memory at `data`, with any contents, which lets more blocks share the
/// work of a small problem. It belongs to one call at a time.
struct scratch {
  void* data;
  size_t bytes;
};

}  // namespace kernels
WARPLINE_END
