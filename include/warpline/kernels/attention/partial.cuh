// Results over a part of the keys, and how they are merged: always in the order of the parts.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Finite, so that rows and parts that see no key give no NaN.
inline constexpr float no_score = -3.4028235e38F;

/// One query's result over some keys. A key's weight is `2^((score - top) * scale)`. A log-sum-exp
/// in place of `top` and `total` would lose the total beside a very large score.
template <int HeadSize>
struct alignas(16) partial_row {
  float sums[HeadSize];
  float top;
  float total;
};

/// Four columns of a `partial_row`, in one thread.
struct partial_share {
  wl::vec<float, 4> sums = {};
  float top = no_score;
  float total = 0;

  template <int HeadSize>
  __device__ __forceinline__ void store(partial_row<HeadSize>& to, int column) const {
    *reinterpret_cast<wl::vec<float, 4>*>(to.sums + column) = sums;
    if (column == 0) *reinterpret_cast<float2*>(&to.top) = {top, total};
  }
};

/// Merges four columns of `row_of(part)`, for each of `parts`. It loads `AtOnce` parts together.
template <int AtOnce, class RowOf>
__device__ __forceinline__ partial_share merge_parts(int parts, int column, float scale,
                                                     RowOf row_of) {
  partial_share all;
#pragma unroll 1
  for (int first = 0; first < parts; first += AtOnce) {
    partial_share loaded[AtOnce];
    float top = all.top;
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) {
      if (first + i >= parts) continue;
      const auto& row = row_of(first + i);
      const float2 pair = *reinterpret_cast<const float2*>(&row.top);
      loaded[i] = {*reinterpret_cast<const wl::vec<float, 4>*>(row.sums + column), pair.x, pair.y};
    }
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) top = ::fmaxf(top, loaded[i].top);
    partial_share next{{}, top, 0};
    const auto add = [&](const partial_share& part) {
      const float weight = wl::fast_exp2((part.top - top) * scale);
      next.total += weight * part.total;
#pragma unroll
      for (int j = 0; j < 4; ++j) next.sums[j] += weight * part.sums[j];
    };
    add(all);
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) add(loaded[i]);
    all = next;
  }
  return all;
}

/// A warp's softmax over narrow tiles of scores, which ends as a `partial_row` for each row.
template <class Scores>
class partial_softmax {
  using per_row = typename Scores::per_row;

 public:
  /// `scale` includes the factor to base 2.
  __device__ explicit partial_softmax(float scale) : scale_(scale) {
#pragma unroll
    for (int r = 0; r < Scores::own_rows; ++r) top_[r] = no_score;
  }

  /// Turns scores into weights, and rescales the sums of earlier tiles to match.
  template <class Values>
  __device__ __forceinline__ void weigh(Scores& scores, Values& sums) {
    const auto larger = [](float a, float b) { return ::fmaxf(a, b); };
    per_row seen = scores.reduce_shares(larger);
    bool rises = false;
#pragma unroll
    for (int r = 0; r < Scores::own_rows; ++r) rises = rises || seen[r] > top_[r];
    if (__any_sync(~0U, static_cast<int>(rises)) != 0) {
      seen = Scores::combine_shares(seen, larger);
      per_row factor;
#pragma unroll
      for (int r = 0; r < Scores::own_rows; ++r) {
        const float top = ::fmaxf(top_[r], seen[r]);
        factor[r] = wl::fast_exp2((top_[r] - top) * scale_);
        shares_[r] = __fmul_rn(shares_[r], factor[r]);
        top_[r] = top;
      }
      sums.each([&](float& x, wl::cell at) { x *= factor[at.own_row]; });
    }
    scores.each([&](float& x, wl::cell at) {
      x = wl::fast_exp2((x - top_[at.own_row]) * scale_);
      shares_[at.own_row] += x;
    });
  }

  /// Writes the first `count` rows.
  template <class Values>
  __device__ __forceinline__ void store(partial_row<Values::columns>* to, int count,
                                        const Values& sums) const {
    const per_row total = Scores::combine_shares(shares_, wl::plus{});
    wl::store_fragment(to->sums, count, Values::columns, sizeof(*to) / sizeof(float), sums);
#pragma unroll
    for (int r = 0; r < Scores::own_rows; ++r) {
      if (threadIdx.x % 4 == 0)
        *reinterpret_cast<float2*>(&to[sums.row(r)].top) = {top_[r], total[r]};
    }
  }

 private:
  float scale_;
  per_row top_;
  per_row shares_ = {};  // The sum of the weights in this thread's share of each row.
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
