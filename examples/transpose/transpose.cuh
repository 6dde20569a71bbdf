// This kernel is in <warpline/kernels/transpose.cuh>. This header gives it its first names.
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
