// The arguments of attention, and their checks.
#pragma once

#include <array>
#include <cmath>

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// An array of [batch, head, row, head_size] at `data`, with the last dimension contiguous.
/// `batch_stride`, `head_stride` and `row_stride` count elements, and may come in any order of
/// size. They and `data` are multiples of 16 bytes.
template <class T>
struct tensor {
  T* data;
  int64_t batch_stride, head_stride, row_stride;
};

/// The sizes and options of a call.
struct problem {
  int batches;    ///< All have the same lengths.
  int heads;      ///< Of Q and of the output.
  int kv_heads;   ///< Each serves `heads / kv_heads` consecutive heads.
  int queries;    ///< Rows of Q and of the output, in each head.
  int keys;       ///< Rows of K and of V, in each head.
  int head_size;  ///< 64 or 128.
  bool causal;    ///< Query i sees keys 0 to i, as with PyTorch's `is_causal`.
  float scale;    ///< Of the scores; usually 1 / sqrt(head_size).
};

/// Throws `wl::error` for a problem that `forward` cannot take.
inline void require_valid(const problem& p) {
  wl::require(p.batches >= 0 && p.heads >= 0 && p.queries >= 0 && p.keys >= 0, "there are ",
              p.batches, " batches, ", p.heads, " heads, ", p.queries, " queries and ", p.keys,
              " keys; none may be negative");
  wl::require(p.head_size == 64 || p.head_size == 128, "head_size is ", p.head_size,
              "; it must be 64 or 128");
  wl::require(p.heads == 0 || (p.kv_heads > 0 && p.heads % p.kv_heads == 0), "kv_heads is ",
              p.kv_heads, "; it must divide the ", p.heads, " heads");
  wl::require(p.scale > 0 && ::std::isfinite(p.scale), "scale is ", p.scale,
              "; it must be positive and finite");
  wl::require(
      1.0 * p.batches * p.heads * p.queries < 0x1p36 && int64_t{p.batches} * p.heads < (1 << 30),
      "there must be under 2^36 queries and 2^30 heads in all");
}

namespace detail {

/// Checks `p` against the plan `P` and its `kernel`.
template <class P, class Kernel>
void require_runnable(Kernel kernel, const problem& p) {
  attention::require_valid(p);
  wl::require(p.head_size == P::head_size, "head_size is ", p.head_size, ", but the plan's is ",
              P::head_size);
  wl::require(wl::facts(kernel).arch >= 80, "attention needs a build for sm_80 or newer");
}

/// Checks the rules that TMA sets. The stride of a dimension with one index is never used.
template <class T>
wl::shape<4> shape_of(const char* name, tensor<T> t, const problem& p, int heads, int rows) {
  const wl::shape<4> s{{p.batches, heads, rows, p.head_size},
                       {t.batch_stride, t.head_stride, t.row_stride}};
  if (p.batches == 0 || heads == 0 || rows == 0) return s;
  wl::require(t.data != nullptr, name, " is null");
  wl::require(reinterpret_cast<uintptr_t>(t.data) % 16 == 0, name, " must be aligned to 16 bytes");
  for (int d = 0; d < 3; ++d) {
    wl::require(s.extents[d] == 1 || s.strides[d] * sizeof(T) % 16 == 0, name, " has a ",
                ::std::array{"batch", "head", "row"}[d], " stride of ", s.strides[d],
                " elements, but it must be a multiple of 16 bytes");
  }
  return s;
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
