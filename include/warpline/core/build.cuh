// The kind of build, for a kernel that must leave room for it.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// Whether the build is checked or traced, and so adds static shared memory to a kernel.
constexpr bool instrumented_build =
#if defined(WARPLINE_CHECKED) || defined(WARPLINE_TRACED)
    true;
#else
    false;
#endif

WARPLINE_END
