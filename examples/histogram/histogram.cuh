// A histogram of 32-bit keys, for any number of bins.
//
// Atomics on shared memory are some ten times faster than those on global memory. Bins that fit
// there are counted there. More are cut into buckets that fit: one kernel sorts each tile of keys
// by bucket, and another counts each bucket from its piece of every tile.
#pragma once

#include <warpline/warpline.cuh>

namespace histogram {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

constexpr unsigned no_key = 0xffffffff;  // Beyond the bins of every method that pads with it.
constexpr int count_threads = 1024;
constexpr int sort_threads = 512;
constexpr int sort_vectors = 8;
constexpr int tile_size = sort_threads * sort_vectors * 4;
constexpr int cursor_vectors = 3;  // In a row, per thread. An odd number has no bank conflicts.
constexpr int cursors = sort_threads * cursor_vectors * 4;
constexpr int max_buckets = (cursors / 2) - 1;
constexpr int in_flight = 4;  // Vectors that a counting thread loads at a time.
constexpr int blocks_per_sm = 4;

/// Tile number `tile` of the keys. Tiles start on 16-byte boundaries, so the first may be short.
template <int Threads, int Vectors>
__device__ __forceinline__ auto load_tile(const unsigned* keys, int64_t count, int64_t tile) {
  constexpr int size = Threads * Vectors * 4;
  const int64_t begin = (tile * size) - wl::row_skew(keys);
  const int64_t first = (::max)(begin, int64_t{0});
  const wl::row_share share{static_cast<int>(begin - first) + (4 * static_cast<int>(threadIdx.x)),
                            4 * Threads, static_cast<int>((::min)(count, begin + size) - first)};
  return wl::load_row<Vectors>(share, keys + first, no_key);
}

/// The block's dynamic shared memory as `bins` zeroed counters.
__device__ inline unsigned* open_counters(unsigned bins) {
  unsigned* const local = &wl::dynamic_shared<unsigned>();
  for (unsigned i = threadIdx.x; i < bins; i += count_threads) local[i] = 0;
  __syncthreads();  // No count may be overwritten by a zero.
  return local;
}

__device__ inline void flush_counters(const unsigned* local, unsigned bins, unsigned* counts) {
  __syncthreads();  // Every key must have been counted.
  for (unsigned i = threadIdx.x; i < bins; i += count_threads) {
    if (local[i] != 0) atomicAdd(&counts[i], local[i]);
  }
}

static __global__ void count_directly(const unsigned* keys, int64_t count, unsigned* counts,
                                      int64_t bins) {
  wl::for_each(cg::this_grid(), count, [&](int64_t i) {
    if (keys[i] < bins) atomicAdd(&counts[keys[i]], 1);
  });
}

static __global__ void __launch_bounds__(count_threads)
    count_in_shared(const unsigned* keys, int64_t count, int64_t tiles, unsigned* counts,
                    unsigned bins) {
  unsigned* const local = histogram::open_counters(bins + 1);  // The last takes the keys to ignore.
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const auto mine = histogram::load_tile<count_threads, in_flight>(keys, count, tile);
#pragma unroll
    for (int i = 0; i < mine.size; ++i) atomicAdd(&local[(::min)(mine[i], bins)], 1);
  }
  histogram::flush_counters(local, bins, counts);
}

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

