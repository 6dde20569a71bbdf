// Makes the names of <warpline/kernels/attention/problem.cuh> available in namespace `attention`.
#pragma once

#include <warpline/kernels/attention/problem.cuh>

namespace attention {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::attention::problem;
using ::warpline::kernels::attention::require_valid;
using ::warpline::kernels::attention::tensor;
using ::warpline::kernels::attention::detail::shape_of;
// NOLINTEND(misc-unused-using-decls)

}  // namespace attention
