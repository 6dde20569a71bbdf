// Static schedules: which tiles a block of a persistent kernel takes.
//
// With 3 blocks, `tiles_of_block` gives each tile of a 2 x 4 array to this block:
//
//     0 1 2 0
//     1 2 0 1
#pragma once

#include <warpline/memory/source.cuh>

WARPLINE_BEGIN

template <class Tile>
class tile_range;

namespace detail {

struct range_access {
  template <class Tile, class... Arguments>
  WARPLINE_DEVICE static tile_range<Tile> make(const Arguments&... arguments) {
    return tile_range<Tile>(arguments...);
  }
};

}  // namespace detail

/// A schedule of some tiles of an array, in row-major order, each as the coordinates of its first
/// element. Get it from `tiles_of_block` or `tiles_of_cluster`. Stepping takes no division.
template <class Tile>
class tile_range {
  static constexpr int rank = Tile::rank;
  using number = ::cuda::std::make_unsigned_t<typename coord<rank>::index>;

 public:
  struct sentinel {};

  /// Steps like an odometer: it adds to each dimension, and carries into the one before.
  class iterator {
   public:
    WARPLINE_DEVICE coord<rank> operator*() const {
      coord<rank> at;
#pragma unroll
      for (int d = 0; d < rank; ++d)
        at[d] = static_cast<typename coord<rank>::index>(place_[d] + shift_[d]);
      return at;
    }

    WARPLINE_DEVICE void operator++() {
      --left_;
      bool carry = false;
#pragma unroll
      for (int d = rank - 1; d >= 0; --d) {
        place_[d] += step_[d] + (carry ? unit_[d] : 0);
        carry = d > 0 && place_[d] >= end_[d];
        if (carry) place_[d] -= end_[d];
      }
    }

    WARPLINE_DEVICE bool operator!=(sentinel) const { return left_ != 0; }

   private:
    friend class tile_range;
    unsigned left_;  // Cheaper to test than a 64-bit place.
    number place_[rank];
    number step_[rank];
    number end_[rank];
    number unit_[rank];   // What one worker covers.
    number shift_[rank];  // This block's place within that.
  };

  WARPLINE_DEVICE iterator begin() const {
    iterator first = first_;
    first.left_ = static_cast<unsigned>(size());
    return first;
  }
  WARPLINE_DEVICE sentinel end() const { return {}; }
  /// How many tiles the block has.
  WARPLINE_DEVICE int64_t size() const {
    return static_cast<int64_t>((total_ + workers_ - 1 - worker_) / workers_);
  }

 private:
  friend struct detail::range_access;

  /// For worker `worker` of `workers`. A worker is `blocks` blocks side by side along dimension
  /// `along`, of which this is number `block`.
  template <class... Options>
  WARPLINE_DEVICE tile_range(const detail::tiled_array<Tile, Options...>& array, unsigned worker,
                             unsigned workers, int along = 0, unsigned block = 0,
                             unsigned blocks = 1)
      : worker_(worker), workers_(workers) {
#pragma unroll
    for (int d = rank - 1; d >= 0; --d) {
      const number unit = first_.unit_[d] = Tile::extent(d) * (d == along ? blocks : 1);
      const number units = warpline::ceil_div(static_cast<number>(array.extent(d)), unit);
      first_.shift_[d] = d == along ? Tile::extent(d) * block : 0;
      total_ *= units;
      first_.end_[d] = units * unit;
      const auto radix = static_cast<unsigned>(detail::larger<number>(units, 1));
      first_.place_[d] = (d == 0 ? worker : worker % radix) * unit;
      first_.step_[d] = (d == 0 ? workers : workers % radix) * unit;
      if (d > 0) {
        worker /= radix;
        workers /= radix;
      }
    }
    if constexpr (rank == 1) first_.step_[0] = ptx::pinned(first_.step_[0]);
  }

  iterator first_;
  uint64_t total_ = 1;
  unsigned worker_;
  unsigned workers_;
};

/// The calling block's tiles of a source or sink, dealt round robin over the grid.
template <class Tile, class... Options>
WARPLINE_DEVICE tile_range<Tile> tiles_of_block(
    const detail::tiled_array<Tile, Options...>& array) {
  return detail::range_access::make<Tile>(array, detail::block_in_grid(), detail::grid_blocks());
}

/// Like `tiles_of_block`, but a cluster's blocks take neighbours along dimension `along`, and
/// equally many, as multicast needs. At an edge some may get a tile that lies wholly outside the
/// array. Clusters must extend along x only.
template <class Tile, class... Options>
WARPLINE_DEVICE tile_range<Tile> tiles_of_cluster(
    const detail::tiled_array<Tile, Options...>& array, int along) {
  const unsigned blocks = cluster::num_blocks();
  return detail::range_access::make<Tile>(array, detail::block_in_grid() / blocks,
                                          detail::grid_blocks() / blocks, along,
                                          cluster::block_rank(), blocks);
}

/// The coordinates of tile number `index` in row-major order.
template <class Tile, class... Options>
WARPLINE_DEVICE coord<Tile::rank> tile_at(const detail::tiled_array<Tile, Options...>& array,
                                          unsigned index) {
  return *detail::range_access::make<Tile>(array, index, 1U).begin();
}

WARPLINE_END
