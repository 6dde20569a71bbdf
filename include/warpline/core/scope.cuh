// Which threads a lock or a flag serves.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// The threads that a `mutex` or a `flag` serves: those of one `block`, one `cluster`, one
/// `device`, or the whole `system`, as in the memory model of PTX.
enum class scope : unsigned char { block, cluster, device, system };

WARPLINE_END
