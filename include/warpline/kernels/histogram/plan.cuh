// The choice of a method.
#pragma once

#include <warpline/kernels/histogram/sort_tiles.cuh>

WARPLINE_BEGIN
namespace kernels::histogram {
namespace detail {

/// The arrays of a `partition`, in the caller's scratch.
struct partition_scratch {
  wl::scratch_layout layout;
  wl::scratch_layout::array<unsigned long long> totals;
  wl::scratch_layout::array<uint16_t> sorted;
  wl::scratch_layout::array<uint16_t> starts;

  partition_scratch(int64_t buckets, int64_t tiles)
      : totals(layout.add_zeroed<unsigned long long>(buckets)),
        sorted(layout.add<uint16_t>(tiles * tile_size)),
        starts(layout.add<uint16_t>(tiles * (buckets + 1))) {}
};

}  // namespace detail

/// How keys are counted: `direct` by global atomics, `shared` in shared memory, or `partitioned`,
/// which first sorts them into buckets that fit there.
enum class method : unsigned char { direct, shared, partitioned };

/// The method for a problem on a GPU, and the layout of its scratch.
struct plan {
  method how = method::direct;  ///< Only `partitioned` needs scratch.
  int bits = 15;                ///< A bucket has 2^bits bins.
  int64_t buckets = 0;          ///< How many there are.
  int64_t tiles = 0;            ///< How many tiles of keys are sorted.
  size_t totals_bytes = 0;      ///< The scratch that holds each bucket's number of keys.
  size_t sorted_bytes = 0;      ///< The scratch that holds the sorted keys.
  size_t scratch_bytes = 0;     ///< All the scratch.

  /// Chooses for `count` keys and `bins` bins. Given the facts of a GPU, it needs none.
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
    while ((int64_t{1} << bits) + (3 * detail::count_threads) > room) --bits;
    buckets = wl::ceil_div(bins, int64_t{1} << bits);
    if (buckets > detail::max_buckets || count < (::std::max<int64_t>)(2 * bins, 1 << 22)) return;
    how = method::partitioned;
    tiles = wl::ceil_div(count + 3, detail::tile_size);
    const detail::partition_scratch scratch(buckets, tiles);
    totals_bytes = scratch.sorted.offset;
    sorted_bytes = scratch.starts.offset - scratch.sorted.offset;
    scratch_bytes = scratch.layout.bytes();
  }
};

}  // namespace kernels::histogram
WARPLINE_END
