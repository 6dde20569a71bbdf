// The k largest or smallest elements of each row, with their columns, best first.
//
// A few lanes take a short row, and a block one that its registers hold. A longer row is read once,
// into a tree of maxima. A block then walks down the tree, under the k best entries of each level.
#pragma once

#include <warpline/kernels/top_k/launch.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {

/// The greatest k.
inline constexpr int max_k = 2048;

namespace detail {

template <class T>
plan checked_plan(int64_t rows, int64_t columns, int64_t k) {
  static_assert(
      is_float<T> || (::std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8)),
      "warpline: top_k takes half, bfloat16, float, double, and integers of 32 or 64 bits");
  wl::require(rows >= 0 && rows <= 0x7fffffff, "rows is ", rows, "; it must be 0 to 2^31 - 1");
  wl::require(columns >= 0 && columns <= 1 << 30, "columns is ", columns,
              "; it must be 0 to 2^30, so cut longer rows and merge their results");
  wl::require(k >= 0 && k <= columns, "k is ", k, "; it must be 0 to the ", columns, " columns");
  wl::require(k <= max_k, "k is ", k, "; it must be at most ", max_k,
              ", so sort the rows for more");
  wl::require(rows * columns <= int64_t{1} << 38, "there are ", rows, " rows of ", columns,
              " columns; all must have at most 2^38 elements");
  if (rows == 0 || k == 0) return {};
  return detail::plan_for<T>(rows, static_cast<int>(columns), static_cast<int>(k));
}

template <bool Largest, class T, class Index>
void run(const T* in, int64_t rows, int64_t columns, int64_t pitch, int64_t k, T* values,
         Index* indices, void* scratch, size_t scratch_size, cudaStream_t stream) {
  static_assert(::std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                "warpline: top_k writes indices of 32 or 64 bits");
  const plan chosen = detail::checked_plan<T>(rows, columns, k);
  const tree_scratch<T> trees(chosen, rows, static_cast<int>(columns));
  wl::require_apart(wl::require_matrix("in", in, rows, columns, pitch),
                    wl::require_array("values", values, rows * k),
                    wl::require_array("indices", indices, rows * k),
                    trees.layout.require(scratch, scratch_size));
  if (rows == 0 || k == 0) return;
  const problem<T> p{in,      static_cast<unsigned>(rows), static_cast<int>(columns),
                     pitch,   static_cast<int>(k),         values,
                     indices, sizeof(Index) == 8};
  detail::launch<order<T, Largest>>(p, chosen, trees.over(p, scratch), stream);
}

}  // namespace detail

/// The scratch that `largest` and `smallest` need for this shape on the current GPU: none for short
/// rows, and never half of the input's size. Its contents do not matter.
template <class T>
size_t scratch_bytes(int64_t rows, int64_t columns, int64_t k) {
  const detail::plan chosen = detail::checked_plan<T>(rows, columns, k);
  return detail::tree_scratch<T>(chosen, rows, static_cast<int>(columns)).layout.bytes();
}

/// Writes the `k` largest elements of each row of `in` to `values`, largest first, and their
/// columns to `indices`. Both are packed matrices of `rows` x `k`. Any NaN is greatest, and -0 is
/// below +0. The lowest column wins a tie, also among NaNs. Values keep their bits.
template <class T, class Index>
void largest(const T* in, int64_t rows, int64_t columns, int64_t pitch, int64_t k, T* values,
             Index* indices, void* scratch, size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::top_k::largest");
  detail::run<true>(in, rows, columns, pitch, k, values, indices, scratch, scratch_size, stream);
}

/// `largest` for the `k` smallest, smallest first. A NaN is still greatest, so it comes last, as in
/// `torch.topk`. The lowest column still wins a tie.
template <class T, class Index>
void smallest(const T* in, int64_t rows, int64_t columns, int64_t pitch, int64_t k, T* values,
              Index* indices, void* scratch, size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::top_k::smallest");
  detail::run<false>(in, rows, columns, pitch, k, values, indices, scratch, scratch_size, stream);
}

}  // namespace kernels::top_k
WARPLINE_END
