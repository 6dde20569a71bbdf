// Softmax over rows that arrive a tile of scores at a time.
#pragma once

#include <warpline/warpline.cuh>

namespace attention {

namespace wl = warpline;

/// Weights are powers of two, relative to a `top` for each row. It need not be the row's maximum,
/// only near enough that nothing overflows, so it moves only when a score passes it by 2^8. After
/// the first few tiles that is rare, and most tiles skip the shuffles and the rescaling.
template <class Scores>
class running_softmax {
 public:
  using per_row = typename Scores::per_row;
  static_assert(Scores::own_rows == 2);

  __device__ explicit running_softmax(float scale) : scale_(scale * 1.44269504F) {}

  /// Turns scores into weights.
  __device__ __forceinline__ void weigh(Scores& scores) {
    const auto larger = [](float a, float b) { return fmaxf(a, b); };
    per_row seen = scores.reduce_shares(larger);
    const float rise = fmaxf((seen[0] * scale_) - top_[0], (seen[1] * scale_) - top_[1]);
    moved_ = __any_sync(~0U, static_cast<int>(rise > 8)) != 0;
    if (moved_) {
      seen = Scores::combine_shares(seen, larger);
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const float top = fmaxf(top_[r], seen[r] * scale_);
        factor_[r] = wl::fast_exp2(top_[r] - top);
        shares_[r] *= factor_[r];
        top_[r] = top;
      }
    }
    scores.each([&](float& x, wl::cell at) { x = wl::fast_exp2((x * scale_) - top_[at.own_row]); });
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
    per_row inverse;
    per_row logarithm;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      inverse[r] = total[r] == 0 ? 0 : __fdividef(1, total[r]);
      logarithm[r] = (top_[r] + __log2f(total[r])) * 0.693147181F;
    }
    sums.each([&](float& x, wl::cell at) { x *= inverse[at.own_row]; });
    return logarithm;
  }

 private:
  float scale_;
  per_row top_ = {-3e38F, -3e38F};  // Finite, so that a tile of masked scores gives no NaN.
  per_row shares_ = {};             // This thread's part of each row's sum of weights.
  per_row factor_ = {};
  bool moved_ = false;
};

}  // namespace attention
