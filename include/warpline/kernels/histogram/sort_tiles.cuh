// The first kernel of the partitioned method, which sorts each tile of keys by bucket.
#pragma once

#include <warpline/kernels/histogram/counters.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {
namespace detail {

inline constexpr int sort_threads = 512;
inline constexpr int sort_vectors = 8;
inline constexpr int tile_size = sort_threads * sort_vectors * 4;
/// Consecutive vectors of cursors that each thread scans. An odd number has no bank conflicts.
inline constexpr int cursor_vectors = 3;
inline constexpr int cursors = sort_threads * cursor_vectors * 4;
inline constexpr int max_buckets = (cursors / 2) - 1;

/// How the bins are cut into buckets, and what the first kernel leaves for the second.
struct partition {
  int bits;  // A bucket has 2^bits bins.
  unsigned buckets;
  unsigned tiles;
  unsigned long long* totals;  // The keys in each bucket.
  uint16_t* sorted;            // For each tile, the low half of every key.
  uint16_t* starts;            // For each tile, where each bucket starts and the last one ends.
};

struct sort_storage {
  wl::vec<unsigned> cursor[cursors / 4];
  wl::vec<uint16_t> sorted[tile_size / 8];
};

/// A counting sort of one tile. A cursor first counts keys, and after the scan is the place of the
/// next one. Each bucket has 2^copy_bits cursors, chosen by lane, so that lanes seldom meet in a
/// bank whatever the keys are. Keys beyond the buckets sort last.
static __global__ void __launch_bounds__(sort_threads, 2)
    sort_tiles(const unsigned* keys, int64_t count, partition p, int copy_bits) {
  const auto block = cg::this_thread_block();
  auto& shared = wl::dynamic_shared<sort_storage>();
  auto* const cursor = reinterpret_cast<unsigned*>(shared.cursor);
  auto* const sorted = reinterpret_cast<uint16_t*>(shared.sorted);
  wl::vec<unsigned>* const run = shared.cursor + (threadIdx.x * cursor_vectors);
  unsigned* const copy = cursor + (threadIdx.x & ((1U << copy_bits) - 1));
  const auto cursor_of = [&](unsigned bucket) { return copy + (bucket << copy_bits); };

  const auto mine = detail::load_tile<sort_threads, sort_vectors>(keys, count, blockIdx.x);
  for (int v = 0; v < cursor_vectors; ++v) run[v] = {};
  block.sync();  // No count may be overwritten by a zero.
#pragma unroll
  for (int i = 0; i < mine.size; ++i)
    atomicAdd(cursor_of((::min)(mine[i] >> p.bits, p.buckets)), 1);
  block.sync();  // The counts are complete before they are scanned.

  unsigned sum = 0;
  for (int v = 0; v < cursor_vectors; ++v) {
    for (const unsigned n : wl::vec<unsigned>(run[v])) sum += n;
  }
  sum = wl::exclusive_scan(block, sum, 0, wl::plus{});
  for (int v = 0; v < cursor_vectors; ++v) {
    wl::vec<unsigned> places = run[v];
    for (unsigned& n : places) sum += ::cuda::std::exchange(n, sum);
    run[v] = places;
  }
  block.sync();  // All cursors are set before any is read.
  uint16_t* const starts = p.starts + (size_t{blockIdx.x} * (p.buckets + 1));
  for (unsigned bucket = threadIdx.x; bucket <= p.buckets; bucket += sort_threads) {
    const unsigned start = cursor[bucket << copy_bits];
    starts[bucket] = static_cast<uint16_t>(start);
    const unsigned size = bucket < p.buckets ? cursor[(bucket + 1) << copy_bits] - start : 0;
    if (size != 0) atomicAdd(&p.totals[bucket], size);
  }
  block.sync();  // The starts are read before the cursors move.

  // This computes each key's bucket by another formula than above. Otherwise the compiler would
  // keep all the buckets in registers, and spill.
  const unsigned limit = p.buckets << p.bits;
#pragma unroll
  for (int i = 0; i < mine.size; i += 8) {
    unsigned places[8];  // Several atomics are in flight before a store waits for one.
    for (int j = 0; j < 8; ++j)
      places[j] = atomicAdd(cursor_of((::min)(mine[i + j], limit) >> p.bits), 1);
    for (int j = 0; j < 8; ++j) sorted[places[j]] = static_cast<uint16_t>(mine[i + j]);
  }
  block.sync();  // The tile is sorted before it is copied out.
  auto* const out = reinterpret_cast<uint4*>(p.sorted + (size_t{blockIdx.x} * tile_size));
#pragma unroll
  for (int v = 0; v < sort_vectors / 2; ++v) {
    const unsigned at = (v * sort_threads) + threadIdx.x;
    out[at] = reinterpret_cast<const uint4*>(sorted)[at];
  }
}

}  // namespace detail
}  // namespace kernels::histogram
WARPLINE_END
