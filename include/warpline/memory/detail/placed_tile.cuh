// Where a tile lies in its array, and where in shared memory.
#pragma once

#include <warpline/group/cluster.cuh>
#include <warpline/memory/source.cuh>

WARPLINE_BEGIN
namespace detail {

/// The rows of a tile in shared memory from `first` on, which a load fills or a store reads.
template <class Tile>
struct tile_rows {
  using layout = layout_of<Tile>;
  using byte_type = ::cuda::std::conditional_t<::cuda::std::is_const_v<Tile>, const char, char>;
  Tile& tile;
  unsigned first = 0;

  /// The address of a byte in the row `steps` times `Step` below `row`.
  template <unsigned Step = 0>
  WARPLINE_DEVICE byte_type* at(unsigned row, unsigned byte, unsigned steps = 0) const {
    auto* const bytes = reinterpret_cast<byte_type*>(tile.data());
    // Every swizzle repeats after 8 rows, so such steps add a constant.
    if constexpr (layout::swizzle == 0 || Step % 8 == 0) {
      return bytes + (layout::offset(first + row, byte) + (steps * Step * layout::panel_width));
    } else {
      return bytes + layout::offset(first + row + (steps * Step), byte);
    }
  }

  /// The start of `row` in one panel. TMA swizzles by the address, so this is not swizzled.
  WARPLINE_DEVICE byte_type* box_at(int panel, int row) const {
    return reinterpret_cast<byte_type*>(tile.data()) +
           (((panel * layout::rows) + row + first) * layout::panel_width);
  }

  /// A box must start on a 128-byte boundary.
  WARPLINE_DEVICE bool suit_tma() const { return first * layout::panel_width % 128 == 0; }
};

/// Whether a tile has rank 2, or more with all its rows in one matrix of the array.
template <class Tile>
inline constexpr bool is_matrix_tile =
    Tile::rank >= 2 &&
    layout_of<Tile>::rows == layout_of<Tile>::stored(detail::larger(Tile::rank - 2, 0));

/// What the calling block fetches of a sliced source's tile, and for whom.
struct own_slice {
  unsigned first_row = 0;
  unsigned all_rows = 0;  // Of all slices together.
  unsigned blocks = 0;    // A bit for each rank that gets it.
  bool is_shared = false;

