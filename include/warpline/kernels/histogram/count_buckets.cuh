// The second kernel of the partitioned method, which counts each bucket in shared memory.
#pragma once

#include <warpline/kernels/histogram/sort_tiles.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {
namespace detail {

inline constexpr int blocks_per_sm = 4;

/// A block's work. `parts` blocks count `bucket` together, and this one takes every `parts`-th
/// tile, from tile number `part` on.
struct job {
  unsigned bucket;
  unsigned part;
  unsigned parts;
};

/// Gives each bucket a block for every `quota` keys, so that skewed keys spread as well as uniform
/// ones. A block that is left over gets a job whose `parts` is 0.
__device__ inline job find_job(const partition& p, unsigned long long quota) {
  __shared__ job found;
  if (threadIdx.x == 0) found = {};
  unsigned dealt = 0;
  for (unsigned first = 0; first < p.buckets; first += count_threads) {
    const unsigned bucket = first + threadIdx.x;
    const auto parts =
        bucket < p.buckets ? static_cast<unsigned>(wl::ceil_div(p.totals[bucket], quota)) : 0;
    __syncthreads();  // The empty job must not overwrite the real one.
    const auto before =
        wl::exclusive_scan_with_total(cg::this_thread_block(), parts, dealt, wl::plus{});
    if (blockIdx.x - before.value < parts) found = {bucket, blockIdx.x - before.value, parts};
    dealt += before.total;
  }
  __syncthreads();  // The job is written before it is read.
  return found;
}

/// A segment is the keys of one bucket in one sorted tile. The block takes `count_threads` segments
/// at a time. Their lengths may differ widely, so their 16-byte vectors are numbered consecutively
/// and dealt evenly to the threads, which find a vector's segment by binary search.
static __global__ void __launch_bounds__(count_threads)
    count_buckets(partition p, unsigned long long quota, unsigned* counts, unsigned bins) {
  __shared__ unsigned first_vector[count_threads];
  __shared__ ushort2 segments[count_threads];  // Where each starts and ends in its tile.
  const auto block = cg::this_thread_block();
  const job mine = detail::find_job(p, quota);
  if (mine.parts == 0) return;
  const unsigned bucket_bins = 1U << p.bits;
  const auto tile_of = [&](unsigned segment) { return mine.part + (segment * mine.parts); };
  const auto read_segment = [&](unsigned segment) {
    if (tile_of(segment) >= p.tiles) return ushort2{};
    const uint16_t* at = p.starts + (size_t{tile_of(segment)} * (p.buckets + 1)) + mine.bucket;
    return ushort2{at[0], at[1]};
  };
  ushort2 next = read_segment(threadIdx.x);
  unsigned* const local =
      detail::open_counters(bucket_bins + 1);  // The last takes other buckets' keys.

  for (unsigned base = 0; tile_of(base) < p.tiles; base += count_threads) {
    const unsigned length = next.x == next.y ? 0 : ((next.y + 7) / 8) - (next.x / 8);
    const auto numbered = wl::exclusive_scan_with_total(block, length, 0, wl::plus{});
    first_vector[threadIdx.x] = numbered.value;
    segments[threadIdx.x] = next;
    next = read_segment(base + count_threads + threadIdx.x);
    block.sync();  // The list is complete before it is searched.

    for (unsigned first = threadIdx.x; first < numbered.total; first += in_flight * count_threads) {
      uint4 loaded[in_flight] = {};
      unsigned wanted[in_flight] = {};  // A bit for each key that belongs to the segment.
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        const unsigned number = first + (j * count_threads);
        unsigned segment = 0;
#pragma unroll
        for (int step = count_threads / 2; step > 0; step /= 2) {
          if (first_vector[segment + step] <= number) segment += step;
        }
        const ushort2 range = segments[segment];
        const int at = static_cast<int>((range.x / 8) + number - first_vector[segment]) * 8;
        if (number < numbered.total) {
          const uint16_t* tile = p.sorted + (size_t{tile_of(base + segment)} * tile_size);
          loaded[j] = *reinterpret_cast<const uint4*>(tile + at);
          wanted[j] = (1U << (::min)(range.y - at, 8)) - (1U << (::max)(range.x - at, 0));
        }
      }
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        const unsigned pairs[] = {loaded[j].x, loaded[j].y, loaded[j].z, loaded[j].w};
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const unsigned bin = (pairs[i / 2] >> (i % 2 * 16)) & (bucket_bins - 1);
          atomicAdd(&local[(wanted[j] & (1U << i)) != 0 ? bin : bucket_bins], 1);
        }
      }
    }
    block.sync();  // Nobody may still be searching when the list is replaced.
  }
  const unsigned first_bin = mine.bucket << p.bits;
  detail::flush_counters(local, (::min)(bucket_bins, bins - first_bin), counts + first_bin);
}

}  // namespace detail
}  // namespace kernels::histogram
WARPLINE_END
