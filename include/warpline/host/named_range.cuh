// Shows a launcher by name in Nsight. With no tool attached, that costs two tests of a pointer.
#pragma once

#include <warpline/core/config.cuh>

// A toolkit may lack NVTX, and its version 3 refuses to follow an older one in a source file.
#if !defined(WARPLINE_NO_NVTX) && !defined(NVTX_DISABLE) && \
    __has_include(<nvtx3/nvToolsExt.h>) && (!defined(NVTX_VERSION) || NVTX_VERSION >= 3)
#include <nvtx3/nvToolsExt.h>
#define WARPLINE_NVTX(call) call
#else
#define WARPLINE_NVTX(call)
#endif

WARPLINE_BEGIN

/// An NVTX range that lasts to the end of the scope. With `WARPLINE_NO_NVTX` it does nothing.
struct named_range {
  /// Nsight shows the kernels that are queued meanwhile under `name`.
  explicit named_range([[maybe_unused]] const char* name) { WARPLINE_NVTX(::nvtxRangePushA(name)); }
  /// Ends the range.
  ~named_range() { WARPLINE_NVTX(::nvtxRangePop()); }  // NOLINT(modernize-use-equals-default)
  named_range(const named_range&) = delete;
  named_range& operator=(const named_range&) = delete;
};

WARPLINE_END
