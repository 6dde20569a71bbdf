// Sources and sinks: strided arrays in global memory, seen as tiles.
#pragma once

#include <warpline/memory/copy.cuh>
#include <warpline/memory/tile.cuh>

WARPLINE_BEGIN

/// Option: the base, the strides and the coordinates need not be multiples of 16 bytes. TMA and
/// 16-byte copies still serve the tiles for which they are.
struct any_alignment {};

/// Option for a source: nothing writes the array while the kernel runs. That saves a fence for each
/// TMA load, which shows only for tiles of a few KB.
struct read_only {};

/// Option for a source and for its ring: `Blocks` blocks of a cluster load the same tile, each
/// fetching a slice of it for all.
template <int Blocks>
struct multicast {};

/// Option for a source and for its ring: like `multicast`, but a `slicing` says at run time which
/// blocks load the same tile, and how much of it. A `sliced` sink stores only a tile's first rows.
struct sliced {};

/// How a `sliced` source is loaded. `blocks` blocks of a cluster, whose ranks are `apart` from each
/// other, fetch a slice each for all. Both are powers of two. Only the tile's first `rows` rows are
/// sure to be loaded, or with 0, all.
struct slicing {
  int blocks = 1;
  int apart = 1;
  int rows = 0;
};

namespace detail {

/// The fields of a source or sink, which have the same layout on every architecture.
template <int Rank>
struct array_fields {
  alignas(64) unsigned char map[128];  // A CUtensorMap, if `mapped`.
  char* base;
  int64_t extents[Rank];
  uint64_t starts[Rank];  // How many coordinates a tile can start at without crossing the edge.
  int64_t strides[Rank];  // In bytes.
  bool aligned;           // Base and strides are multiples of 16 bytes.
  bool mapped;
  bool empty;
  // These three are for a sliced source.
  unsigned short slice_rows;
  unsigned char sharers_log2;
  unsigned char apart_log2;
};

/// What a `source` and a `sink` have in common: an array in global memory, seen as `Tile`s.
template <class Tile, class... Options>
class tiled_array {
 public:
  using tile_type = Tile;                        ///< What one load or store moves.
  using value_type = typename Tile::value_type;  ///< The type of an element.
  static constexpr int rank = Tile::rank;        ///< The number of dimensions.

  /// The array's size in elements along dimension `d`, outermost first.
  WARPLINE_HOST_DEVICE int64_t extent(int d) const { return fields_.extents[d]; }

  /// The number of tiles that cover dimension `d`.
  WARPLINE_HOST_DEVICE int64_t tiles(int d) const {
    return warpline::ceil_div<uint64_t>(extent(d), Tile::extent(d));
  }
  /// The number of tiles that cover the array.
  WARPLINE_HOST_DEVICE int64_t tiles() const {
    int64_t count = 1;
    for (int d = 0; d < rank; ++d) count *= tiles(d);
    return count;
  }

 private:
  friend struct array_access;
  array_fields<rank> fields_;
};

struct array_access {
  template <class Tile, class... Options>
  WARPLINE_HOST_DEVICE static array_fields<Tile::rank>& fields(
      tiled_array<Tile, Options...>& array) {
    return array.fields_;
  }
  template <class Tile, class... Options>
  WARPLINE_HOST_DEVICE static const array_fields<Tile::rank>& fields(
      const tiled_array<Tile, Options...>& array) {
    return array.fields_;
  }
};

/// How the tiles of an array move. One tensor copy moves a box, which is one slice of one panel: a
/// swizzle cuts a tile's columns into panels, and multicast cuts its rows into slices.
template <class Tile, class... Options>
struct transfer {
  using layout = layout_of<Tile>;
  static constexpr int rank = Tile::rank;
  static constexpr int slices = number_of<multicast, 1, Options...>;
  static constexpr bool is_sliced = is_one_of<sliced, Options...>;
  static constexpr bool unaligned = is_one_of<any_alignment, Options...>;
  static constexpr bool l1 = is_one_of<through_l1, Options...>;
  static constexpr bool tma = allows_tma<Options...>;
  static constexpr bool may_change = !is_one_of<read_only, Options...>;
  static constexpr int box_bytes = layout::bytes / layout::panels / slices;

