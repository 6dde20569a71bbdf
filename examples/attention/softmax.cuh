// Makes the names of <warpline/kernels/attention/softmax.cuh> available in namespace `attention`.
#pragma once

#include <warpline/kernels/attention/softmax.cuh>

namespace attention {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::attention::detail::running_softmax;
// NOLINTEND(misc-unused-using-decls)

}  // namespace attention
