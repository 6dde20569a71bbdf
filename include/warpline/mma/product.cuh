// A released path, kept for the programs that include it.
#pragma once

#include <warpline/mma/detail/by_warpgroup.cuh>
#include <warpline/mma/detail/by_warps.cuh>
