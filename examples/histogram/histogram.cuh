// Makes the names of <warpline/kernels/histogram.cuh> available in namespace `histogram`.
#pragma once

#include <warpline/kernels/histogram.cuh>

namespace histogram {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

// NOLINTBEGIN(misc-unused-using-decls)
using ::warpline::kernels::histogram::count;
using ::warpline::kernels::histogram::method;
using ::warpline::kernels::histogram::plan;
using ::warpline::kernels::histogram::scratch_bytes;
using ::warpline::kernels::histogram::detail::blocks_per_sm;
using ::warpline::kernels::histogram::detail::count_buckets;
using ::warpline::kernels::histogram::detail::count_directly;
using ::warpline::kernels::histogram::detail::count_in_shared;
using ::warpline::kernels::histogram::detail::count_threads;
using ::warpline::kernels::histogram::detail::cursor_vectors;
using ::warpline::kernels::histogram::detail::cursors;
using ::warpline::kernels::histogram::detail::find_job;
using ::warpline::kernels::histogram::detail::flush_counters;
using ::warpline::kernels::histogram::detail::in_flight;
using ::warpline::kernels::histogram::detail::job;
using ::warpline::kernels::histogram::detail::load_tile;
using ::warpline::kernels::histogram::detail::max_buckets;
using ::warpline::kernels::histogram::detail::no_key;
using ::warpline::kernels::histogram::detail::open_counters;
using ::warpline::kernels::histogram::detail::partition;
using ::warpline::kernels::histogram::detail::sort_storage;
using ::warpline::kernels::histogram::detail::sort_threads;
using ::warpline::kernels::histogram::detail::sort_tiles;
using ::warpline::kernels::histogram::detail::sort_vectors;
using ::warpline::kernels::histogram::detail::tile_size;
// NOLINTEND(misc-unused-using-decls)

}  // namespace histogram
