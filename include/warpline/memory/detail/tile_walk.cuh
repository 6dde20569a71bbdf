// Where a tile lies in its array, and how a group's threads move it where TMA cannot.
#pragma once

#include <warpline/memory/source.cuh>

WARPLINE_BEGIN
namespace detail {

/// Part `index` of `count`, for a load that `in_parts` issues in several steps.
struct load_part {
  unsigned index = 0;
  unsigned count = 1;
};

/// A tile, with its margins, at a place in an array.
template <class Tile, class... Options>
class placed_tile {
 public:
  using how = transfer<Tile, Options...>;
  using layout = layout_of<Tile>;
  static constexpr int rank = Tile::rank;
  static constexpr int last = rank - 1;
  static constexpr int row = detail::larger(rank - 2, 0);

  WARPLINE_DEVICE placed_tile(const tiled_array<Tile, Options...>& array, coord<rank> at,
                              call_site site)
      : array_(array_access::fields(array)), origin_(at) {
#pragma unroll
    for (int d = 0; d < rank; ++d) origin_[d] -= layout::margin(d);
    locate();
    if constexpr (rank == 2 && WARPLINE_ARCH >= 800 && (WARPLINE_ARCH < 900 || !how::tma)) {
      fast_starts_ = fast_starts();
      ptx::compute_now(fast_starts_);
    }
    detail::expect(
        !ptx::is_local(array_.map), site,
        "a source or sink must be a const __grid_constant__ parameter, and never copied");
    detail::expect(
        how::unaligned || starts_aligned(), site,
        "inner coordinate {} is not a multiple of 16 bytes; use a halo tile or any_alignment",
        at[last]);
  }

  /// Treats the rows from `limit` on as past the edge.
  WARPLINE_DEVICE void limit_rows(int64_t limit) {
    limit_ = limit;
    limited_ = true;
  }

  /// Moves on by one tile along the last dimension.
  WARPLINE_DEVICE void step() {
    origin_[last] += layout::extent(last);
    if constexpr (rank == 1) {
      locate();
    } else {
      address_ += layout::extent(last) * layout::element_bytes;
    }
  }

  /// Whether every row of the tile starts on a 16-byte boundary in the array.
  WARPLINE_DEVICE bool aligned() const {
    return !how::unaligned || (array_.aligned && starts_aligned());
  }

  /// Whether a row limit falls short of the tile's last row.
  WARPLINE_DEVICE bool is_cut_short() const {
    return limited_ && origin_[row] + int64_t{layout::stored(row)} > limit_;
  }

  /// Whether the whole tile lies within the array and the row limit.
  WARPLINE_DEVICE bool inside() const {
    using index = ::cuda::std::make_unsigned_t<typename coord<rank>::index>;
    bool all = !is_cut_short();
#pragma unroll
    for (int d = 0; d < rank; ++d)
      all &= static_cast<index>(origin_[d]) < static_cast<index>(array_.starts[d]);
    return all;
  }

  /// Whether TMA can move all of it. Rank 1 uses bulk copies without a tensor map, which do not
  /// clip at an edge.
  WARPLINE_DEVICE bool suits_tma() const {
    if constexpr (rank == 1) {
      return aligned() && inside();
    } else {
      return !is_cut_short() && (!how::unaligned || (array_.mapped && starts_aligned()));
    }
  }

  /// Whether the array's rows end within a 16-byte vector of this tile.
  WARPLINE_DEVICE bool splits_vector() const {
    return end(last) % (16 / layout::element_bytes) != 0 &&
           origin_[last] + int64_t{layout::stored(last)} > end(last);
  }

  /// Where the array ends along dimension `d`.
  WARPLINE_DEVICE int64_t end(int d) const {
    return d == row && limited_ ? detail::smaller(array_.extents[d], limit_) : array_.extents[d];
  }

  WARPLINE_DEVICE coord<rank> origin() const { return origin_; }
  WARPLINE_DEVICE const void* map() const { return array_.map; }

  WARPLINE_DEVICE char* address() const { return address_; }

  /// Calls `issue(offset in the tile, TMA coordinates)` for each panel of one slice.
  template <class Issue>
  WARPLINE_DEVICE void each_box(int slice, Issue issue) const {
    int c[5] = {};
#pragma unroll
    for (int d = 0; d < rank; ++d) c[last - d] = static_cast<int>(origin_[d]);
    c[0] *= how::map_elements;
    c[last] += slice * how::box(0);
    // An empty array cannot be encoded. Its map has one element, which this box misses.
    if (array_.empty) c[last] = 1;
#pragma unroll
    for (int panel = 0; panel < layout::panels; ++panel) {
      issue(((panel * how::slices) + slice) * how::box_bytes, c);
      c[0] += how::box(last);
    }
  }

