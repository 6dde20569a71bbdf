// Softmax over rows that arrive a tile of scores at a time.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Weights are powers of two, relative to a reference score for each row. It need not be the row's
/// maximum, only near enough that nothing overflows, so it moves only when a score of that row
/// passes it by 2^8. After the first few tiles that is rare, and most tiles skip the shuffles and
/// rescaling.
///
/// The exponent of score x is `(x - base) * scale - top`. An ordinary reference is kept scaled, in
/// `top`, which leaves one fused instruction. The rounding of a large one would overflow the
/// weights, so it is kept in `base` as it is, and subtracted first. The other of the two is 0.
template <class Scores>
class running_softmax {
 public:
  using per_row = typename Scores::per_row;
  static_assert(Scores::own_rows == 2);

  __device__ explicit running_softmax(float scale) : scale_(scale * 1.44269504F) {}

  /// Turns scores into weights.
  __device__ __forceinline__ void weigh(Scores& scores) {
    const auto larger = [](float a, float b) { return ::fmaxf(a, b); };
    per_row seen = scores.reduce_shares(larger);
    const float rise =
        ::fmaxf(::fmaf(seen[0], scale_, -top_[0]), ::fmaf(seen[1], scale_, -top_[1]));
    // The warp only votes on the branch. Each row decides for itself, so that no row's bits depend
    // on another's scores.
    moved_ = __any_sync(~0U, static_cast<int>(rise > 8 || base_[0] != 0 || base_[1] != 0)) != 0;
    if (moved_) {
      seen = Scores::combine_shares(seen, larger);
#pragma unroll
      for (int r = 0; r < 2; ++r) follow(r, seen[r]);
      if (__any_sync(~0U, static_cast<int>(base_[0] != 0 || base_[1] != 0)) != 0)
        scores.each([&](float& x, wl::cell at) { x -= base_[at.own_row]; });
    }
    scores.each(
        [&](float& x, wl::cell at) { x = wl::fast_exp2(::fmaf(x, scale_, -top_[at.own_row])); });
    const per_row more = scores.reduce_shares(wl::plus{});
    shares_ = {shares_[0] + more[0], shares_[1] + more[1]};
  }

  /// Brings sums of earlier weights into line with the latest.
  template <class Values>
  __device__ __forceinline__ void rescale(Values& sums) const {
    if (moved_) sums.each([&](float& x, wl::cell at) { x *= factor_[at.own_row]; });
  }

  /// Turns the final sums into means, and returns each row's log-sum-exp. A row with no keys gets
  /// zeros and minus infinity.
  template <class Values>
  __device__ __forceinline__ per_row normalize(Values& sums) const {
    const per_row total = Scores::combine_shares(shares_, wl::plus{});
    constexpr float ln2 = 0.693147181F;
    per_row inverse;
    per_row logarithm;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      inverse[r] = total[r] == 0 ? 0 : __fdividef(1, total[r]);
      logarithm[r] =
          (total[r] == 0 ? 0 : ::fmaf(base_[r], scale_ * ln2, top_[r] * ln2)) + __logf(total[r]);
    }
    sums.each([&](float& x, wl::cell at) { x *= inverse[at.own_row]; });
    return logarithm;
  }

 private:
  /// Moves row r's reference to `highest`, if that passes it by enough.
  __device__ __forceinline__ void follow(int r, float highest) {
    const bool moves = ::fmaf(highest - base_[r], scale_, -top_[r]) > 8;
    const float scaled = __fmul_rn(highest, scale_);
    const bool large = ::fabsf(scaled) >= 0x1p20F;
    const float base = moves ? (large ? highest : 0) : base_[r];
    const float top = moves ? (large ? 0 : scaled) : top_[r];
    factor_[r] = wl::fast_exp2(::fmaf(base_[r] - base, scale_, top_[r] - top));  // 1 if it stays.
    shares_[r] *= factor_[r];
    base_[r] = base;
    top_[r] = top;
  }

  // Finite, so that a tile of masked scores gives no NaN.
  static constexpr float lowest = -3.4028235e38F;

  float scale_;
  per_row base_ = {lowest, lowest};
  per_row top_ = {};
  per_row shares_ = {};  // This thread's part of each row's sum of weights.
  per_row factor_ = {};
  bool moved_ = false;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
