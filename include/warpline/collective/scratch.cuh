// The shared memory of a block's collectives.
#pragma once

#include <warpline/collective/detail/lanes.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN

/// Shared memory for collectives on `T` over a block or its teams, for a kernel that wants to place
/// it itself. It needs no set-up, and disjoint teams may use one at the same time.
template <class T>
class alignas(detail::larger(alignof(T), size_t{16})) scratch {
  [[maybe_unused]] unsigned char bytes_[detail::max_warps * detail::entry_bytes<T>];
};

WARPLINE_END
