// Tiles: arrays of elements in shared memory whose type fixes their layout.
//
// A swizzle reorders the 16-byte vectors within each row, so that a column is spread over all
// banks. With a swizzle of 128 bytes, vector v of row r is stored at position v ^ (r % 8):
//
//     position   0 1 2 3 4 5 6 7
//     row 0      0 1 2 3 4 5 6 7
//     row 1      1 0 3 2 5 4 7 6
//     row 2      2 3 0 1 6 7 4 5
//     ...
//     row 7      7 6 5 4 3 2 1 0
//
// Rows wider than the swizzle are cut into panels of that width, stored one after another.
#pragma once

#include <warpline/core/tf32.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN

/// Signed element coordinates, outermost first. They have 64 bits at rank 1, and TMA's 32 above it.
template <int Rank>
class coord {
 public:
  using index = ::cuda::std::conditional_t<Rank == 1, int64_t, int>;  ///< One coordinate.

  coord() = default;
  /// From one number for each dimension, such as `{row, column}`.
  template <class First, class... Rest>
  // NOLINTNEXTLINE(google-explicit-constructor): a number is a coordinate of rank 1.
  WARPLINE_HOST_DEVICE constexpr coord(First first, Rest... rest)
      : at_{static_cast<index>(first), static_cast<index>(rest)...} {
    static_assert(1 + sizeof...(Rest) == Rank, "warpline: give one coordinate for each dimension");
  }

  /// The coordinate along dimension `d`.
  WARPLINE_HOST_DEVICE constexpr index& operator[](int d) { return at_[d]; }
  WARPLINE_HOST_DEVICE constexpr index operator[](int d) const { return at_[d]; }

 private:
  index at_[Rank];
};

namespace detail {

/// Where each byte of a tile lies. A row is the last dimension, margins included.
template <size_t ElementBytes, int Swizzle, int Halo, int... Extents>
struct tile_layout {
  static constexpr int rank = sizeof...(Extents);
  static constexpr int element_bytes = ElementBytes;
  static constexpr int swizzle = Swizzle;
  static constexpr int alignment = Swizzle == 0 ? 128 : 8 * Swizzle;

  WARPLINE_HOST_DEVICE static constexpr int extent(int d) {
    constexpr int extents[] = {Extents...};
    return extents[d];
  }

  /// The elements stored on each side along dimension `d`: the halo, which along a row is rounded
  /// up to 16 bytes so that element 0 stays aligned.
  WARPLINE_HOST_DEVICE static constexpr int margin(int d) {
    return d == rank - 1 ? detail::round_up(Halo * element_bytes, 16) / element_bytes : Halo;
  }
  /// The extent with both margins.
  WARPLINE_HOST_DEVICE static constexpr int stored(int d) { return extent(d) + (2 * margin(d)); }

  static constexpr int row_bytes = stored(rank - 1) * element_bytes;
  static constexpr int rows = ((Extents + (2 * Halo)) * ...) / (extent(rank - 1) + (2 * Halo));
  static constexpr int bytes = rows * row_bytes;

  /// Rows wider than the swizzle are cut into panels, stored one after another.
  static constexpr int panel_width = Swizzle == 0 ? row_bytes : Swizzle;
  static constexpr int panels = row_bytes / panel_width;

  WARPLINE_HOST_DEVICE static constexpr unsigned offset(unsigned row, unsigned byte) {
    if constexpr (Swizzle == 0) {
      return (row * row_bytes) + byte;
    } else {
      const unsigned twist = (row * Swizzle / 128) % (Swizzle / 16) * 16;
      return (byte / Swizzle * (rows * Swizzle)) + (row * Swizzle) + ((byte % Swizzle) ^ twist);
    }
  }
};

template <class Tile>
struct tile_access {
  using layout = typename Tile::layout;
};

template <class Tile>
using layout_of = typename tile_access<::cuda::std::remove_const_t<Tile>>::layout;

}  // namespace detail

/// An array of rank 1 to 5 in shared memory, which one load or store moves. Use it as `tile`,
/// `swizzled_tile` or `halo_tile`. The last extent is contiguous, and a multiple of 16 bytes.
template <class T, int Swizzle, int Halo, int... Extents>
class alignas(Swizzle == 0 ? 128 : 8 * Swizzle) basic_tile {
  friend struct detail::tile_access<basic_tile>;
  using layout = detail::tile_layout<sizeof(T), Swizzle, Halo, Extents...>;

 public:
  using value_type = T;                            ///< The type of an element.
  static constexpr int rank = sizeof...(Extents);  ///< The number of dimensions.

  /// The number of elements, without the halo.
  static constexpr int size = (Extents * ...);
  /// The number of 16-byte vectors, without the halo.
  static constexpr int vectors = size / vec<T>::size;

