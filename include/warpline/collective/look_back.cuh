// A scan across the tiles of a grid of any size, in one pass: decoupled look-back.
//
// Tiles form runs of 32. A tile publishes its total for the later tiles of its run. The last tile
// of a run has none, so its entry stands for the whole run: first the run's total, then the running
// total of all runs up to it.
//
//     run      |      0      |      1      |      2      |    3
//     entries  | . . . . . R | . . . . . R | . . . . . T | t t t x       x gets (R + T) + (t + t +
//     t)
//
// A running total is always the one before it combined with the run's total. So a tile gets the
// same bits whichever running total is the newest that it finds.
#pragma once

#include <warpline/collective/reduce.cuh>
#include <warpline/collective/shuffle.cuh>
#include <warpline/collective/vote.cuh>
#include <warpline/ptx/relaxed.cuh>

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
    return (header + (static_cast<size_t>(detail::larger<int64_t>(tiles, 0)) * words)) *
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
  /// combined with the totals of all earlier tiles, in order. How `op` is bracketed depends on
  /// `tile` alone, so floats get the same bits in every run. It orders no other memory.
  template <class Warp, class Op>
  WARPLINE_DEVICE T exclusive(const Warp& warp, unsigned tile, const T& total,
                              const detail::same<T>& init, Op op, WARPLINE_SITE) const {
    static_assert(detail::group_traits<Warp>::threads == detail::warp_size,
                  "warpline: a look-back is made by a tile of 32 threads");
    const unsigned lane = warp.thread_rank();
    if (tile == 0) {
      if (lane == 0) publish(tile, own_total, op(init, total));
      return init;
    }
    const unsigned rank = tile % run;
    const unsigned first = tile - rank;
    const bool ends_run = rank == run - 1;
    if (lane == 0 && !ends_run) publish(tile, own_total, total);

    // Lane l watches tile l of this run, and the run that lies 32 - l runs back.
    const unsigned back = (run * (run - 1 - lane)) + 1;
    entry of_tile;
    entry of_run;
    unsigned running = 0;  // The lanes that have seen a running total.
    const auto awaits_tile = [&] { return lane < rank && of_tile.state() == nothing; };
    const auto look = [&] {
      const bool awaits_run = back <= first && (of_run.state() == nothing || running == 0);
      if (awaits_tile()) of_tile.read(entry_of(first + lane));
      if (awaits_run) of_run.read(entry_of(first - back));
      running = __ballot_sync(detail::all_lanes, of_run.state() == running_total);
    };
    const auto report = [&] {
      detail::fail(site, "", "look-back timed out|a tile before tile {} has published no total",
                   tile);
    };
    detail::poll<detail::pace::spin>(
        [&] { return look(), !__any_sync(detail::all_lanes, awaits_tile()); }, report);
    const T in_run =
        rank > 0 ? T(reduce(warpline::first_n(warp, rank), of_tile.value(), op)) : total;
    if (lane == 0 && ends_run)
      publish(tile, first == 0 ? running_total : own_total, op(in_run, total));
    if (first == 0) return in_run;

    // The highest lane with a running total must lie above every lane that has seen nothing.
    const auto complete = [&] {
      return running > __ballot_sync(detail::all_lanes, of_run.state() == nothing);
    };
    if (!complete()) detail::poll<detail::pace::spin>([&] { return look(), complete(); }, report);
    const T before = fold_from(run - 1 - __clz(static_cast<int>(running)), of_run.value(), op);
    if (lane == 0 && ends_run) publish(tile, running_total, op(before, op(in_run, total)));
    return rank > 0 ? T(op(before, in_run)) : before;
  }

 private:
  // Each 64-bit word of an entry holds 32 bits of a tile's value and the tile's state, so no fence
  // is needed.
  static constexpr int words = detail::words<T>::count;
  static constexpr int header = 16;  // The counter has a cache line to itself.
  static constexpr unsigned nothing = 0;
  static constexpr unsigned own_total = 1;
  static constexpr unsigned running_total = 2;
  static constexpr unsigned run = detail::warp_size;

  struct entry {
    uint64_t at[words] = {};

    WARPLINE_DEVICE void read(const uint64_t* from) {
#pragma unroll
      for (int i = 0; i < words; ++i) at[i] = ptx::load_global_relaxed(from + i);
    }

    /// Words whose states differ were read between two publications, and count as `nothing`.
    WARPLINE_DEVICE unsigned state() const {
      unsigned common = own_total | running_total;
#pragma unroll
      for (int i = 0; i < words; ++i) common &= static_cast<unsigned>(at[i] >> 32);
      return common;
    }

    WARPLINE_DEVICE T value() const {
      unsigned bits[words];
#pragma unroll
      for (int i = 0; i < words; ++i) bits[i] = static_cast<unsigned>(at[i]);
      return detail::from_bits<T>(bits);
    }
  };

  /// Combines the values of the lanes from `lane` on, strictly from left to right.
  template <class Op>
  WARPLINE_DEVICE static T fold_from(unsigned lane, const T& value, Op op) {
    const auto of_lane = [&](unsigned source) {
      return detail::each_word(value, [&](unsigned word) {
        return __shfl_sync(detail::all_lanes, word, static_cast<int>(source));
      });
    };
    T folded = of_lane(lane);
#pragma unroll 4
    while (++lane < run) folded = op(folded, of_lane(lane));
    return folded;
  }

  WARPLINE_DEVICE uint64_t* entry_of(unsigned tile) const {
    return memory_ + header + (size_t{tile} * words);
  }

  WARPLINE_DEVICE void publish(unsigned tile, unsigned state, const T& value) const {
    detail::shake();
    const detail::words<T> w(value);
#pragma unroll
    for (int i = 0; i < words; ++i)
      ptx::store_global_relaxed(entry_of(tile) + i, (uint64_t{state} << 32) | w.at[i]);
  }

  uint64_t* memory_;
};

WARPLINE_END
