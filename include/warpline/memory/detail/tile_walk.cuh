// Where a tile lies in its array, and a group's walk over its pieces where TMA does not serve.
#pragma once

#include <warpline/memory/source.cuh>

WARPLINE_BEGIN
namespace detail {

/// Piece `index` of `count`, for a copy that is issued in several steps.
struct part {
  unsigned index = 0;
  unsigned count = 1;
};

/// A tile's box, margins included, placed in an array.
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
      plain_starts_ = plain_starts();
      ptx::compute_now(plain_starts_);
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

  WARPLINE_DEVICE bool aligned() const {
    return !how::unaligned || (array_.aligned && starts_aligned());
  }

  /// Whether a row limit falls short of the tile's last row.
  WARPLINE_DEVICE bool cut() const {
    return limited_ && origin_[row] + int64_t{layout::stored(row)} > limit_;
  }

  WARPLINE_DEVICE bool inside() const {
    using index = ::cuda::std::make_unsigned_t<typename coord<rank>::index>;
    bool all = !cut();
#pragma unroll
    for (int d = 0; d < rank; ++d)
      all &= static_cast<index>(origin_[d]) < static_cast<index>(array_.starts[d]);
    return all;
  }

  /// Whether TMA can move all of it. Rank 1 uses plain bulk copies, which know no edges.
  WARPLINE_DEVICE bool suits_tma() const {
    if constexpr (rank == 1) {
      return aligned() && inside();
    } else {
      return !cut() && (!how::unaligned || (array_.mapped && starts_aligned()));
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

  /// Spreads the tile over `group` in pieces of `Bytes`, calling `move(offset in the tile, address,
  /// bytes of it within the array)`. `Unrolled` adds a fast path for tiles that cross no edge.
  template <int Bytes, bool Unrolled = Bytes == 16, class Group, class Move>
  WARPLINE_DEVICE void each_piece(const Group& group, part share, Move move) const {
    constexpr unsigned pieces = layout::bytes / Bytes;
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
    const unsigned first = pieces * share.index / share.count;
    const unsigned count = (pieces * (share.index + 1) / share.count) - first;
    if (Unrolled && inside()) {
      warpline::for_each(group, count,
                         [&](unsigned i) { visit(::cuda::std::false_type{}, first + i); });
    } else {
#pragma unroll 1
      for (unsigned i = group.thread_rank(); i < count; i += group.num_threads())
        visit(::cuda::std::true_type{}, first + i);
    }
  }

  /// Whether rounds of 16 bytes a thread cover whole rows, and whole swizzle periods.
  template <class Group>
  WARPLINE_DEVICE static constexpr bool suits_columns() {
    constexpr int round = 16 * group_traits<Group>::threads;
    if constexpr (rank == 2 && round > 0) {
      return round % (layout::row_bytes * (layout::swizzle == 0 ? 1 : 8)) == 0 &&
             layout::bytes % round == 0;
    } else {
      return false;
    }
  }

  /// Then each thread stays in one column, and its addresses differ by constants. Calls
  /// `move(offset in the tile, address, whether to move it)` for each of its pieces. The last is
  /// the same for all, and is returned: the tile must be inside, aligned, and span under 4 GiB.
  template <class Group, class Move>
  WARPLINE_DEVICE bool down_column(const Group& group, part share, Move move) const {
    constexpr unsigned per_row = layout::row_bytes / 16;
    constexpr unsigned rows = group_traits<Group>::threads / per_row;
    constexpr unsigned rounds = layout::rows / rows;
    const unsigned starts = WARPLINE_ARCH < 900 || !how::tma ? plain_starts_ : plain_starts();
    const bool plain = static_cast<unsigned>(origin_[last]) < starts && aligned() && !cut();
    const unsigned top = group.thread_rank() / per_row;
    const unsigned byte = group.thread_rank() % per_row * 16;
    const unsigned first = rounds * share.index / share.count;
    char* at =
        address() + ((top + (first * rows)) * static_cast<unsigned>(array_.strides[0]) + byte);
#pragma unroll 16
    for (unsigned i = first; i < rounds * (share.index + 1) / share.count; ++i) {
      move(layout::offset(top, byte) + (i * rows * layout::panel_width), at, plain);
      at += rows * array_.strides[0];
    }
    return plain;
  }

 private:
  /// How many columns a plain tile of these rows can start at. Steps along them do not change it.
  WARPLINE_DEVICE unsigned plain_starts() const {
    const bool plain =
        static_cast<unsigned>(origin_[0]) < static_cast<unsigned>(array_.starts[0]) &&
        array_.strides[0] < (int64_t{1} << 32) / layout::rows;
    return plain ? static_cast<unsigned>(array_.starts[last]) : 0;
  }

  WARPLINE_DEVICE void locate() {
    address_ = array_.base + (origin_[last] * int64_t{layout::element_bytes});
#pragma unroll
    for (int d = 0; d < last; ++d) address_ += origin_[d] * array_.strides[d];
    // A bulk copy needs it at once: keep this work before the wait for an empty stage.
    if constexpr (rank == 1) ptx::compute_now(address_);
  }

  WARPLINE_DEVICE bool starts_aligned() const {
    return origin_[last] % (16 / layout::element_bytes) == 0;
  }

  const array_fields<rank>& array_;
  coord<rank> origin_;
  char* address_;
  unsigned plain_starts_ = 0;
  int64_t limit_ = 0;
  bool limited_ = false;
};

}  // namespace detail
WARPLINE_END
