// The schedule of a matrix product's tiles that keeps its operands in L2.
#pragma once

#include <warpline/group/for_each.cuh>
#include <warpline/pipeline/detail/band_order.cuh>

WARPLINE_BEGIN

/// A schedule of the calling block's `TileRows` x `TileColumns` tiles of a matrix, each as the
/// coordinates of its first element. The grid goes down a band of about 2,048 rows before it moves
/// to the next column, so the tiles in progress need few rows of either operand. Every other band
/// runs backwards, and so starts with the columns that are still in L2.
///
/// Each `Blocks` consecutive blocks, such as a cluster's, take tiles one above another, and equally
/// many, as multicast needs. At the lower edge some of those may lie wholly outside the matrix. The
/// grid must be a multiple of `Blocks`.
template <int TileRows, int TileColumns, int Blocks = 1>
class banded_tiles {
  static constexpr unsigned height = TileRows * Blocks;

 public:
  /// How many tiles there are in all, which must be at most 2^31. A larger grid would leave blocks
  /// idle.
  WARPLINE_HOST_DEVICE static constexpr int64_t count(int64_t rows, int64_t columns) {
    return warpline::ceil_div(rows, height) * Blocks * warpline::ceil_div(columns, TileColumns);
  }

  /// The schedule for a matrix of `rows` x `columns` elements.
  WARPLINE_DEVICE banded_tiles(int rows, int columns, WARPLINE_SITE)
      : down_(warpline::ceil_div<unsigned>(rows, height)),
        across_(warpline::ceil_div<unsigned>(columns, TileColumns)) {
    detail::expect(detail::grid_blocks() % Blocks == 0, site,
                   "the grid has {} blocks, but its tiles go to {} blocks together",
                   detail::grid_blocks(), Blocks);
  }

  struct sentinel {};
  class iterator;

  WARPLINE_DEVICE iterator begin() const { return iterator(*this); }
  WARPLINE_DEVICE sentinel end() const { return {}; }

  /// How many tiles the block has.
  WARPLINE_DEVICE int64_t size() const {
    const unsigned total = down_ * across_;
    return has(0) ? warpline::ceil_div(total - number(0), detail::grid_blocks() / Blocks) : 0;
  }

  /// Whether the block has a tile number `i`.
  WARPLINE_DEVICE bool has(int i) const { return number(i) < down_ * across_; }

  /// The coordinates of the block's tile number `i`.
  WARPLINE_DEVICE coord<2> operator[](int i) const {
    const coord<2> at = detail::in_band_order<height, TileColumns>(number(i), down_, across_);
    return {at[0] + (detail::block_in_grid() % Blocks * TileRows), at[1]};
  }

 private:
  WARPLINE_DEVICE static unsigned number(int i) {
    return (detail::block_in_grid() + (i * detail::grid_blocks())) / Blocks;
  }

  unsigned down_;  // Counting what `Blocks` blocks cover as one.
  unsigned across_;
};

template <int TileRows, int TileColumns, int Blocks>
class banded_tiles<TileRows, TileColumns, Blocks>::iterator {
 public:
  WARPLINE_DEVICE coord<2> operator*() const { return tiles_[index_]; }
  WARPLINE_DEVICE void operator++() { ++index_; }
  WARPLINE_DEVICE bool operator!=(sentinel) const { return tiles_.has(index_); }

 private:
  friend class banded_tiles;
  WARPLINE_DEVICE explicit iterator(const banded_tiles& tiles) : tiles_(tiles) {}

  banded_tiles tiles_;
  int index_ = 0;
};

WARPLINE_END
