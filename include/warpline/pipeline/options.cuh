// Who fills a pipeline, and who reads it.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// Option for a pipeline: role number `Role` fills it. The default is 0.
template <int Role>
struct filled_by {};
/// Option for a pipeline: role number `Role` reads it. The default is 1.
template <int Role>
struct read_by {};

/// Option for a pipeline: each stage goes to the one consumer team that holds the turn, not to all.
struct in_turns {};

WARPLINE_END
