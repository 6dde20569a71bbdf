// What a call may add to its problem, besides epilogues and methods.
#pragma once

#include <warpline/kernels/gemm/functors.cuh>
#include <warpline/kernels/scratch.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// Option: `count` products of the same sizes. `a_stride`, `b_stride` and `c_stride` are the
/// elements from one matrix to the next. A stride of 0 shares A or B.
struct batches {
  int count;
  int64_t a_stride;
  int64_t b_stride;
  int64_t c_stride;
};

/// Option: the rows of A and C are cut into `count` groups, each with its own B. Group g ends
/// before row `ends[g]`. The rows after the last group are left alone.
struct groups {
  int count;
  const int* ends;   ///< In device memory, and read as by `wl::grouped_tiles`.
  int64_t b_stride;  ///< Elements from one group's B to the next.
};

/// Option: the product is `activation`(A * B^T) * (A * U^T), element by element. `up` is U, which
/// is laid out as B is. Alpha scales both factors.
template <class T, class Activation = silu>
struct gated {
  const T* up;
  Activation activation = {};
};
template <class T>
gated(const T*) -> gated<T>;
template <class T, class Activation>
gated(const T*, Activation) -> gated<T, Activation>;

using kernels::scratch;

/// Option: K is never split, so a row's bits depend on nothing but that row and B.
struct same_bits_for_any_m {};

}  // namespace kernels::gemm
WARPLINE_END
