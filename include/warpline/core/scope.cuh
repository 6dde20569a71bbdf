// Which threads a lock or a flag serves.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// The threads that take part in a synchronisation.
enum class scope : unsigned char { block, cluster, device, system };

WARPLINE_END
