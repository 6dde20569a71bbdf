// What the kernels of the backward pass share. With P for the weights, they work out:
//
//     dV = P^T dO      dP = dO V^T      dS = P * (dP - D)      dK = dS^T Q      dQ = dS K
//
// D is each row's sum of dO * O. P is made again from Q, K and the log-sum-exp.
#pragma once

#include <algorithm>

#include <warpline/kernels/attention/backward_stream.cuh>
#include <warpline/kernels/attention/mask.cuh>
#include <warpline/kernels/attention/rows.cuh>
#include <warpline/kernels/detail/targets.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// The gradients of a loss. Each lies as the tensor of its name does, with strides of its own.
template <class T>
struct gradients {
  tensor<const T> out;                 ///< Given.
  tensor<T> q;                         ///< Written.
  tensor<T> k;                         ///< Written, summed over the heads that share it.
  tensor<T> v;                         ///< The same.
  const float* log_sum_exp = nullptr;  ///< Given, if the loss depends on the log-sum-exp too.
};

namespace detail {

/// A block owns 64 rows of two tensors for each of its warpgroups, and streams the other two past
/// them, `step` rows at a time. `ByWgmma` says which builds it is for.
template <class T, int HeadSize, bool ByWgmma>
struct backward_plan {
  using value_type = T;
  static constexpr int head_size = HeadSize;
  static constexpr int teams = ByWgmma ? 2 : 1;
  static constexpr int owned = 64 * teams;
  static constexpr int step = ByWgmma ? 8192 / HeadSize : 64;
  static constexpr int stages = ByWgmma || HeadSize == 64 ? 2 : 1;
  static constexpr bool compiles =
      ByWgmma ? kernels::detail::compiles_wgmma : kernels::detail::compiles_mma_sync;

  template <int Rows>
  using tile = wl::swizzled_tile<T, 128, 1, 1, Rows, HeadSize>;
  template <class Tile>
  using source = ::std::conditional_t<ByWgmma, wl::source<Tile, wl::read_only>,
                                      wl::source<Tile, wl::via_cp_async>>;
  template <class Owned, class Stage>
  using stream = ::std::conditional_t<ByWgmma, ring_stream<stages, Owned, Stage>,
                                      loop_stream<stages, Owned, Stage>>;

  template <class Tile, class Element>
  static source<Tile> source_of(const Element* data, const wl::shape<Tile::rank>& s) {
    return wl::make_source<Tile, ::std::conditional_t<ByWgmma, wl::read_only, wl::via_cp_async>>(
        data, s);
  }

  /// Of `step` queries: the log-sum-exp in base 2, and then D.
  using row_terms = wl::tile<float, 2, step>;

  /// dQ is summed in float, in squares of 64 x 64. Each lies in the order of a fragment's
  /// registers, four to a thread at a time, so that a warp adds to whole lines.
  using square = wl::warpgroup_fragment<64, 64>;
  static constexpr int squares_across = HeadSize / 64;
  static constexpr int squares = step / 64 * squares_across;
  static constexpr int square_vectors = 64 * 64 / 4;

  /// Where a tile of queries has its row terms and its squares, among all in the scratch.
  __device__ static int entry_of(const problem& p, const sequence& s, int head, int query) {
    return ((detail::query_tiles<step>(p).first_of(s.batch) + (query / step)) * p.heads) + head;
  }
};

/// The checked arguments of a backward pass.
template <class T>
struct backward_call {
  array<const T> q, k, v, out, d_out;
  array<T> d_q, d_k, d_v;
  const float* log_sum_exp;
  const float* d_log_sum_exp;
  const problem& p;
  cudaStream_t stream;
  float* row_terms = nullptr;
  float4* sums_of_d_q = nullptr;  // Null in the repeatable form.
};

/// Which tile and head a block takes. Blocks start in the order of their numbers, so within each
/// `section` of heads, whose streamed tensors fit L2, the first tile of every head comes first.
struct block_order {
  unsigned tiles, heads, section;

  struct found {
    unsigned tile, head;
  };
  __device__ __forceinline__ found find() const {
    const unsigned first = blockIdx.x / (tiles * section) * section;
    const unsigned rest = blockIdx.x - (first * tiles);
    const unsigned size = (::min)(section, heads - first);
    return {rest / size, first + (rest % size)};
  }

  /// The sequence, the head within it and the first row, for tiles of `numbers`.
  struct spot {
    int batch, head, row;
  };
  template <int Rows>
  __device__ __forceinline__ spot find(const tile_numbers<Rows>& numbers, int own_heads,
                                       bool last_first) const {
    const found at = find();
    const unsigned tile = last_first ? tiles - 1 - at.tile : at.tile;
    if (numbers.starts == nullptr) {
      return {static_cast<int>(at.head / own_heads), static_cast<int>(at.head % own_heads),
              static_cast<int>(tile * Rows)};
    }
    const auto packed = numbers.find(tile);
    return {packed.batch, static_cast<int>(at.head), packed.row};
  }

  /// A head streams `bytes`.
  template <int Rows>
  static block_order of(const tile_numbers<Rows>& numbers, int own_heads, double bytes) {
    const int sequences = numbers.starts != nullptr ? 1 : numbers.batches;
    const auto heads = static_cast<unsigned>(sequences * own_heads);
    wl::require(numbers.count() * own_heads <= INT_MAX, "the backward pass would take ",
                numbers.count() * own_heads, " blocks; it must take under 2^31");
    const double fit = 0.65 * static_cast<double>(wl::facts().l2) / (::std::max)(bytes, 1.0);
    return {static_cast<unsigned>(numbers.count() / sequences), heads,
            static_cast<unsigned>((::std::clamp)(fit, 1.0, 1.0 * heads))};
  }
};

/// From a masked score and its row's log-sum-exp in base 2. `scale` includes the factor to base 2.
__device__ __forceinline__ float weight_of(float score, float scale, float logarithm) {
  const float exponent = ::fmaf(score, scale, -logarithm);
  // It passes 0 only by rounding, but for a large logarithm by enough to overflow.
  return wl::fast_exp2(exponent > 0 ? 0 : exponent);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
