// The order of a matrix product's tiles that keeps its operands in L2.
//
// The order of 4 x 3 tiles, if a band were two tiles high:
//
//      0  2  4     first band
//      1  3  5
//     10  8  6     second band, from right to left
//     11  9  7
#pragma once

#include <warpline/memory/tile.cuh>

WARPLINE_BEGIN
namespace detail {

/// The first element of tile `number` of `down` x `across` tiles of `Rows` x `Columns`.
template <unsigned Rows, unsigned Columns>
WARPLINE_DEVICE coord<2> in_band_order(unsigned number, unsigned down, unsigned across) {
  constexpr unsigned band = warpline::ceil_div(2048U, Rows);
  const unsigned top = number / across / band * band;
  const unsigned within = number - (top * across);
  const unsigned tall = down - top;
  const unsigned column = tall >= band ? within / band : within / tall;
  const unsigned row = top + within - (column * (tall >= band ? band : tall));
  return {row * Rows, (top / band % 2 == 0 ? column : across - 1 - column) * Columns};
}

}  // namespace detail
WARPLINE_END
