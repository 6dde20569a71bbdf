// Makes the names of <warpline/kernels/row_norms.cuh> available in namespace `row_norms`.
#pragma once

#include <warpline/kernels/row_norms.cuh>

namespace row_norms {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::row_norms::layer_norm;
using ::warpline::kernels::row_norms::matrices;
using ::warpline::kernels::row_norms::rms_norm;
using ::warpline::kernels::row_norms::softmax;
using ::warpline::kernels::row_norms::detail::l2_share;
using ::warpline::kernels::row_norms::detail::layer_norm_op;
using ::warpline::kernels::row_norms::detail::long_row_threads;
using ::warpline::kernels::row_norms::detail::long_rows;
using ::warpline::kernels::row_norms::detail::max_cluster;
using ::warpline::kernels::row_norms::detail::max_threads;
using ::warpline::kernels::row_norms::detail::merge_across;
using ::warpline::kernels::row_norms::detail::min_threads;
using ::warpline::kernels::row_norms::detail::part;
using ::warpline::kernels::row_norms::detail::rms_norm_op;
using ::warpline::kernels::row_norms::detail::run;
using ::warpline::kernels::row_norms::detail::short_rows;
using ::warpline::kernels::row_norms::detail::slice_bytes;
using ::warpline::kernels::row_norms::detail::softmax_op;
using ::warpline::kernels::row_norms::detail::vectors;
// NOLINTEND(misc-unused-using-decls)

}  // namespace row_norms
