// A released path, kept for the programs that include it.
#pragma once

#include <warpline/sync/detail/mbarrier.cuh>
