// Who fills a pipeline, and who reads it.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// Options for a pipeline: the roles, by position, that fill it (default 0) and read it (default
/// 1).
template <int Role>
struct filled_by {};
template <int Role>
struct read_by {};

/// Option for a pipeline: each stage goes to the one consumer team that holds the turn, not to all.
struct in_turns {};

WARPLINE_END
