// Sums an array in one kernel: the block that finishes last adds up the others' results.
#pragma once

#include <warpline/warpline.cuh>

namespace array_sum {

namespace wl = warpline;

constexpr int threads = 512;
constexpr int loads = 4;  // In flight in each thread before the first is used.
using workspace = wl::workspace<wl::grid_scratch<unsigned>>;

static __global__ void __launch_bounds__(threads)
    kernel(const int* in, int64_t count, wl::grid_scratch<unsigned>* scratch, int* out) {
  using vector = wl::vec<int>;
  const int64_t rank = (int64_t{blockIdx.x} * threads) + threadIdx.x;
  const int64_t stride = int64_t{gridDim.x} * threads;

  // Whole vectors lie between a head and a tail of up to three elements each.
  const int64_t head = min(count, int64_t{(vector::size - wl::row_skew(in)) % vector::size});
  const int64_t vectors = (count - head) / vector::size;
  const int64_t tail = head + (vectors * vector::size) + rank;
  unsigned sum = (rank < head ? in[rank] : 0) + (tail < count ? 0U + in[tail] : 0);

  const auto* body = reinterpret_cast<const vector*>(in + head);
  for (int64_t i = (int64_t{blockIdx.x} * loads * threads) + threadIdx.x; i < vectors;
       i += loads * stride) {
    vector loaded[loads] = {};
    for (int j = 0; j < loads; ++j) {
      const int64_t at = i + (int64_t{j} * threads);
      if (at < vectors) loaded[j] = body[at];
    }
    for (const vector& v : loaded) {
      for (const int x : v) sum += x;
    }
  }
  const auto total = scratch->reduce_to_last_block(sum, wl::plus{});
  if (total && threadIdx.x == 0) *out = static_cast<int>(*total);
}

/// `*out` = the sum of `count` integers, modulo 2^32.
inline void sum(const int* in, int64_t count, int* out, const workspace& scratch,
                cudaStream_t stream) {
  wl::require(count >= 0, "count is ", count, "; it must not be negative");
  wl::launch(wl::config(stream).block(threads).fill_device(
                 wl::ceil_div(count, int64_t{4} * loads * threads)),
             kernel, in, count, scratch.get(), out);
}

}  // namespace array_sum
