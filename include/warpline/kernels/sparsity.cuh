// Turns a matrix with 2:4 sparsity into the values and the pattern that the tensor cores take.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::sparsity {

/// `dense` is `rows` x `columns`. `values` has as many rows, of `wl::sparse_columns(columns)`, and
/// `pattern` has `wl::pattern_words(rows, columns)`. `T` is half, bfloat16 or an 8-bit type.
template <class T>
struct problem {
  int64_t rows, columns;
  const T* dense;
  int64_t dense_pitch;  ///< Elements from one row to the next.
  T* values;
  int64_t values_pitch;  ///< The same for `values`.
  unsigned* pattern;
};

/// What `compress` reports for a matrix that has the pattern.
inline constexpr int64_t no_fault = -1;

namespace detail {

inline constexpr int per_thread = 16;  // Columns, whose places fill half a word.

/// Without `Writes`, it only looks for the first fault.
template <bool Writes, class T>
static __global__ void __launch_bounds__(256)
    kernel(const problem<T> p, unsigned long long* fault) {
  // The pattern has no gaps, so rows and columns past the edges get places too.
  const int64_t pitch = wl::pattern_words(1, p.columns);
  const int64_t across = 2 * pitch / per_thread;
  wl::for_each(cg::this_grid(), 2 * wl::pattern_words(p.rows, p.columns), [&](int64_t i) {
    const int64_t row = i / across;
    const int64_t first = i % across * per_thread;
    unsigned places = 0;
#pragma unroll
    for (int four = 0; four < per_thread; four += 4) {
      const int64_t column = first + four;
      const int64_t valid = row < p.rows ? p.columns - column : 0;
      const T* const from = p.dense + (row * p.dense_pitch) + column;
      unsigned kept = 0;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (k < valid && wl::convert<float>(from[k]) != 0) kept |= 1U << k;
      }
      if (__popc(kept) > 2) ::atomicMin(fault, (row * p.columns) + column);
      // With fewer than two, the first zeros make up the number.
      if (__popc(kept) < 2) kept |= kept <= 2 ? 3 : 1;
      const int low = __ffs(static_cast<int>(kept)) - 1;
      const int high = __ffs(static_cast<int>(kept & (kept - 1))) - 1;
      places |= static_cast<unsigned>(low | (high << 2)) << four;
      if (Writes && valid > 0) {
        T* const to = p.values + (row * p.values_pitch) + (column / 2);
        to[0] = from[low];
        to[1] = high < valid ? from[high] : wl::convert<T>(0.0F);
      }
    }
    const wl::pattern_place at = wl::place_in_pattern<T>(row, first);
    if (Writes) {
      reinterpret_cast<unsigned short*>(p.pattern + (at.row * pitch) + at.column)[at.bit / 16] =
          static_cast<unsigned short>(places);
    }
  });
}

template <bool Writes, class T>
static void run(const problem<T>& p, int64_t* fault, cudaStream_t stream) {
  const wl::named_range range("warpline::sparsity::compress");
  const auto dense = wl::require_matrix("dense", p.dense, p.rows, p.columns, p.dense_pitch);
  const bool empty = dense.begin == dense.end;
  wl::require_apart(
      dense,
      wl::require_matrix("values", p.values, p.rows, empty ? 0 : wl::sparse_columns(p.columns),
                         p.values_pitch),
      wl::require_array("pattern", p.pattern, empty ? 0 : wl::pattern_words(p.rows, p.columns)),
      wl::require_array("fault", fault, 1));
  wl::check(cudaMemsetAsync(fault, 0xff, sizeof(*fault), stream), "clearing the fault");
  if (empty) return;
  wl::launch(wl::config(stream).block(256).fill_device(), kernel<Writes, T>, p,
             reinterpret_cast<unsigned long long*>(fault));
}

}  // namespace detail

/// Queues the work, and sets `*fault`, on the device, to `no_fault`. But if more than two of some
/// four elements are not zero, it keeps the first two, and `*fault` is row * columns + column for
/// the first such four.
template <class T>
static void compress(const problem<T>& p, int64_t* fault, cudaStream_t stream) {
  detail::run<true>(p, fault, stream);
}

/// The same, but such four elements make it throw `wl::error` with their place, and write nothing.
/// It allocates and synchronises.
template <class T>
static void compress_and_wait(const problem<T>& p, cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  wl::check(cudaStreamIsCapturing(stream, &status), "inspecting the stream");
  wl::require(status == cudaStreamCaptureStatusNone,
              "sparsity::compress_and_wait synchronises; in a capture, call compress");
  const wl::buffer<int64_t> fault(1);
  detail::run<false>(p, fault.data(), stream);
  wl::synchronize(stream);
  if (const int64_t at = fault.to_host()[0]; at != no_fault) {
    wl::require(false, "dense is not 2:4 sparse: row ", at / p.columns,
                " has more than two values that are not zero in the four columns from ",
                at % p.columns, "; prune it first");
  }
  detail::run<true>(p, fault.data(), stream);
  wl::synchronize(stream);
}

}  // namespace kernels::sparsity
WARPLINE_END
