// What a load of a tile can be told besides its coordinates.
#pragma once

#include <warpline/memory/row_limit.cuh>

WARPLINE_BEGIN

/// What `rows` returns.
template <int Count>
struct row_range {
  int first;  ///< The first row of the tile that the load fills.
  int valid;  ///< How many of the `Count` rows are read.
};

/// Has a load fill only `Count` rows of a tile, from row `first` on, from a source whose own tiles
/// have that many. Only the first `valid` are read, and the others load as zeros. `valid` may be
/// all that is left of a sequence; if it is 0 or less, the load's coordinates do not matter.
template <int Count>
WARPLINE_HOST_DEVICE constexpr row_range<Count> rows(int first, int64_t valid = Count) {
  return {first,
          static_cast<int>(detail::smaller<int64_t>(detail::larger<int64_t>(valid, 0), Count))};
}

WARPLINE_END
