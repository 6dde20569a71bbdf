// The order of a matrix product's tiles that keeps its operands in L2.
#pragma once

#include <warpline/group/traits.cuh>
#include <warpline/memory/tile.cuh>

WARPLINE_BEGIN

/// The calling block's `TileRows` x `TileColumns` tiles of a matrix. The grid goes down a band of
/// rows before it moves to the next column, so the tiles in progress form a patch that shares few
/// rows and columns. Every other band runs backwards, and starts with the columns still in L2.
///
/// A cluster's blocks take neighbours along dimension `along`, and equally many, as multicast
/// needs. At an odd edge some get a tile wholly outside. Clusters must extend along x only.
template <int TileRows, int TileColumns>
class banded_tiles {
 public:
  WARPLINE_DEVICE banded_tiles(int rows, int columns, int along = 0, int band_rows = 2048)
      : worker_(detail::block_in_grid() / cluster::num_blocks()),
        workers_(detail::grid_blocks() / cluster::num_blocks()),
        height_(TileRows * (along == 0 ? cluster::num_blocks() : 1)),
        width_(TileColumns * (along == 1 ? cluster::num_blocks() : 1)),
        down_(ceil_div<unsigned>(rows, height_)),
        across_(ceil_div<unsigned>(columns, width_)),
        band_(ceil_div<unsigned>(band_rows, height_)),
        along_(along) {}

  WARPLINE_DEVICE int size() const {
    return static_cast<int>(((down_ * across_) + workers_ - 1 - worker_) / workers_);
  }

  /// The first element of the block's tile number `i`.
  WARPLINE_DEVICE coord<2> operator[](int i) const {
    const unsigned number = worker_ + (i * workers_);
    const unsigned band = number / (band_ * across_);
    const unsigned within = number % (band_ * across_);
    const unsigned tall = detail::smaller(band_, down_ - (band * band_));
    const unsigned column = band % 2 == 0 ? within / tall : across_ - 1 - (within / tall);
    return {(((band * band_) + (within % tall)) * height_) +
                (along_ == 0 ? TileRows * cluster::block_rank() : 0),
            (column * width_) + (along_ == 1 ? TileColumns * cluster::block_rank() : 0)};
  }

 private:
  unsigned worker_;
  unsigned workers_;
  unsigned height_;  // Of what one cluster covers.
  unsigned width_;
  unsigned down_;  // In such units.
  unsigned across_;
  unsigned band_;
  int along_;
};

WARPLINE_END
