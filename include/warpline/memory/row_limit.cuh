// Ending a load or a store of a tile before the array does.
#pragma once

#include <warpline/memory/cache.cuh>

WARPLINE_BEGIN

/// The array's rows from this coordinate on are left alone: they load as zeros, and are not stored.
/// Rows are the last dimension but one, or the elements of a rank-1 array.
struct row_limit {
  int64_t end;  ///< The first row that is left alone.
};

namespace detail {

/// What a load or a store of a tile may take besides its coordinates: a `cache_hint`, a
/// `row_limit`, or both in braces.
struct tile_options {
  cache_hint hint;        ///< A load takes it only if it goes by TMA.
  row_limit limit = {0};  ///< It counts only if `limited`.
  bool limited = false;   ///< Whether a limit was given.

  tile_options() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  /// A hint alone.
  WARPLINE_DEVICE tile_options(cache_hint h) : hint(h) {}
  /// A row limit alone.
  WARPLINE_DEVICE tile_options(row_limit end) : limit(end), limited(true) {}
  // NOLINTEND(google-explicit-constructor)
  /// Both, as `{hint, limit}`.
  WARPLINE_DEVICE tile_options(cache_hint h, row_limit end) : hint(h), limit(end), limited(true) {}
};

}  // namespace detail
WARPLINE_END
