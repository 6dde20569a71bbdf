// One stage's product in each format.
#pragma once

#include <warpline/kernels/gemm/operands.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The products of a warp or a warpgroup that holds a `Fragment` of a tile's sums. If they are
/// `Swapped`, B is the left operand, and the fragment is the transpose of its part of the tile.
template <class Job, class Loop, class Fragment, bool Swapped>
struct products {
  static_assert(Swapped || !Job::is_sparse,
                "warpline: a sparse B needs split or multistage tiles, and no persistent one");
  using stage = typename Loop::stage;

  template <class Held = wl::no_stage>
  using sums = ::std::conditional_t<
      Job::promotes, wl::promoting_accumulator<Fragment, Held, 128, typename Job::traits::sum>,
      wl::accumulator<Fragment, Held>>;

  const typename Loop::sources& in;
  wl::matrix_tile tile;
  int row;  // Where the fragment starts in the tile.
  int column;

  template <int Depth = Job::depth, class Group>
  __device__ __forceinline__ auto left([[maybe_unused]] const Group& group, const stage& s,
                                       [[maybe_unused]] int k = 0) const {
    if constexpr (Job::is_sparse) {
      return wl::sparse(group, Loop::template of_b<Fragment::rows, Depth / 2>(s, column),
                        Loop::patterns::whole(s), column);
    } else if constexpr (Swapped) {
      return Loop::template of_b<Fragment::rows, Depth>(s, column, k);
    } else {
      return Loop::template of_a<Fragment::rows, Depth>(s, row, k);
    }
  }

  template <int Depth = Job::depth>
  __device__ __forceinline__ auto right(const stage& s, int k = 0) const {
    if constexpr (Swapped) {
      return wl::transposed(Loop::template of_a<Fragment::columns, Depth>(s, row, k));
    } else {
      return wl::transposed(Loop::template of_b<Fragment::columns, Depth>(s, column, k));
    }
  }

  /// Adds `left` times the stage `s`, which is number `step` along K, to a `sums`. If the stage is
  /// `held`, the product takes it over.
  template <class Sums, class Left, class... Held>
  __device__ __forceinline__ void add(Sums& sum, const Left& left, const stage& s,
                                      [[maybe_unused]] int step, Held&&... held) const {
    if constexpr (Job::has_block_scales) {
      // Every 16 rows of B have one scale. Saying so lets the compiler keep only those that differ.
      const auto scale = [&](wl::cell at) {
        return Swapped ? in.of(s, tile, step, row + at.column,
                               column + ((at.row - (at.own_row % 2 * 8)) & ~15))
                       : in.of(s, tile, step, row + at.row, column + (at.column & ~15));
      };
      sum.add(left, right(s), scale, ::cuda::std::move(held)...);
    } else {
      sum.add(left, right(s), ::cuda::std::move(held)...);
    }
  }
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
