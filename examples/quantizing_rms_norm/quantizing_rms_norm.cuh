// The step before an fp8 matrix product in a transformer, in one pass over each row:
//
//     residual += in
//     y = residual / sqrt(mean(residual^2) + epsilon) * weight
//     scale = max(|y|) / 448, and out = y / scale in e4m3
#pragma once

#include <cuda_fp8.h>

#include <warpline/warpline.cuh>

namespace quantizing_rms_norm {

namespace wl = warpline;

using bf16 = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;

inline constexpr float largest_fp8 = 448;
inline constexpr float least_scale = 1e-12F;  // For a row of zeros.
inline constexpr int per_thread = 16;         // Two vectors of bfloat16, or four of float.

/// `in`, `residual` and `out` are `rows` x `columns` without gaps. There is a `weight` for each
/// column, and each row gets one of the `scales`.
struct problem {
  const bf16* in;
  bf16* residual;
  const float* weight;
  fp8* out;
  float* scales;
  int64_t rows;
  int columns;
  float epsilon = 1e-6F;
};

/// A block for each row. `Length` is `int`, or `wl::whole_vectors` to leave out the code for edges.
template <int Warps, class Length>
__global__ void __launch_bounds__(32 * Warps) kernel(problem p) {
  const auto block = wl::block_team<Warps>();
  const size_t row = size_t{blockIdx.x} * p.columns;
  auto x = wl::load_row<2>(block, p.residual + row, Length{p.columns}, bf16{});
  const auto in = wl::load_row<2>(x.share, p.in + row, bf16{});
  auto y = wl::load_row<4>(x.share, p.weight, 0);
  x.assign([&](int i) { return x.as_float(i) + in.as_float(i); });
  wl::store_row(p.residual + row, x);
  y.assign([&](int i) { return y[i] * x.as_float(i); });
  float own_squares = 0;
  float own_top = 0;
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    own_squares += x.as_float(i) * x.as_float(i);
    own_top = fmaxf(own_top, fabsf(y[i]));
  }
  const auto [squares, top] = wl::reduce(block, wl::several{own_squares, own_top},
                                         wl::several{wl::plus{}, wl::maximum_number{}});
  const float norm = rsqrtf(__fdividef(squares, static_cast<float>(p.columns)) + p.epsilon);
  const float scale = fmaxf(top * norm * (1 / largest_fp8), least_scale);
  if (threadIdx.x == 0) p.scales[blockIdx.x] = scale;
  y.assign([&](int i) { return y[i] * __fdividef(norm, scale); });
  wl::store_row(p.out + row, y);  // It rounds to fp8.
}

/// Takes rows of up to `MaxColumns` at any alignment. It is fastest near that width.
template <int MaxColumns>
void normalize(const problem& p, cudaStream_t stream) {
  // A row that is not whole vectors may start up to 7 elements into its first.
  constexpr int warps = wl::ceil_div(MaxColumns, 32 * per_thread);
  constexpr int skewed_warps = wl::ceil_div(MaxColumns + 7, 32 * per_thread);
  static_assert(skewed_warps <= 32, "a block holds at most 16,377 columns");
  wl::require(p.columns >= 1 && p.columns <= MaxColumns, "columns is ", p.columns,
              "; it must be from 1 to ", MaxColumns);
  wl::require(p.epsilon >= 0, "epsilon is ", p.epsilon, "; it must be 0 or more");
  wl::require_apart(wl::require_matrix("in", p.in, p.rows, p.columns, p.columns),
                    wl::require_matrix("residual", p.residual, p.rows, p.columns, p.columns),
                    wl::require_matrix("out", p.out, p.rows, p.columns, p.columns),
                    wl::require_array("weight", p.weight, p.columns),
                    wl::require_array("scales", p.scales, p.rows));
  if (p.rows == 0) return;
  const bool whole = p.columns % 8 == 0 && wl::row_skew(p.in) + wl::row_skew(p.residual) == 0 &&
                     wl::row_skew(p.weight) + wl::row_skew(p.out) == 0;
  wl::launch(wl::config(stream).grid(p.rows).block(32 * (whole ? warps : skewed_warps)),
             whole ? kernel<warps, wl::whole_vectors> : kernel<skewed_warps, int>, p);
}

}  // namespace quantizing_rms_norm