  /// Spreads the tile over `group` in units of `Bytes`, calling `move(offset in the tile, address,
  /// bytes of it within the array)`. `Unrolled` adds a fast path for tiles that cross no edge.
  template <int Bytes, bool Unrolled = Bytes == 16, class Group, class Move>
  WARPLINE_DEVICE void each_unit(const Group& group, load_part part, Move move) const {
    constexpr unsigned units = layout::bytes / Bytes;
    constexpr unsigned per_row = layout::row_bytes / Bytes;
    char* const start = address();
    const auto visit = [&](auto clipped, unsigned i) {
      const unsigned byte = i % per_row * Bytes;
      const int64_t column = (origin_[last] * int64_t{layout::element_bytes}) + byte;
      const int64_t left = (end(last) * layout::element_bytes) - column;
      bool within = column >= 0 && left > 0;
      char* at = start + byte;
      unsigned rest = i / per_row;
#pragma unroll
      for (int d = last - 1; d >= 0; --d) {
        const unsigned index = d == 0 ? rest : rest % layout::stored(d);
        rest /= layout::stored(d);
        at += index * array_.strides[d];
        const int64_t where = origin_[d] + int64_t{index};
        within = within && where >= 0 && where < end(d);
      }
      const unsigned offset = layout::offset(i / per_row, byte);
      if constexpr (decltype(clipped)::value) {
        move(offset, at, within ? static_cast<int>(detail::smaller<int64_t>(left, Bytes)) : 0);
      } else {
        move(offset, at, Bytes);
      }
    };
    const unsigned first = units * part.index / part.count;
    const unsigned count = (units * (part.index + 1) / part.count) - first;
    if (Unrolled && inside()) {
      warpline::for_each(group, count,
                         [&](unsigned i) { visit(::cuda::std::false_type{}, first + i); });
    } else {
#pragma unroll 1
      for (unsigned i = group.thread_rank(); i < count; i += group.num_threads())
        visit(::cuda::std::true_type{}, first + i);
    }
  }

  /// Whether the group, at 16 bytes a thread, covers whole rows in each round, and whole swizzle
  /// periods. Each thread then stays in one column, and its addresses differ by constants.
  template <class Group>
  WARPLINE_DEVICE static constexpr bool threads_keep_columns() {
    constexpr int round = 16 * group_traits<Group>::threads;
    if constexpr (rank == 2 && round > 0) {
      return round % (layout::row_bytes * (layout::swizzle == 0 ? 1 : 8)) == 0 &&
             layout::bytes % round == 0;
    } else {
      return false;
    }
  }

  /// The fast path for such a group. Calls `move(offset in the tile, address, fast)` for each of
  /// the thread's vectors, and returns `fast`. That is true, in all threads alike, if the tile is
  /// inside the array, is aligned, and spans under 4 GiB. Otherwise `move` must do nothing.
  template <class Group, class Move>
  WARPLINE_DEVICE bool each_in_column(const Group& group, load_part part, Move move) const {
    constexpr unsigned per_row = layout::row_bytes / 16;
    constexpr unsigned rows = group_traits<Group>::threads / per_row;
    constexpr unsigned rounds = layout::rows / rows;
    const unsigned starts = WARPLINE_ARCH < 900 || !how::tma ? fast_starts_ : fast_starts();
    const bool fast = static_cast<unsigned>(origin_[last]) < starts && aligned() && !is_cut_short();
    const unsigned top = group.thread_rank() / per_row;
    const unsigned byte = group.thread_rank() % per_row * 16;
    const unsigned first = rounds * part.index / part.count;
    char* at =
        address() + ((top + (first * rows)) * static_cast<unsigned>(array_.strides[0]) + byte);
#pragma unroll 16
    for (unsigned i = first; i < rounds * (part.index + 1) / part.count; ++i) {
      move(layout::offset(top, byte) + (i * rows * layout::panel_width), at, fast);
      at += rows * array_.strides[0];
    }
    return fast;
  }

 private:
  /// The fast path takes a tile in these rows if it starts below this column; 0 means never. `step`
  /// does not change the answer, so it can be kept.
  WARPLINE_DEVICE unsigned fast_starts() const {
    const bool fast = static_cast<unsigned>(origin_[0]) < static_cast<unsigned>(array_.starts[0]) &&
                      array_.strides[0] < (int64_t{1} << 32) / layout::rows;
    return fast ? static_cast<unsigned>(array_.starts[last]) : 0;
  }

  WARPLINE_DEVICE void locate() {
    address_ = array_.base + (origin_[last] * int64_t{layout::element_bytes});
#pragma unroll
    for (int d = 0; d < last; ++d) address_ += origin_[d] * array_.strides[d];
    // Compute the address before the wait for an empty stage, so that the copy can start right
    // after.
    if constexpr (rank == 1) ptx::compute_now(address_);
  }

  WARPLINE_DEVICE bool starts_aligned() const {
    return origin_[last] % (16 / layout::element_bytes) == 0;
  }

  const array_fields<rank>& array_;
  coord<rank> origin_;
  char* address_;
  unsigned fast_starts_ = 0;
  int64_t limit_ = 0;
  bool limited_ = false;
};

}  // namespace detail
WARPLINE_END
