// Static schedules: which tiles a block of a persistent kernel takes.
#pragma once

#include <warpline/memory/source.cuh>

WARPLINE_BEGIN

/// Every `workers`-th tile of an array in row-major order, as the coordinates of its first element.
/// Stepping takes no division.
template <class Tile>
class tile_range {
  static constexpr int rank = Tile::rank;
  using number = cuda::std::make_unsigned_t<typename coord<rank>::index>;

 public:
  struct sentinel {};

  class iterator {
   public:
    WARPLINE_DEVICE coord<rank> operator*() const {
      coord<rank> at;
#pragma unroll
      for (int d = 0; d < rank; ++d) {
        const number tile = d == along_ ? (place_[d] * sharers_) + share_ : place_[d];
        at[d] = static_cast<typename coord<rank>::index>(tile * Tile::extent(d));
      }
      return at;
    }

    WARPLINE_DEVICE void operator++() {
      number carry = 0;
#pragma unroll
      for (int d = rank - 1; d > 0; --d) {
        place_[d] += step_[d] + carry;
        carry = place_[d] >= tiles_[d] ? 1 : 0;
        place_[d] -= carry * tiles_[d];
      }
      place_[0] += step_[0] + carry;
    }

    WARPLINE_DEVICE bool operator!=(sentinel) const { return place_[0] < tiles_[0]; }

   private:
    friend class tile_range;
    number tiles_[rank];
    number place_[rank];
    number step_[rank];
    int along_;
    unsigned share_;
    unsigned sharers_;
  };

  /// For worker `worker` of `workers`. A worker is `sharers` blocks side by side along dimension
  /// `along`, of which this is number `share`.
  template <class... Options>
  WARPLINE_DEVICE tile_range(const detail::tiled_array<Tile, Options...>& array, unsigned worker,
                             unsigned workers, int along = 0, unsigned share = 0,
                             unsigned sharers = 1)
      : worker_(worker), workers_(workers) {
    first_.along_ = along;
    first_.share_ = share;
    first_.sharers_ = sharers;
#pragma unroll
    for (int d = rank - 1; d >= 0; --d) {
      const auto tiles = static_cast<number>(array.tiles(d));
      first_.tiles_[d] = d == along ? ceil_div<number>(tiles, sharers) : tiles;
      total_ *= first_.tiles_[d];
      const auto radix = static_cast<unsigned>(detail::larger<number>(first_.tiles_[d], 1));
      first_.place_[d] = d == 0 ? worker : worker % radix;
      first_.step_[d] = d == 0 ? workers : workers % radix;
      if (d > 0) {
        worker /= radix;
        workers /= radix;
      }
    }
    if (total_ == 0) first_.tiles_[0] = 0;
  }

  WARPLINE_DEVICE iterator begin() const { return first_; }
  WARPLINE_DEVICE sentinel end() const { return {}; }
  WARPLINE_DEVICE int64_t size() const {
    return static_cast<int64_t>((total_ + workers_ - 1 - worker_) / workers_);
  }

 private:
  iterator first_;
  uint64_t total_ = 1;
  unsigned worker_;
  unsigned workers_;
};

/// The calling block's tiles of a source or sink, dealt round robin over the grid.
template <class Tile, class... Options>
WARPLINE_DEVICE tile_range<Tile> tiles_of_block(
    const detail::tiled_array<Tile, Options...>& array) {
  return {array, detail::block_in_grid(), detail::grid_blocks()};
}

/// The same, but a cluster's blocks take neighbours along dimension `along`, and equally many, as
/// multicast needs. At an odd edge some get a tile that lies wholly outside the array. Clusters
/// must extend along x only.
template <class Tile, class... Options>
WARPLINE_DEVICE tile_range<Tile> tiles_of_cluster(
    const detail::tiled_array<Tile, Options...>& array, int along) {
  const unsigned blocks = cluster::num_blocks();
  return {array,
          detail::block_in_grid() / blocks,
          detail::grid_blocks() / blocks,
          along,
          cluster::block_rank(),
          blocks};
}

/// The coordinates of tile number `index` in row-major order.
template <class Tile, class... Options>
WARPLINE_DEVICE coord<Tile::rank> tile_at(const detail::tiled_array<Tile, Options...>& array,
                                          unsigned index) {
  return *tile_range<Tile>(array, index, 1).begin();
}

WARPLINE_END