  /// A tensor map's elements have 8 bytes at most, so wider ones count as several.
  static constexpr int map_element_bytes = detail::smaller(layout::element_bytes, 8);
  static constexpr int map_elements = layout::element_bytes / map_element_bytes;

  /// The largest extent. A tile may hang over the edge, and its coordinates must still fit 32 bits.
  static constexpr int64_t most =
      rank == 1 ? int64_t{1} << 56 : ((int64_t{1} << 31) - 65536) / map_elements;

  WARPLINE_HOST_DEVICE static constexpr int box(int d) {
    if (d == rank - 1) return layout::panel_width / map_element_bytes;
    return d == 0 ? layout::stored(0) / slices : layout::stored(d);
  }

  WARPLINE_HOST_DEVICE static constexpr bool box_fits() {
    for (int d = 0; d < rank; ++d) {
      if (box(d) > 256) return false;
    }
    return true;
  }

  static_assert(
      (is_one_of<Options, read_only, any_alignment, via_cp_async, through_l1, multicast<slices>,
                 sliced> &&
       ...),
      "warpline: an array's options are read_only, any_alignment, via_cp_async, through_l1, "
      "multicast<N> and sliced");
  static_assert(!is_sliced ||
                    (rank > 1 && tma && !unaligned && slices == 1 && layout::rows % 8 == 0 &&
                     layout::rows == layout::extent(detail::larger(rank - 2, 0))),
                "warpline: a sliced source is an aligned TMA source without multicast<N>, whose "
                "tile is one matrix of a multiple of 8 rows");
  static_assert(rank == 1 || !tma || box_fits(),
                "warpline: above rank 1, TMA moves at most 256 elements along each dimension of a "
                "tile, halo included");
  static_assert(slices == 1 || (rank > 1 && tma && !unaligned),
                "warpline: multicast needs an aligned TMA source of rank 2 or more");
  static_assert(slices == 1 ||
                    (layout::stored(0) % slices == 0 && box_bytes % layout::alignment == 0),
                "warpline: multicast cuts a tile along its first dimension into slices of whole "
                "128-byte or swizzle periods");
};

}  // namespace detail

/// An array to load tiles from; past its edges it reads as zeros. Make it with `make_source`, and
/// pass it to the kernel as a `const __grid_constant__` parameter; or see `on_device`.
template <class Tile, class... Options>
class source : public detail::tiled_array<Tile, Options...> {
  static_assert(detail::transfer<Tile, Options...>::rank > 0);
};

/// An array to store tiles to; what lies past its edges is dropped. Make it with `make_sink`, and
/// pass it to the kernel as a `const __grid_constant__` parameter.
template <class Tile, class... Options>
class sink : public detail::tiled_array<Tile, Options...> {
  static_assert(detail::transfer<Tile, Options...>::slices == 1,
                "warpline: a sink cannot multicast");
  static_assert(detail::transfer<Tile, Options...>::may_change,
                "warpline: a sink cannot be read_only");
  static_assert(detail::layout_of<Tile>::margin(0) == 0, "warpline: a halo tile cannot be stored");
};

/// One thread calls it at the start of a short kernel, so that the first copies of these sources
/// and sinks do not wait for their tensor maps. It does nothing where TMA uses none.
template <class... Arrays>
WARPLINE_DEVICE void prefetch_maps(const Arrays&... arrays) {
  const auto fetch = [](const auto& fields) {
    if (fields.mapped) ptx::prefetch_tensor_map(fields.map);
  };
  (fetch(detail::array_access::fields(arrays)), ...);
}

WARPLINE_END
