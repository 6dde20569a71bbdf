// The C interface of this operator, which is part of the Python package.
#include "../../python/warpline_torch/ops/histogram.cu"
