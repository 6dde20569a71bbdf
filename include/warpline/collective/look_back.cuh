// A scan across the tiles of a grid of any size, in one pass: decoupled look-back.
#pragma once

#include <warpline/collective/reduce.cuh>
#include <warpline/collective/shuffle.cuh>
#include <warpline/collective/vote.cuh>
#include <warpline/ptx/ordered.cuh>

WARPLINE_BEGIN

/// A view of global memory through which each tile learns the total of the tiles before it. Pass it
/// to the kernel by value. The memory is 8-byte aligned, and zeroed before every launch.
template <class T>
class look_back {
  static_assert((detail::require_value<T>(), true));

 public:
  /// The memory that `tiles` tiles need. A negative count is 0. Above 2^32 tiles it returns the
  /// largest `size_t`, so that the allocation fails.
  WARPLINE_HOST_DEVICE static constexpr size_t bytes(int64_t tiles) {
    if (tiles > int64_t{1} << 32) return ~size_t{0};
    return (header + (static_cast<size_t>(detail::larger<int64_t>(tiles, 0)) * entries)) *
           sizeof(uint64_t);
  }

  /// Over `bytes(tiles)` of zeroed global memory, which it does not own.
  WARPLINE_HOST_DEVICE explicit look_back(void* memory) : memory_(static_cast<uint64_t*>(memory)) {}

  /// Collective. Numbers the tiles in the order in which their groups start, so that none waits for
  /// a block that is not running.
  template <class Group>
  WARPLINE_DEVICE unsigned next_tile(const Group& group, WARPLINE_SITE) const {
    unsigned tile = 0;
    if (group.thread_rank() == 0) tile = atomicAdd(reinterpret_cast<unsigned*>(memory_), 1);
    return broadcast(group, tile, 0, detail::no_scratch{}, site);
  }

  /// One whole warp calls it, once per tile. Publishes the tile's `total`, and returns `init`
  /// combined with the totals of all earlier tiles. `op` is commutative, and how it is bracketed
  /// depends on timing. It orders no other memory.
  template <class Warp, class Op>
  WARPLINE_DEVICE T exclusive(const Warp& warp, unsigned tile, const T& total,
                              const detail::same<T>& init, Op op, WARPLINE_SITE) const {
    static_assert(detail::group_traits<Warp>::threads == detail::warp_size,
                  "warpline: a look-back is made by a tile of 32 threads");
    static_assert(detail::is_commutative<Op>, "warpline: a look-back needs a commutative operator");
    const unsigned lane = warp.thread_rank();
    T before = init;
    if (tile > 0) {
      if (lane == 0) publish(tile, own_total, total);
      for (unsigned end = tile;; end -= detail::warp_size) {
        // Lane l reads tile `end - 1 - l`. Lanes that would pass tile 0 read it again and are
        // ignored, since it only ever publishes a running total.
        const unsigned other = end - detail::smaller(lane + 1, end);
        T value = total;
        unsigned running = 0;
        unsigned needed = 0;
        detail::poll<detail::pace::spin>(
            [&] {
              const unsigned state = read(other, value);
              running = __ballot_sync(detail::all_lanes, state == running_total);
              needed = running ^ (running - 1);  // The lanes up to the nearest running total.
              return (__ballot_sync(detail::all_lanes, state == nothing) & needed) == 0;
            },
            [&] {
              detail::fail(site, "",
                           "look-back timed out|a tile before tile {} has published no total", end);
            });
        const T window = reduce(warpline::first_n(warp, __popc(needed)), value, op);
        before = end == tile ? window : op(window, before);
        if (running != 0) break;
      }
    }
    if (lane == 0) publish(tile, running_total, op(before, total));
    return before;
  }

 private:
  // Each 64-bit entry holds 32 bits of a tile's value and the tile's state, so no fence is needed.
  static constexpr int entries = detail::words<T>::count;
  static constexpr int header = 16;  // The counter has a cache line to itself.
  static constexpr unsigned nothing = 0;
  static constexpr unsigned own_total = 1;
  static constexpr unsigned running_total = 2;

  WARPLINE_DEVICE uint64_t* entries_of(unsigned tile) const {
    return memory_ + header + (size_t{tile} * entries);
  }

  WARPLINE_DEVICE void publish(unsigned tile, unsigned state, const T& value) const {
    detail::shake();
    const detail::words<T> w(value);
#pragma unroll
    for (int i = 0; i < entries; ++i)
      ptx::atomic<scope::device>(entries_of(tile)[i])
          .store((uint64_t{state} << 32) | w.at[i], ptx::relaxed);
  }

  /// Returns the tile's state. Entries whose states differ were read between two publications, and
  /// count as `nothing`.
  WARPLINE_DEVICE unsigned read(unsigned tile, T& value) const {
    unsigned words[entries];
    unsigned state = own_total | running_total;
#pragma unroll
    for (int i = 0; i < entries; ++i) {
      const uint64_t entry = ptx::atomic<scope::device>(entries_of(tile)[i]).load(ptx::relaxed);
      words[i] = static_cast<unsigned>(entry);
      state &= static_cast<unsigned>(entry >> 32);
    }
    value = detail::from_bits<T>(words);
    return state;
  }

  uint64_t* memory_;
};

WARPLINE_END
