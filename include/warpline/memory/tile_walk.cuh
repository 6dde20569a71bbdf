// A released path, kept for the programs that include it.
#pragma once

#include <warpline/memory/detail/tile_walk.cuh>
