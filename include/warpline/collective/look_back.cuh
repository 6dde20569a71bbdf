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
  /// A negative count is none. More tiles than can be numbered need the largest `size_t`, which no
  /// allocation grants.
  WARPLINE_HOST_DEVICE static constexpr size_t bytes(int64_t tiles) {
    if (tiles > int64_t{1} << 32) return ~size_t{0};
    return (header + (static_cast<size_t>(detail::larger<int64_t>(tiles, 0)) * cells)) *
           sizeof(uint64_t);
  }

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
        // Tile 0 only ever publishes a running total, so the lanes past it do not count.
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
  // Every 32 bits of a value travel in one cell with their state, so no fence is needed.
  static constexpr int cells = detail::words<T>::count;
  static constexpr int header = 16;  // The counter has a cache line to itself.
  static constexpr unsigned nothing = 0;
  static constexpr unsigned own_total = 1;
  static constexpr unsigned running_total = 2;

  WARPLINE_DEVICE uint64_t* cells_of(unsigned tile) const {
    return memory_ + header + (size_t{tile} * cells);
  }

  WARPLINE_DEVICE void publish(unsigned tile, unsigned state, const T& value) const {
    detail::shake();
    const detail::words<T> w(value);
#pragma unroll
    for (int i = 0; i < cells; ++i)
      ptx::atomic<scope::device>(cells_of(tile)[i])
          .store((uint64_t{state} << 32) | w.at[i], ptx::relaxed);
  }

  /// Cells that disagree were caught between two publications, and count as nothing.
  WARPLINE_DEVICE unsigned read(unsigned tile, T& value) const {
    unsigned words[cells];
    unsigned state = own_total | running_total;
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      const uint64_t cell = ptx::atomic<scope::device>(cells_of(tile)[i]).load(ptx::relaxed);
      words[i] = static_cast<unsigned>(cell);
      state &= static_cast<unsigned>(cell >> 32);
    }
    value = detail::from_bits<T>(words);
    return state;
  }

  uint64_t* memory_;
};

WARPLINE_END
