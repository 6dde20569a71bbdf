// Schedules over the tiles of many matrices: a batch of equal ones, or groups of rows whose sizes
// only the device knows. Blocks that differ only in `blockIdx.z` get the same tiles, as a `split_k`
// needs.
#pragma once

#include <warpline/collective/scan.cuh>
#include <warpline/pipeline/detail/band_order.cuh>

WARPLINE_BEGIN

/// A tile of matrix number `matrix`. Its first element is at `row` and `column`, and the matrix's
/// rows end at `row_end`.
struct matrix_tile {
  int matrix;
  int row;
  int column;
  int row_end;
};

/// A schedule of the calling block's tiles of a batch of matrices, one matrix after another, each
/// in the order of `banded_tiles`, whose `Blocks` it shares too.
template <int TileRows, int TileColumns, int Blocks = 1>
class batched_tiles {
 public:
  /// How many tiles there are in all, which must be at most 2^31.
  WARPLINE_HOST_DEVICE static constexpr int64_t count(int64_t matrices, int64_t rows,
                                                      int64_t columns) {
    return matrices * warpline::ceil_div(rows, TileRows * Blocks) * Blocks *
           warpline::ceil_div(columns, TileColumns);
  }

  /// For `matrices` of `rows` x `columns` elements. The grid is a multiple of `Blocks`.
  WARPLINE_DEVICE batched_tiles(int matrices, int rows, int columns, WARPLINE_SITE)
      : rows_(rows),
        down_(warpline::ceil_div<unsigned>(rows, TileRows * Blocks)),
        across_(warpline::ceil_div<unsigned>(columns, TileColumns)),
        matrices_(matrices) {
    detail::expect(detail::plane_blocks() % Blocks == 0, site,
                   "the grid has {} blocks, but its tiles go to {} blocks together",
                   detail::plane_blocks(), Blocks);
  }

  struct sentinel {};
  class iterator;

  WARPLINE_DEVICE iterator begin() const { return iterator(*this); }
  WARPLINE_DEVICE sentinel end() const { return {}; }

  /// How many tiles the block has.
  WARPLINE_DEVICE int64_t size() const {
    return first() < total() ? warpline::ceil_div(total() - first(), step()) : 0;
  }

 private:
  WARPLINE_DEVICE unsigned total() const { return matrices_ * down_ * across_; }
  WARPLINE_DEVICE unsigned first() const { return detail::block_in_plane() / Blocks; }
  WARPLINE_DEVICE unsigned step() const { return detail::plane_blocks() / Blocks; }

  int rows_;
  unsigned down_;  // Counting what `Blocks` blocks cover as one.
  unsigned across_;
  unsigned matrices_;
};

template <int TileRows, int TileColumns, int Blocks>
class batched_tiles<TileRows, TileColumns, Blocks>::iterator {
 public:
  WARPLINE_DEVICE matrix_tile operator*() const {
    const unsigned each = tiles_.down_ * tiles_.across_;
    const unsigned matrix = tiles_.matrices_ == 1 ? 0 : number_ / each;
    const coord<2> at = detail::in_band_order<TileRows * Blocks, TileColumns>(
        number_ - (matrix * each), tiles_.down_, tiles_.across_);
    const auto below = static_cast<int>(detail::block_in_plane() % Blocks);
    return {static_cast<int>(matrix), at[0] + (below * TileRows), at[1], tiles_.rows_};
  }
  WARPLINE_DEVICE void operator++() { number_ += tiles_.step(); }
  WARPLINE_DEVICE bool operator!=(sentinel) const { return number_ < tiles_.total(); }

 private:
  friend class batched_tiles;
  WARPLINE_DEVICE explicit iterator(const batched_tiles& tiles)
      : tiles_(tiles), number_(tiles.first()) {}

  batched_tiles tiles_;
  unsigned number_;
};

