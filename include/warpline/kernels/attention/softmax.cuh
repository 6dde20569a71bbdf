// Softmax over rows that arrive a tile of scores at a time.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// The weight of a score is the exponential of its distance from a reference score, one for each
/// row. The reference need not be the row's maximum, only near enough that nothing overflows. So it
/// moves only when a weight of that row would pass 2^8. After the first few tiles that is rare, and
/// most tiles skip the shuffles and the rescaling.
///
/// The weight of score x is `2^((x - base) * scale - top)`, where one of `base` and `top` is 0.
/// Usually `top` is the reference times the scale, which makes the exponent one fused multiply-add.
/// For a very large reference, the rounding error of that product would overflow the weights. It is
/// then kept unscaled in `base`, and subtracted first.
template <class Scores>
class running_softmax {
 public:
  using per_row = typename Scores::per_row;

  __device__ explicit running_softmax(float scale) : scale_(scale * 1.44269504F) {
#pragma unroll
    for (int r = 0; r < rows; ++r) base_[r] = lowest;
  }

  /// Turns scores into weights.
  __device__ __forceinline__ void weigh(Scores& scores) {
    follow(scores);
    exponentiate(scores);
  }

  /// The first half of `weigh`, which moves the references and has all its branches.
  __device__ __forceinline__ void follow(Scores& scores) {
    const auto larger = [](float a, float b) { return ::fmaxf(a, b); };
    per_row seen = scores.reduce_shares(larger);
    float rise = ::fmaf(seen[0], scale_, -top_[0]);
#pragma unroll
    for (int r = 1; r < rows; ++r) rise = ::fmaxf(rise, ::fmaf(seen[r], scale_, -top_[r]));
    // The warp only votes on the branch. Each row decides for itself, so that no row's bits depend
    // on another's scores.
    moved_ = __any_sync(~0U, static_cast<int>(rise > 8 || has_base())) != 0;
    if (moved_) {
      seen = Scores::combine_shares(seen, larger);
#pragma unroll
      for (int r = 0; r < rows; ++r) move_reference(r, seen[r]);
      if (__any_sync(~0U, static_cast<int>(has_base())) != 0)
        scores.each([&](float& x, wl::cell at) { x -= base_[at.own_row]; });
    }
  }

  /// The second half of `weigh`.
  __device__ __forceinline__ void exponentiate(Scores& scores) {
    scores.each(
        [&](float& x, wl::cell at) { x = wl::fast_exp2(::fmaf(x, scale_, -top_[at.own_row])); });
    const per_row more = scores.reduce_shares(wl::plus{});
#pragma unroll
    for (int r = 0; r < rows; ++r) shares_[r] += more[r];
  }

  /// Whether the last `weigh` may have moved a reference. It is the same in the whole warp.
  __device__ bool moved() const { return moved_; }

  /// Rescales the sums of earlier tiles, if the last `weigh` moved a reference.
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
    for (int r = 0; r < rows; ++r) {
      inverse[r] = total[r] == 0 ? 0 : __fdividef(1, total[r]);
      logarithm[r] =
          (total[r] == 0 ? 0 : ::fmaf(base_[r], scale_ * ln2, top_[r] * ln2)) + __logf(total[r]);
    }
    sums.each([&](float& x, wl::cell at) { x *= inverse[at.own_row]; });
    return logarithm;
  }

 private:
  static constexpr int rows = Scores::own_rows;

  __device__ __forceinline__ bool has_base() const {
    bool any = false;
#pragma unroll
    for (int r = 0; r < rows; ++r) any = any || base_[r] != 0;
    return any;
  }

  /// Moves row r's reference to `highest`, if that passes it by enough.
  __device__ __forceinline__ void move_reference(int r, float highest) {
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
  per_row base_;
  per_row top_ = {};
  per_row shares_ = {};  // The sum of the weights in this thread's share of each row.
  per_row factor_ = {};
  bool moved_ = false;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
