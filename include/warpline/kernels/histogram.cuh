// A histogram of 32-bit keys, for any number of bins.
//
// Atomics on shared memory are some ten times faster than those on global memory. Bins that fit
// there are counted there. More are cut into buckets that fit: one kernel sorts each tile of keys
// by bucket, and another counts each bucket from its segment of every sorted tile.
#pragma once

#include <warpline/kernels/histogram/count_buckets.cuh>
#include <warpline/kernels/histogram/one_pass.cuh>
#include <warpline/kernels/histogram/plan.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {

/// The scratch that `count` needs on the current GPU: none, or a little over half the size of the
/// keys. Its contents do not matter.
inline size_t scratch_bytes(int64_t count, int64_t bins) { return plan(count, bins).scratch_bytes; }

/// Sets `counts[k]`, for every k below `bins`, to the number of keys equal to k, modulo 2^32. Other
/// keys are ignored.
inline void count(const unsigned* keys, int64_t count, unsigned* counts, int64_t bins,
                  void* scratch, size_t scratch_size, cudaStream_t stream) {
  const wl::named_range range("warpline::histogram::count");
  const plan chosen(count, bins);
  wl::require_apart(wl::require_array("keys", keys, count),
                    wl::require_array("counts", counts, bins),
                    wl::require_scratch(scratch, scratch_size, chosen.scratch_bytes));
  if (bins == 0) return;
  wl::check(cudaMemsetAsync(counts, 0, bins * sizeof(unsigned), stream), "clearing the counts");
  if (count == 0) return;
  auto how = wl::config(stream).block(detail::count_threads);
  // The plan knows the GPU but not the build: a debug or checked one leaves less shared memory.
  const int64_t counters = chosen.how == method::shared ? bins : int64_t{1} << chosen.bits;
  how.shared(static_cast<size_t>(counters + 1) * sizeof(unsigned));
  if (chosen.how == method::direct ||
      !(chosen.how == method::shared ? wl::can_launch(how, detail::count_in_shared)
                                     : wl::can_launch(how, detail::count_buckets))) {
    wl::launch(wl::config(stream).block(256).fill_device(wl::ceil_div(count, 256)),
               detail::count_directly, keys, count, counts, bins);
    return;
  }
  if (chosen.how == method::shared) {
    const int64_t tiles = wl::ceil_div(count + wl::row_skew(keys), detail::keys_per_tile);
    // SMs differ in their speed from memory, which many short blocks even out. But each block must
    // count far more keys than it has bins to flush, and the last wave must be a small part of all.
    const int64_t short_blocks =
        tiles / (::std::max<int64_t>)(2, 128 * bins / detail::keys_per_tile);
    if (short_blocks >= int64_t{32} * wl::sms_of(stream)) {
      how.grid(short_blocks);
    } else {
      how.fill_device(tiles);
    }
    wl::launch(how, detail::count_in_shared, keys, count, tiles, counts,
               static_cast<unsigned>(bins));
    return;
  }

  const detail::partition_scratch arrays(chosen.buckets, chosen.tiles);
  const detail::partition p{chosen.bits,
                            static_cast<unsigned>(chosen.buckets),
                            static_cast<unsigned>(chosen.tiles),
                            arrays.totals.in(scratch),
                            arrays.sorted.in(scratch),
                            arrays.starts.in(scratch)};
  int copy_bits = 5;
  while ((p.buckets + 1) << copy_bits > detail::cursors) --copy_bits;
  const int64_t quota = (::std::max<int64_t>)(count / (detail::blocks_per_sm * wl::sms_of(stream)),
                                              4 * detail::tile_size);
  arrays.layout.clear(scratch, stream);
  wl::launch(
      wl::config(stream).grid(p.tiles).block(detail::sort_threads).shared<detail::sort_storage>(),
      detail::sort_tiles, keys, count, p, copy_bits);
  wl::launch(how.grid((count / quota) + p.buckets), detail::count_buckets, p, quota, counts,
             static_cast<unsigned>(bins));
}

}  // namespace kernels::histogram
WARPLINE_END
