// A released path, kept for the programs that include it.
#pragma once

#include <warpline/mma/detail/product.cuh>
