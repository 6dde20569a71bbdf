// The running softmax is in <warpline/kernels/attention/softmax.cuh>. This header gives it its
// first names.
#pragma once

#include <warpline/kernels/attention/softmax.cuh>

namespace attention {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::attention::detail::running_softmax;
// NOLINTEND(misc-unused-using-decls)

}  // namespace attention
