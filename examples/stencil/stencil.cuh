// Makes the names of <warpline/kernels/stencil.cuh> available in namespace `stencil`.
#pragma once

#include <warpline/kernels/stencil.cuh>

namespace stencil {

namespace wl = ::warpline;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::stencil::step;
using ::warpline::kernels::stencil::weights;
using ::warpline::kernels::stencil::detail::kernel;
using ::warpline::kernels::stencil::detail::source;
using ::warpline::kernels::stencil::detail::tile;
using ::warpline::kernels::stencil::detail::tile_columns;
using ::warpline::kernels::stencil::detail::tile_rows;
using ::warpline::kernels::stencil::detail::warps;
// NOLINTEND(misc-unused-using-decls)

}  // namespace stencil
