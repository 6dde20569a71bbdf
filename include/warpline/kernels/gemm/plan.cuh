// What the launcher knows of every method.
#pragma once

#include <warpline/kernels/gemm/products.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// A `tile` for a `Job`. Each kind of kernel specialises it with:
///  - `shared`, the type in shared memory, and `stages`;
///  - `least_rows`, `most_across` and `most_down`, the limits of its methods;
///  - `grid(job, method)`, the blocks if each took one whole tile;
///  - `configure(stream)`, the config but for its grid and cluster.
/// Its `kernel_of(plan)` and `launch(plan, job, method, scratch, stream)` are static functions, so
/// that each source file keeps the kernels that were compiled with its own flags.
template <class Job, class Tile>
struct plan;

/// The x and y of a grid, which may be more than a launch takes.
struct extent {
  int64_t x;
  int64_t y;
};

/// The tiles that cover `size`, rounded up to a multiple of `blocks`.
inline int64_t whole_clusters(int size, int tile_size, int blocks) {
  return int64_t{wl::ceil_div(size, tile_size * blocks)} * blocks;
}

/// Where the sums of split tiles meet in the caller's scratch.
template <class Split>
struct split_scratch {
  wl::scratch_layout layout;
  wl::scratch_layout::array<unsigned> arrivals;
  wl::scratch_layout::array<typename Split::sums> partials;

  split_scratch(int64_t tiles, int parts)
      : arrivals(layout.add_zeroed<unsigned>(tiles)),
        partials(layout.template add<typename Split::sums>(tiles * parts)) {}
};

/// Launches a kernel that takes one part of one tile in each block.
template <class Plan, class Job, class Kernel, class... More>
static void launch_in_parts(Kernel kernel, const typename Plan::loop::sources& in, const Job& job,
                            const method& m, scratch room, cudaStream_t stream,
                            const More&... more) {
  using split = typename Plan::split;
  const auto sized = [](int64_t x, int64_t y, int64_t z) {
    return dim3(static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z));
  };
  const extent tiles = Plan::grid(job, m);
  wl::config how = Plan::configure(stream);
  how.grid(sized(tiles.x, tiles.y, m.parts)).dependent();
  how.cluster(sized(m.down, m.across, m.in_scratch ? 1 : m.parts));
  split meeting;
  if (m.in_scratch) {
    const split_scratch<split> arrays(tiles.x * tiles.y, m.parts);
    arrays.layout.clear(room.data, stream);
    meeting = split(arrays.partials.in(room.data), arrays.arrivals.in(room.data));
  }
  wl::launch(how, kernel, in, job, meeting, more...);
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
