// Makes the names of <warpline/kernels/prefix_sum.cuh> available in namespace `prefix_sum`.
#pragma once

#include <warpline/kernels/prefix_sum.cuh>

namespace prefix_sum {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::prefix_sum::exclusive;
using ::warpline::kernels::prefix_sum::inclusive;
using ::warpline::kernels::prefix_sum::scratch_bytes;
using ::warpline::kernels::prefix_sum::detail::kernel;
using ::warpline::kernels::prefix_sum::detail::scan;
using ::warpline::kernels::prefix_sum::detail::threads;
using ::warpline::kernels::prefix_sum::detail::tile_size;
using ::warpline::kernels::prefix_sum::detail::vectors;
// NOLINTEND(misc-unused-using-decls)

using ::warpline::kernels::detail::l2_share;  // NOLINT(misc-unused-using-decls)

}  // namespace prefix_sum