  static_assert(detail::is_plain_data<T> && 16 % sizeof(T) == 0,
                "warpline: a tile's element is trivially copyable and has 1, 2, 4, 8 or 16 bytes");
  static_assert(rank >= 1 && rank <= 5, "warpline: a tile has rank 1 to 5");
  static_assert(((Extents > 0) && ...) && Halo >= 0, "warpline: a tile's extents are positive");
  static_assert(layout::row_bytes % 16 == 0, "warpline: a tile's rows are a multiple of 16 bytes");
  static_assert(Swizzle == 0 || Swizzle == 32 || Swizzle == 64 || Swizzle == 128,
                "warpline: a swizzle spans 32, 64 or 128 bytes");
  static_assert(Swizzle == 0 || (Halo == 0 && layout::row_bytes % layout::panel_width == 0 &&
                                 layout::rows % 8 == 0),
                "warpline: a swizzled tile has a multiple of 8 rows, each a multiple of the "
                "swizzle, and no halo");

  /// The size along dimension `d`, outermost first, without the halo.
  WARPLINE_HOST_DEVICE static constexpr int extent(int d) { return layout::extent(d); }

  /// An element, by one index for each dimension. With a halo, an index runs from `-Halo` to
  /// `extent + Halo - 1`.
  template <class... Indices>
  WARPLINE_HOST_DEVICE T& operator()(Indices... i) {
    return *reinterpret_cast<T*>(bytes_ + offset(i...));
  }
  template <class... Indices>
  WARPLINE_HOST_DEVICE const T& operator()(Indices... i) const {
    return *reinterpret_cast<const T*>(bytes_ + offset(i...));
  }

  /// The 16 bytes that start at this element, whose last index is a multiple of `vec<T>::size`.
  template <class... Indices>
  WARPLINE_HOST_DEVICE vec<T>& vector_at(Indices... i) {
    return *reinterpret_cast<vec<T>*>(bytes_ + offset(i...));
  }
  template <class... Indices>
  WARPLINE_HOST_DEVICE const vec<T>& vector_at(Indices... i) const {
    return *reinterpret_cast<const vec<T>*>(bytes_ + offset(i...));
  }

  /// Vector number `i` of `vectors`, counted row by row.
  WARPLINE_HOST_DEVICE vec<T>& vector(unsigned i) {
    return *reinterpret_cast<vec<T>*>(bytes_ + vector_offset(i));
  }
  WARPLINE_HOST_DEVICE const vec<T>& vector(unsigned i) const {
    return *reinterpret_cast<const vec<T>*>(bytes_ + vector_offset(i));
  }

  /// The storage, which is row-major only without swizzle and halo.
  WARPLINE_HOST_DEVICE T* data() { return reinterpret_cast<T*>(bytes_); }
  WARPLINE_HOST_DEVICE const T* data() const { return reinterpret_cast<const T*>(bytes_); }

 private:
  template <class... Indices>
  WARPLINE_HOST_DEVICE static constexpr unsigned offset(Indices... indices) {
    static_assert(sizeof...(Indices) == rank,
                  "warpline: give one index for each dimension of the tile");
    const int i[] = {static_cast<int>(indices)...};
    int row = 0;
    for (int d = 0; d < rank - 1; ++d) row = (row * layout::stored(d)) + i[d] + Halo;
    return layout::offset(row, (i[rank - 1] + layout::margin(rank - 1)) * layout::element_bytes);
  }

  WARPLINE_HOST_DEVICE static constexpr unsigned vector_offset(unsigned i) {
    static_assert(Halo == 0, "warpline: index a halo tile by its coordinates");
    constexpr unsigned per_row = layout::row_bytes / 16;
    return Swizzle == 0 ? i * 16 : layout::offset(i / per_row, i % per_row * 16);
  }

  unsigned char bytes_[layout::bytes];
};

namespace detail {

/// 0 for what is not a tile.
template <class T>
inline constexpr int rank_of = 0;
template <class T, int Swizzle, int Halo, int... Extents>
inline constexpr int rank_of<basic_tile<T, Swizzle, Halo, Extents...>> = sizeof...(Extents);

// Through a struct, since `Tile::rank` in a signature would hide the caller's line.
template <class Tile>
struct tile_coord {
  using type = coord<Tile::rank>;
};
template <class Tile>
using coord_of = typename tile_coord<Tile>::type;

/// Whether wgmma can read it.
template <class Tile>
inline constexpr bool is_operand_tile =
    is_wgmma_element<typename Tile::value_type> && layout_of<Tile>::swizzle != 0;

}  // namespace detail

/// A row-major tile.
template <class T, int... Extents>
using tile = basic_tile<T, 0, 0, Extents...>;

/// A tile whose columns can be read without bank conflicts. `Swizzle` is 32, 64 or 128 bytes.
template <class T, int Swizzle, int... Extents>
using swizzled_tile = basic_tile<T, Swizzle, 0, Extents...>;

/// A tile that is loaded with `Halo` more elements on both sides of every dimension. Along a row
/// the halo is rounded up to 16 bytes.
template <class T, int Halo, int... Extents>
using halo_tile = basic_tile<T, 0, Halo, Extents...>;

WARPLINE_END
