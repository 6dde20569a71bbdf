// Moving fragments between registers and memory, as they are or transposed.
//
// The memory's element is any operand's or sum's type. Values are converted on the way, to nearest,
// and the integer and fp8 types saturate.
#pragma once

#include <warpline/core/bits.cuh>
#include <warpline/core/detail/check.cuh>
#include <warpline/mma/packed.cuh>

WARPLINE_BEGIN
namespace detail {

/// Calls `move(first, second, row, column)` for each two of the thread's elements that lie side by
/// side. The row and the column are the first one's.
template <class Fragment, class Move>
WARPLINE_DEVICE void each_pair(Fragment& f, Move move) {
  auto& values = fragment_access::values(f);
  f.each([&](const auto&, cell at) {
    if (at.index % 2 == 0) move(values[at.index], values[at.index + 1], at.row, at.column);
  });
}

template <class T>
WARPLINE_DEVICE void require_element() {
  static_assert(mma_traits<T>::exists || is_one_of<T, float, int>,
                "warpline: a fragment moves to and from float, int, and the types of operands");
}

template <class T, class Sum>
WARPLINE_DEVICE void load_pair(const T* from, Sum& x, Sum& y) {
  const auto pair = *reinterpret_cast<const vec<T, 2>*>(from);
  x = detail::as_element<Sum>(pair[0]);
  y = detail::as_element<Sum>(pair[1]);
}

template <class T, class Sum>
WARPLINE_DEVICE void store_pair(T* to, Sum x, Sum y) {
  const vec<T, 2> pair{{detail::as_element<T>(x), detail::as_element<T>(y)}};
  if constexpr (is_half<T>) {  // Their own assignment would store them one by one.
    *reinterpret_cast<unsigned*>(to) = detail::from_bits<unsigned>(pair);
  } else {
    *reinterpret_cast<vec<T, 2>*>(to) = pair;
  }
}

/// Whether whole rows of `Columns` can move in pairs.
template <int Columns, class T>
WARPLINE_DEVICE bool takes_pairs(const T* array, int valid_columns, int64_t pitch) {
  detail::require_element<T>();
  return valid_columns >= Columns && detail::is_aligned(array, 2 * sizeof(T)) && pitch % 2 == 0;
}

template <int Rows, int Columns, class Tile>
WARPLINE_DEVICE void expect_within(const Tile&, int row, int column, call_site site) {
  detail::require_element<typename Tile::value_type>();
  static_assert(Tile::rank == 2, "warpline: a fragment moves to and from a tile of rank 2");
  static_assert(Rows <= Tile::extent(0) && Columns <= Tile::extent(1),
                "warpline: a fragment must fit within its tile");
  detail::expect(row >= 0 && row + Rows <= Tile::extent(0) && column >= 0 && column % 2 == 0 &&
                     column + Columns <= Tile::extent(1),
                 site,
                 "a fragment at ({}, {}) must start at an even column and end within its tile", row,
                 column);
}

}  // namespace detail

/// The warp or warpgroup `group` calls it. Returns the `Fragment` that starts at `from` in a
/// row-major array in any memory, with zeros beyond the first `valid_rows` x `valid_columns`.
template <class Fragment, class Group, class T>
WARPLINE_DEVICE Fragment load_fragment(const Group& group, const T* from, int valid_rows,
                                       int valid_columns, int64_t pitch) {
  using Sum = typename Fragment::value_type;
  Fragment f(group);
  if (detail::takes_pairs<Fragment::columns>(from, valid_columns, pitch)) {
    detail::each_pair(f, [&](Sum& x, Sum& y, int row, int column) {
      if (row < valid_rows) detail::load_pair(from + (row * pitch) + column, x, y);
    });
  } else {
    f.each([&](Sum& x, cell at) {
      if (at.row < valid_rows && at.column < valid_columns)
        x = detail::as_element<Sum>(from[(at.row * pitch) + at.column]);
    });
  }
  return f;
}

/// The same from (row, column) of a tile. `column` is even.
template <class Fragment, class Group, class T, int Swizzle, int Halo, int... Extents>
WARPLINE_DEVICE Fragment load_fragment(const Group& group,
                                       const basic_tile<T, Swizzle, Halo, Extents...>& from,
                                       int row = 0, int column = 0, WARPLINE_SITE) {
  detail::expect_within<Fragment::rows, Fragment::columns>(from, row, column, site);
  Fragment f(group);
  detail::each_pair(f, [&](auto& x, auto& y, int down, int across) {
    detail::load_pair(&from(row + down, column + across), x, y);
  });
  return f;
}

/// Each thread writes its elements within the first `valid_rows` x `valid_columns` of `f` to a
/// row-major array in any memory. It synchronises nothing.
template <class T, int Warps, int Rows, int Columns, class Sum>
WARPLINE_DEVICE void store_fragment(T* to, int valid_rows, int valid_columns, int64_t pitch,
                                    const fragment<Warps, Rows, Columns, Sum>& f) {
  if (detail::takes_pairs<Columns>(to, valid_columns, pitch)) {
    detail::each_pair(f, [&](Sum x, Sum y, int row, int column) {
      if (row < valid_rows) detail::store_pair(to + (row * pitch) + column, x, y);
    });
  } else {
    f.each([&](Sum x, cell at) {
      if (at.row < valid_rows && at.column < valid_columns)
        to[(at.row * pitch) + at.column] = detail::as_element<T>(x);
    });
  }
}

/// The same to (row, column) of a tile. `column` is even.
template <class T, int Swizzle, int Halo, int... Extents, int Warps, int Rows, int Columns,
          class Sum>
WARPLINE_DEVICE void store_fragment(basic_tile<T, Swizzle, Halo, Extents...>& to, int row,
                                    int column, const fragment<Warps, Rows, Columns, Sum>& f,
                                    WARPLINE_SITE) {
  detail::expect_within<Rows, Columns>(to, row, column, site);
  detail::each_pair(f, [&](Sum x, Sum y, int down, int across) {
    detail::store_pair(&to(row + down, column + across), x, y);
  });
}

/// `store_fragment` of the transpose of `f`. `valid_rows` and `valid_columns` are the array's, so
/// they limit the columns and the rows of `f`.
template <class T, int Warps, int Rows, int Columns, class Sum>
WARPLINE_DEVICE void store_transposed(T* to, int valid_rows, int valid_columns, int64_t pitch,
                                      const fragment<Warps, Rows, Columns, Sum>& f) {
  detail::require_element<T>();
  f.each([&](Sum x, cell at) {
    if (at.column < valid_rows && at.row < valid_columns)
      to[(at.column * pitch) + at.row] = detail::as_element<T>(x);
  });
}

/// The same to (row, column) of a tile. For half or bfloat16, it is faster to pack the fragment and
/// store it to the `transposed` tile.
template <class T, int Swizzle, int Halo, int... Extents, int Warps, int Rows, int Columns,
          class Sum>
WARPLINE_DEVICE void store_transposed(basic_tile<T, Swizzle, Halo, Extents...>& to, int row,
                                      int column, const fragment<Warps, Rows, Columns, Sum>& f,
                                      WARPLINE_SITE) {
  detail::expect_within<Columns, Rows>(to, row, column, site);
  f.each([&](Sum x, cell at) { to(row + at.column, column + at.row) = detail::as_element<T>(x); });
}

WARPLINE_END
