// Makes the names of <warpline/kernels/transpose.cuh> available in namespace `transpose`.
#pragma once

#include <warpline/kernels/transpose.cuh>

namespace transpose {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::transpose::transpose;
using ::warpline::kernels::transpose::detail::kernel;
using ::warpline::kernels::transpose::detail::threads;
using ::warpline::kernels::transpose::detail::tile_columns;
using ::warpline::kernels::transpose::detail::tile_rows;
// NOLINTEND(misc-unused-using-decls)

}  // namespace transpose
