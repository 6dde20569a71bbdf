// What the operators' C functions share, which is part of the Python package.
#pragma once

#include "../../python/warpline_torch/ops/binding.cuh"
