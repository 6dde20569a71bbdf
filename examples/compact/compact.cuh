// Makes the names of <warpline/kernels/compact.cuh> available in namespace `compact`.
#pragma once

#include <warpline/kernels/compact.cuh>

namespace compact {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::compact::copy_if;
using ::warpline::kernels::compact::scratch_bytes;
using ::warpline::kernels::compact::detail::batch;
using ::warpline::kernels::compact::detail::kernel;
using ::warpline::kernels::compact::detail::pack;
using ::warpline::kernels::compact::detail::tile_size;
using ::warpline::kernels::compact::detail::warp_bytes;
using ::warpline::kernels::compact::detail::warp_share;
using ::warpline::kernels::compact::detail::warps;
// NOLINTEND(misc-unused-using-decls)

using ::warpline::kernels::detail::l2_share;  // NOLINT(misc-unused-using-decls)

}  // namespace compact
