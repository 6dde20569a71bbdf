// Moving fragments of floats between registers and memory, as they are or transposed.
#pragma once

#include <warpline/core/bits.cuh>
#include <warpline/core/detail/check.cuh>
#include <warpline/mma/packed.cuh>

WARPLINE_BEGIN
namespace detail {

using float_pair = vec<float, 2>;

/// Calls `move(first, second, row, column)` for each two of the thread's elements that lie side by
/// side. The row and the column are the first one's.
template <class Fragment, class Move>
WARPLINE_DEVICE void each_float_pair(Fragment& f, Move move) {
  auto& values = fragment_access::values(f);
  f.each([&](const float&, cell at) {
    if (at.index % 2 == 0) move(values[at.index], values[at.index + 1], at.row, at.column);
  });
}

/// Whether whole rows of `Columns` can move in pairs.
template <int Columns>
WARPLINE_DEVICE bool takes_pairs(const float* array, int valid_columns, int64_t pitch) {
  return valid_columns >= Columns && detail::is_aligned(array, 8) && pitch % 2 == 0;
}

template <int Rows, int Columns, class Tile>
WARPLINE_DEVICE void expect_floats_within(const Tile&, int row, int column, call_site site) {
  static_assert(::cuda::std::is_same_v<typename Tile::value_type, float> && Tile::rank == 2,
                "warpline: a fragment of floats moves to and from a rank-2 tile of floats; pack it "
                "for one of half or bfloat16");
  static_assert(Rows <= Tile::extent(0) && Columns <= Tile::extent(1),
                "warpline: a fragment must fit within its tile");
  detail::expect(row >= 0 && row + Rows <= Tile::extent(0) && column >= 0 && column % 2 == 0 &&
                     column + Columns <= Tile::extent(1),
                 site,
                 "a fragment at ({}, {}) must start at an even column and end within its tile", row,
                 column);
}

}  // namespace detail

/// The warp or warpgroup `group` calls it. Returns the `Fragment` of floats that starts at `from`
/// in a row-major array in any memory, with zeros beyond the first `valid_rows` x `valid_columns`.
template <class Fragment, class Group>
WARPLINE_DEVICE Fragment load_fragment(const Group& group, const float* from, int valid_rows,
                                       int valid_columns, int64_t pitch) {
  Fragment f(group);
  if (detail::takes_pairs<Fragment::columns>(from, valid_columns, pitch)) {
    detail::each_float_pair(f, [&](float& x, float& y, int row, int column) {
      if (row >= valid_rows) return;
      const auto pair = *reinterpret_cast<const detail::float_pair*>(from + (row * pitch) + column);
      x = pair[0];
      y = pair[1];
    });
  } else {
    f.each([&](float& x, cell at) {
      if (at.row < valid_rows && at.column < valid_columns) x = from[(at.row * pitch) + at.column];
    });
  }
  return f;
}

/// The same from (row, column) of a tile of floats. `column` is even.
template <class Fragment, class Group, class T, int Swizzle, int Halo, int... Extents>
WARPLINE_DEVICE Fragment load_fragment(const Group& group,
                                       const basic_tile<T, Swizzle, Halo, Extents...>& from,
                                       int row = 0, int column = 0, WARPLINE_SITE) {
  detail::expect_floats_within<Fragment::rows, Fragment::columns>(from, row, column, site);
  Fragment f(group);
  detail::each_float_pair(f, [&](float& x, float& y, int down, int across) {
    const auto pair =
        *reinterpret_cast<const detail::float_pair*>(&from(row + down, column + across));
    x = pair[0];
    y = pair[1];
  });
  return f;
}

/// Each thread writes its elements within the first `valid_rows` x `valid_columns` of `f` to a
/// row-major array in any memory. It synchronises nothing.
template <int Warps, int Rows, int Columns>
WARPLINE_DEVICE void store_fragment(float* to, int valid_rows, int valid_columns, int64_t pitch,
                                    const fragment<Warps, Rows, Columns>& f) {
  if (detail::takes_pairs<Columns>(to, valid_columns, pitch)) {
    detail::each_float_pair(f, [&](float x, float y, int row, int column) {
      if (row < valid_rows)
        *reinterpret_cast<detail::float_pair*>(to + (row * pitch) + column) = {{x, y}};
    });
  } else {
    f.each([&](float x, cell at) {
      if (at.row < valid_rows && at.column < valid_columns) to[(at.row * pitch) + at.column] = x;
    });
  }
}

/// The same to (row, column) of a tile of floats. `column` is even.
template <class T, int Swizzle, int Halo, int... Extents, int Warps, int Rows, int Columns>
WARPLINE_DEVICE void store_fragment(basic_tile<T, Swizzle, Halo, Extents...>& to, int row,
                                    int column, const fragment<Warps, Rows, Columns>& f,
                                    WARPLINE_SITE) {
  detail::expect_floats_within<Rows, Columns>(to, row, column, site);
  detail::each_float_pair(f, [&](float x, float y, int down, int across) {
    *reinterpret_cast<detail::float_pair*>(&to(row + down, column + across)) = {{x, y}};
  });
}

/// `store_fragment` of the transpose of `f`, rounded to `T`: float, half or bfloat16. `valid_rows`
/// and `valid_columns` are the array's, so they limit the columns and the rows of `f`.
template <class T, int Warps, int Rows, int Columns>
WARPLINE_DEVICE void store_transposed(T* to, int valid_rows, int valid_columns, int64_t pitch,
                                      const fragment<Warps, Rows, Columns>& f) {
  static_assert(detail::is_half<T> || ::cuda::std::is_same_v<T, float>,
                "warpline: a fragment is stored as float, half or bfloat16");
  f.each([&](float x, cell at) {
    if (at.column < valid_rows && at.row < valid_columns)
      to[(at.column * pitch) + at.row] = warpline::convert<T>(x);
  });
}

/// The same to (row, column) of a tile of floats. For a tile of half or bfloat16, pack the fragment
/// and store it to the `transposed` tile.
template <class T, int Swizzle, int Halo, int... Extents, int Warps, int Rows, int Columns>
WARPLINE_DEVICE void store_transposed(basic_tile<T, Swizzle, Halo, Extents...>& to, int row,
                                      int column, const fragment<Warps, Rows, Columns>& f,
                                      WARPLINE_SITE) {
  detail::expect_floats_within<Columns, Rows>(to, row, column, site);
  f.each([&](float x, cell at) { to(row + at.column, column + at.row) = x; });
}

WARPLINE_END
