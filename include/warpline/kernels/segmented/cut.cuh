// Cuts the work into tiles of equal weight, whatever the segments' lengths.
//
// Elements and offsets are taken as one sequence, in which an offset stands just before the element
// that it names. With the offsets 0, 3, 3, 3, 8, each of which weighs as much as an element:
//
//     | a b c | | | d e f g h |
//     <-------> <-------> <--->     tiles of weight 5
#pragma once

#include <warpline/kernels/segmented/problem.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

/// The place where a tile starts.
template <class Offset>
struct alignas(8) cut {
  int64_t offsets;  ///< How many offsets lie before it.
  Offset element;   ///< The next element, but none outside the first and the last offset.
  Offset latest;    ///< The value of the last offset before it, or 0.
};

/// Collective over `lanes`, each of which tries one offset in each step of a search. The steps are
/// powers of their number, so that all searches start at the same offsets, and find them in a
/// cache. Whatever the offsets hold, the cut lies within the arrays.
template <int LaneBits, class Lanes, class Problem>
__device__ __forceinline__ auto find_cut(const Lanes& lanes, const Problem& p, unsigned tile) {
  using shape = typename Problem::shape;
  using offset = typename Problem::offset_type;
  const int64_t weight = int64_t{tile} * shape::weight;
  const offset first = p.offset(0);
  const offset last = p.offset(p.segments);
  int64_t before = 0;
  offset latest = 0;
#pragma unroll 1
  for (int shift = (63 - __clzll(p.segments + 1)) / LaneBits * LaneBits; shift >= 0;
       shift -= LaneBits) {
    const int64_t tried = before + (int64_t{lanes.thread_rank() + 1} << shift) - 1;
    const offset found = p.offset((::min)(tried, p.segments));
    const int64_t weight_before = static_cast<int64_t>(found) + (tried * shape::offset_weight);
    const int passed = wl::count(lanes, tried <= p.segments && weight_before < weight);
    const offset highest_passed = wl::shuffle(lanes, found, (::max)(passed - 1, 0));
    if (passed > 0) latest = highest_passed;
    before += int64_t{passed} << shift;
  }
  const int64_t element = (::max)(weight - (before * shape::offset_weight),
                                  static_cast<int64_t>((::max)(latest, first)));
  return cut<offset>{before, static_cast<offset>((::min)(element, static_cast<int64_t>(last))),
                     latest};
}

inline constexpr int cut_threads = 256;
inline constexpr int cut_lane_bits = 3;

/// Finds the start of each tile, and the end of the last.
template <class Problem>
__global__ void __launch_bounds__(cut_threads)
    cut_tiles(const Problem p, cut<typename Problem::offset_type>* cuts, unsigned tiles) {
  const auto lanes = cg::tiled_partition<1 << cut_lane_bits>(cg::this_thread_block());
  const unsigned tile = (blockIdx.x * (cut_threads >> cut_lane_bits)) + lanes.meta_group_rank();
  wl::allow_next_kernel();
  const auto found = detail::find_cut<cut_lane_bits>(lanes, p, tile);
  if (lanes.thread_rank() == 0 && tile <= tiles) cuts[tile] = found;
}

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