  own_slice() = default;
  template <int Rank>
  WARPLINE_DEVICE explicit own_slice(const array_fields<Rank>& array)
      : all_rows(array.slice_rows << array.sharers_log2) {
    if constexpr (!has_multicast) return;
    // The bits in which the sharers' ranks differ. Each of them doubles the set.
    const unsigned differing = ((1U << array.sharers_log2) - 1) << array.apart_log2;
    is_shared = differing != 0;
    first_row = ((cluster::block_rank() & differing) >> array.apart_log2) * array.slice_rows;
    blocks = 1U << (cluster::block_rank() & ~differing);
#pragma unroll
    for (unsigned bit = 1; bit <= 16; bit *= 2) blocks |= blocks << (differing & bit);
  }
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
    if constexpr (how::is_sliced && WARPLINE_ARCH >= 900) slice_ = own_slice(array_);
    if constexpr (is_matrix_tile<Tile> && WARPLINE_ARCH >= 800 &&
                  (WARPLINE_ARCH < 900 || !how::tma)) {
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

  /// Treats all but the tile's first `count` rows as past the edge, whichever dimensions they span.
  WARPLINE_DEVICE void keep_rows(int count) {
    if (count <= 0) origin_[0] = -layout::stored(0);  // TMA makes the zeros of a tile out here.
    kept_ = count <= 0 ? layout::rows : count;
    keeps_all_ = false;
    fast_starts_ = count <= 0 ? 0 : fast_starts_;
  }

  /// Whether `keep_rows` has left this row of the tile.
  WARPLINE_DEVICE bool keeps(unsigned tile_row) const { return keeps_all_ || tile_row < kept_; }

  /// Moves on by `tiles` along the last dimension.
  WARPLINE_DEVICE void step(int tiles) {
    const int elements = tiles * layout::extent(last);
    origin_[last] += elements;
    if constexpr (rank == 1) {
      locate();
    } else {
      address_ += int64_t{elements} * layout::element_bytes;
    }
  }

  /// Whether every row of the tile starts on a 16-byte boundary in the array.
  WARPLINE_DEVICE bool aligned() const {
    return !how::unaligned || (array_.aligned && starts_aligned());
  }

  /// Whether a row limit, or `keep_rows`, falls short of the tile's last row.
  WARPLINE_DEVICE bool is_cut_short() const {
    return (limited_ && origin_[row] + int64_t{layout::stored(row)} > limit_) ||
           !keeps(layout::rows - 1);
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

  /// At rank 1: the byte of the tile at which `element` of the array starts, or its nearer end.
  WARPLINE_DEVICE int offset_of(int64_t element) const {
    const int64_t own = detail::larger<int64_t>(element - origin_[0], 0);
    return static_cast<int>(detail::smaller<int64_t>(own, layout::stored(0))) *
           layout::element_bytes;
  }

  WARPLINE_DEVICE coord<rank> origin() const { return origin_; }
  /// How many slices a block fetches where it does not multicast.
  WARPLINE_DEVICE int own_slices() const {
    return how::is_sliced && !has_multicast ? 1 << array_.sharers_log2 : how::slices;
  }
  WARPLINE_DEVICE const own_slice& slice() const { return slice_; }
  WARPLINE_DEVICE const void* map() const { return array_.map; }

  WARPLINE_DEVICE char* address() const { return address_; }
  WARPLINE_DEVICE int64_t stride(int d) const { return array_.strides[d]; }

  /// Calls `issue(address in the tile, TMA coordinates)` for each panel of one slice.
  template <class Rows, class Issue>
  WARPLINE_DEVICE void each_box(Rows rows, int slice, Issue issue) const {
    each_box(slice, [&](int panel, const int (&c)[5]) {
      issue(rows.box_at(panel, first_row_of(slice)), c);
    });
  }

  /// The same with `issue(panel, TMA coordinates)`.
  template <class Issue>
  WARPLINE_DEVICE void each_box(int slice, Issue issue) const {
    int c[5] = {};
#pragma unroll
    for (int d = 0; d < rank; ++d) c[last - d] = static_cast<int>(origin_[d]);
    c[0] *= how::map_elements;
    if constexpr (!how::is_sliced) c[last] += slice * how::box(0);
    if constexpr (how::is_sliced) c[1] += first_row_of(slice);
    // An empty array cannot be encoded. Its map has one element, which this box misses.
    if (array_.empty) c[last] = 1;
#pragma unroll
    for (int panel = 0; panel < layout::panels; ++panel) {
      issue(panel, c);
      c[0] += how::box(last);
    }
  }

  /// Whether a matrix's tile is inside the array, is aligned, and spans under 4 GiB.
  WARPLINE_DEVICE bool needs_no_clipping() const {
    const unsigned starts = WARPLINE_ARCH < 900 || !how::tma ? fast_starts_ : fast_starts();
    return static_cast<unsigned>(origin_[last]) < starts && aligned() && !is_cut_short();
  }

 private:
  /// A tile in these rows needs no clipping if it starts below this column; 0 means never.
  /// `step` does not change the answer, so it can be kept.
  WARPLINE_DEVICE unsigned fast_starts() const {
    bool fast = array_.strides[row] < (int64_t{1} << 32) / layout::rows;
#pragma unroll
    for (int d = 0; d < last; ++d)
      fast = static_cast<unsigned>(origin_[d]) < static_cast<unsigned>(array_.starts[d]) && fast;
    return fast ? static_cast<unsigned>(array_.starts[last]) : 0;
  }

  WARPLINE_DEVICE int first_row_of(int slice) const {
    return how::is_sliced ? static_cast<int>(slice_.first_row) + (slice * array_.slice_rows)
                          : slice * (layout::rows / how::slices);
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
  own_slice slice_;
  unsigned fast_starts_ = 0;
  int64_t limit_ = 0;
  bool limited_ = false;
  unsigned kept_ = 0;
  bool keeps_all_ = true;
};

}  // namespace detail
WARPLINE_END
