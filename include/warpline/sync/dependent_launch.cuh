// The device side of programmatic dependent launch.
#pragma once

#include <warpline/core/detail/shake.cuh>
#include <warpline/ptx/grid.cuh>

WARPLINE_BEGIN

/// Lets the next kernel in the stream start, if it was launched with `config::dependent`, once
/// every block has called this or exited. It publishes no data.
WARPLINE_DEVICE void allow_next_kernel() {
#if WARPLINE_ARCH >= 900
  ptx::launch_dependents();
#endif
  detail::shake();
}

/// Waits until the previous kernel has ended and its writes are visible. A dependent kernel calls
/// it before touching anything that kernel reads or writes. Below sm_90 a launch keeps plain
/// stream order, so there is nothing to wait for.
WARPLINE_DEVICE void wait_for_previous_kernel() {
#if WARPLINE_ARCH >= 900
  ptx::wait_for_prerequisites();
#endif
  detail::shake();
}

WARPLINE_END