/// A schedule of the calling block's tiles of one matrix whose rows are cut into groups. No tile
/// starts in one group for another, and an empty group has none. Whole warps step through it.
template <int TileRows, int TileColumns>
class grouped_tiles {
 public:
  /// The most tiles that there can be, whatever the groups' sizes. It must be at most 2^31.
  WARPLINE_HOST_DEVICE static constexpr int64_t most(int64_t groups, int64_t rows,
                                                     int64_t columns) {
    const int64_t started = detail::smaller(groups, rows);  // One row is enough to start a tile.
    return (started + ((rows - started) / TileRows)) * warpline::ceil_div(columns, TileColumns);
  }

  /// Group g has the rows from `ends[g - 1]`, or 0, up to `ends[g]`. An end past `rows` counts as
  /// `rows`, and one below an earlier end as that.
  WARPLINE_DEVICE grouped_tiles(const int* ends, int groups, int rows, int columns)
      : ends_(ends),
        groups_(groups),
        rows_(rows),
        across_(warpline::ceil_div<unsigned>(columns, TileColumns)) {}

  struct sentinel {};
  class iterator;

  WARPLINE_DEVICE iterator begin() const { return iterator(*this); }
  WARPLINE_DEVICE sentinel end() const { return {}; }

 private:
  const int* ends_;
  int groups_;
  int rows_;
  unsigned across_;
};

template <int TileRows, int TileColumns>
class grouped_tiles<TileRows, TileColumns>::iterator {
 public:
  WARPLINE_DEVICE matrix_tile operator*() const {
    const coord<2> at =
        detail::in_band_order<TileRows, TileColumns>(number_, down(), tiles_.across_);
    return {group_, begin_ + at[0], at[1], end_};
  }
  WARPLINE_DEVICE void operator++() {
    number_ += detail::plane_blocks();
    find_group();
  }
  WARPLINE_DEVICE bool operator!=(sentinel) const { return group_ < tiles_.groups_; }

 private:
  friend class grouped_tiles;
  WARPLINE_DEVICE explicit iterator(const grouped_tiles& tiles)
      : tiles_(tiles), number_(detail::block_in_plane()) {
    find_group();
  }

  WARPLINE_DEVICE unsigned down() const {
    return warpline::ceil_div<unsigned>(end_ - begin_, TileRows);
  }

  /// Moves on to the group that has tile `number_`. Each lane tries one of the next 32.
  WARPLINE_DEVICE void find_group() {
    const auto warp =
        ::cooperative_groups::tiled_partition<32>(::cooperative_groups::this_thread_block());
    const auto lane = static_cast<int>(ptx::lane());
    while (group_ < tiles_.groups_ && number_ >= down() * tiles_.across_) {
      number_ -= down() * tiles_.across_;
      const int left = tiles_.groups_ - group_ - 1;
      const int given = lane < left ? tiles_.ends_[group_ + 1 + lane] : 0;
      const int end = warpline::inclusive_scan(
          warp, detail::larger(detail::smaller(given, tiles_.rows_), end_), maximum{});
      const int before = __shfl_up_sync(detail::all_lanes, end, 1);
      const int begin = lane == 0 ? end_ : before;
      const unsigned own = warpline::ceil_div<unsigned>(end - begin, TileRows) * tiles_.across_;
      const unsigned through = warpline::inclusive_scan(warp, own, plus{});
      const unsigned reached =
          __ballot_sync(detail::all_lanes, static_cast<int>(number_ < through));
      const int found = reached != 0 ? __ffs(static_cast<int>(reached)) - 1 : 31;
      group_ += 1 + detail::smaller(found, left);
      number_ -= __shfl_sync(detail::all_lanes, through - own, found);
      begin_ = __shfl_sync(detail::all_lanes, begin, found);
      end_ = __shfl_sync(detail::all_lanes, end, found);
    }
  }

  grouped_tiles tiles_;
  unsigned number_;  // Counted from the first tile of the group.
  int group_ = -1;
  int begin_ = 0;
  int end_ = 0;
};

WARPLINE_END
