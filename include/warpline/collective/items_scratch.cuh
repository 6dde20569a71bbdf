// The shared memory through which items move between threads.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

/// An element moves through shared memory as one unit of a power of two bytes, or as several of 16.
template <class T>
inline constexpr unsigned unit_bytes = sizeof(T) <= 2   ? sizeof(T)
                                       : sizeof(T) <= 4 ? 4
                                       : sizeof(T) <= 8 ? 8
                                                        : 16;

/// The bytes that a thread needs to move `N` items in one round.
template <class T, int N>
inline constexpr unsigned bytes_to_move = detail::round_up(N * unit_bytes<T>, 16);

}  // namespace detail

/// Shared memory that moves `N` items of `T` for each thread of a block of at most `Threads`, for a
/// kernel that wants to size or place it itself. More or larger items take several rounds. It needs
/// no set-up, and disjoint groups may use one at the same time.
template <class T, int N, int Threads>
class alignas(16) items_scratch {
  static_assert(N > 0 && Threads > 0, "warpline: an items_scratch needs items and threads");
  [[maybe_unused]] unsigned char
      bytes_[detail::round_up(Threads, detail::warp_size) * detail::bytes_to_move<T, N>];
};

WARPLINE_END
