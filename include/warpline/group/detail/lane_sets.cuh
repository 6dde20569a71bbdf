// Sets of the lanes of one warp, and shuffles of any type among them.
#pragma once

#include <warpline/core/bits.cuh>
#include <warpline/ptx/warp.cuh>

WARPLINE_BEGIN
namespace detail {

/// `Size` consecutive lanes that start at a multiple of `Size`, a power of two.
template <int Size>
struct aligned_lanes {
  WARPLINE_DEVICE unsigned mask() const {
    return (all_lanes >> (warp_size - Size)) << (ptx::lane() & ~(Size - 1U) & (warp_size - 1));
  }
  WARPLINE_DEVICE unsigned rank() const { return ptx::lane() % Size; }
  WARPLINE_DEVICE unsigned size() const { return Size; }
  WARPLINE_DEVICE unsigned lane_of(unsigned member) const { return ptx::lane() - rank() + member; }
};

using whole_warp = aligned_lanes<warp_size>;

/// The first `count` lanes, as in a block's last warp.
struct first_lanes {
  unsigned count;
  WARPLINE_DEVICE unsigned mask() const { return all_lanes >> (warp_size - count); }
  WARPLINE_DEVICE static unsigned rank() { return ptx::lane(); }
  WARPLINE_DEVICE unsigned size() const { return count; }
  WARPLINE_DEVICE static unsigned lane_of(unsigned member) { return member; }
};

/// Any lanes of a warp, ranked in lane order.
struct some_lanes {
  unsigned members;
  WARPLINE_DEVICE unsigned mask() const { return members; }
  WARPLINE_DEVICE unsigned rank() const { return __popc(members & ptx::lanes_below()); }
  WARPLINE_DEVICE unsigned size() const { return __popc(members); }
  WARPLINE_DEVICE unsigned lane_of(unsigned member) const {
    return member == 0 ? __ffs(static_cast<int>(members)) - 1
                       : __fns(members, 0, static_cast<int>(member) + 1);
  }
};

/// The lanes among `active` whose `at` is the caller's.
WARPLINE_DEVICE some_lanes lanes_at(unsigned active, const void* at) {
  return {__match_any_sync(active, reinterpret_cast<unsigned long long>(at))};
}

template <class Lanes, class T>
WARPLINE_DEVICE T from_lane(Lanes lanes, const T& x, unsigned lane) {
  return detail::each_word(
      x, [&](unsigned w) { return __shfl_sync(lanes.mask(), w, static_cast<int>(lane)); });
}

template <class Lanes, class T>
WARPLINE_DEVICE T from_partner(Lanes lanes, const T& x, int distance) {
  return detail::each_word(x,
                           [&](unsigned w) { return __shfl_xor_sync(lanes.mask(), w, distance); });
}

template <class Lanes>
WARPLINE_DEVICE unsigned last_lane(Lanes lanes) {
  return warp_size - 1 - __clz(static_cast<int>(lanes.mask()));
}

}  // namespace detail
WARPLINE_END