/// A counting sort of one tile. Each bucket has 2^copy_bits cursors, chosen by lane, so that lanes
/// seldom meet in a bank whatever the keys are. Keys beyond the buckets sort last.
static __global__ void __launch_bounds__(sort_threads, 2)
    sort_tiles(const unsigned* keys, int64_t count, partition p, int copy_bits) {
  const auto block = cg::this_thread_block();
  auto& shared = wl::dynamic_shared<sort_storage>();
  auto* const cursor = reinterpret_cast<unsigned*>(shared.cursor);
  auto* const sorted = reinterpret_cast<uint16_t*>(shared.sorted);
  wl::vec<unsigned>* const run = shared.cursor + (threadIdx.x * cursor_vectors);
  unsigned* const copy = cursor + (threadIdx.x & ((1U << copy_bits) - 1));
  const auto cursor_of = [&](unsigned bucket) { return copy + (bucket << copy_bits); };

  const auto mine = histogram::load_tile<sort_threads, sort_vectors>(keys, count, blockIdx.x);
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

  // The same buckets by another formula, or the compiler would keep them all and spill registers.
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

/// A block counts one bucket in every `parts`-th tile, from tile `part` on.
struct job {
  unsigned bucket;
  unsigned part;
  unsigned parts;
};

/// Gives each bucket a block for every `quota` keys, so that skewed keys spread as well as uniform
/// ones. A block that is left over gets no parts.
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

/// Takes a bucket's pieces of `count_threads` tiles at a time. Their lengths may differ widely, so
/// their 16-byte vectors are numbered through and dealt evenly to the threads.
static __global__ void __launch_bounds__(count_threads)
    count_buckets(partition p, unsigned long long quota, unsigned* counts, unsigned bins) {
  __shared__ unsigned first_vector[count_threads];
  __shared__ ushort2 pieces[count_threads];  // Where each starts and ends in its tile.
  const auto block = cg::this_thread_block();
  const job mine = histogram::find_job(p, quota);
  if (mine.parts == 0) return;
  const unsigned bucket_bins = 1U << p.bits;
  const auto tile_of = [&](unsigned piece) { return mine.part + (piece * mine.parts); };
  const auto read_piece = [&](unsigned piece) {
    if (tile_of(piece) >= p.tiles) return ushort2{};
    const uint16_t* at = p.starts + (size_t{tile_of(piece)} * (p.buckets + 1)) + mine.bucket;
    return ushort2{at[0], at[1]};
  };
  ushort2 next = read_piece(threadIdx.x);
  unsigned* const local =
      histogram::open_counters(bucket_bins + 1);  // The last takes other buckets' keys.

  for (unsigned base = 0; tile_of(base) < p.tiles; base += count_threads) {
    const unsigned length = next.x == next.y ? 0 : ((next.y + 7) / 8) - (next.x / 8);
    const auto numbered = wl::exclusive_scan_with_total(block, length, 0, wl::plus{});
    first_vector[threadIdx.x] = numbered.value;
    pieces[threadIdx.x] = next;
    next = read_piece(base + count_threads + threadIdx.x);
    block.sync();  // The list is complete before it is searched.

    for (unsigned first = threadIdx.x; first < numbered.total; first += in_flight * count_threads) {
      uint4 loaded[in_flight] = {};
      unsigned wanted[in_flight] = {};  // A bit for each key that belongs to the piece.
#pragma unroll
      for (int j = 0; j < in_flight; ++j) {
        const unsigned number = first + (j * count_threads);
        unsigned piece = 0;
#pragma unroll
        for (int step = count_threads / 2; step > 0; step /= 2) {
          if (first_vector[piece + step] <= number) piece += step;
        }
        const ushort2 range = pieces[piece];
        const int at = static_cast<int>((range.x / 8) + number - first_vector[piece]) * 8;
        if (number < numbered.total) {
          const uint16_t* tile = p.sorted + (size_t{tile_of(base + piece)} * tile_size);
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
  histogram::flush_counters(local, (::min)(bucket_bins, bins - first_bin), counts + first_bin);
}

enum class method : unsigned char { direct, shared, partitioned };

/// The method for a problem on a GPU, and the layout of its scratch.
struct plan {
  method how = method::direct;
  int bits = 15;
  int64_t buckets = 0;
  int64_t tiles = 0;
  size_t totals_bytes = 0;
  size_t sorted_bytes = 0;
  size_t scratch_bytes = 0;

  plan(int64_t count, int64_t bins, const wl::device_facts& gpu = wl::facts()) {
    wl::require(count >= 0 && count <= int64_t{1} << 44, "count is ", count,
                "; it must be 0 to 2^44");
    wl::require(bins >= 0 && bins <= int64_t{1} << 32, "bins is ", bins, "; it must be 0 to 2^32");
    const auto room = static_cast<int64_t>(gpu.shared_per_block / sizeof(unsigned));
    // Clearing and flushing private counters pays only if there are enough keys.
    if (bins < room) {
      if (count >= 8 * bins) how = method::shared;
      return;
    }
    while ((int64_t{1} << bits) + (3 * count_threads) > room) --bits;
    buckets = wl::ceil_div(bins, int64_t{1} << bits);
    if (buckets > max_buckets || count < (::std::max<int64_t>)(2 * bins, 1 << 22)) return;
    how = method::partitioned;
    tiles = wl::ceil_div(count + 3, tile_size);
    totals_bytes = 256 * wl::ceil_div(buckets * sizeof(uint64_t), 256);
    sorted_bytes = tiles * tile_size * sizeof(uint16_t);
    scratch_bytes = totals_bytes + sorted_bytes + (tiles * (buckets + 1) * sizeof(uint16_t));
  }
};

/// The scratch that `count` needs on the current GPU: none, or a little over half the size of the
/// keys. Its contents do not matter.
inline size_t scratch_bytes(int64_t count, int64_t bins) { return plan(count, bins).scratch_bytes; }

/// Sets `counts[k]`, for every k below `bins`, to the number of keys equal to k, modulo 2^32. Other
/// keys are ignored.
inline void count(const unsigned* keys, int64_t count, unsigned* counts, int64_t bins,
                  void* scratch, size_t scratch_size, cudaStream_t stream) {
  const plan chosen(count, bins);
  wl::require_apart(wl::require_array("keys", keys, count),
                    wl::require_array("counts", counts, bins),
                    wl::require_scratch(scratch, scratch_size, chosen.scratch_bytes));
  if (bins == 0) return;
  wl::check(cudaMemsetAsync(counts, 0, bins * sizeof(unsigned), stream), "clearing the counts");
  if (count == 0) return;
  auto how = wl::config(stream).block(count_threads);
  // The plan knows the GPU but not the build: a debug or checked one leaves less shared memory.
  const int64_t counters = chosen.how == method::shared ? bins : int64_t{1} << chosen.bits;
  how.shared(static_cast<size_t>(counters + 1) * sizeof(unsigned));
  if (chosen.how == method::direct ||
      !(chosen.how == method::shared ? wl::can_launch(how, count_in_shared)
                                     : wl::can_launch(how, count_buckets))) {
    wl::launch(wl::config(stream).block(256).fill_device(wl::ceil_div(count, 256)), count_directly,
               keys, count, counts, bins);
    return;
  }
  if (chosen.how == method::shared) {
    const int64_t tiles = wl::ceil_div(count + wl::row_skew(keys), count_threads * in_flight * 4);
    wl::launch(how.fill_device(tiles), count_in_shared, keys, count, tiles, counts,
               static_cast<unsigned>(bins));
    return;
  }

  char* const bytes = static_cast<char*>(scratch);
  const partition p{chosen.bits,
                    static_cast<unsigned>(chosen.buckets),
                    static_cast<unsigned>(chosen.tiles),
                    reinterpret_cast<unsigned long long*>(bytes),
                    reinterpret_cast<uint16_t*>(bytes + chosen.totals_bytes),
                    reinterpret_cast<uint16_t*>(bytes + chosen.totals_bytes + chosen.sorted_bytes)};
  int copy_bits = 5;
  while ((p.buckets + 1) << copy_bits > cursors) --copy_bits;
  const int64_t quota =
      (::std::max<int64_t>)(count / (blocks_per_sm * wl::sms_of(stream)), 4 * tile_size);
  wl::check(cudaMemsetAsync(p.totals, 0, chosen.totals_bytes, stream), "clearing the scratch");
  wl::launch(wl::config(stream).grid(p.tiles).block(sort_threads).shared<sort_storage>(),
             sort_tiles, keys, count, p, copy_bits);
  wl::launch(how.grid((count / quota) + p.buckets), count_buckets, p, quota, counts,
             static_cast<unsigned>(bins));
}

}  // namespace histogram
