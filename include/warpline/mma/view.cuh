// Matrices in shared memory: a swizzled tile or a submatrix of one, as it is or transposed.
//
// One ldmatrix moves a block of 16 rows by 32 bytes, as four quarters of 8 rows by 16 bytes. Eight
// lanes give the addresses of each quarter's rows:
//
//     left operand, or a sum      right operand
//     |  0..7  | 16..23 |         |  0..7  |  8..15 |
//     |  8..15 | 24..31 |         | 16..23 | 24..31 |
#pragma once

#include <warpline/core/detail/check.cuh>
#include <warpline/memory/tile.cuh>
#include <warpline/mma/traits.cuh>
#include <warpline/ptx/barrier.cuh>
#include <warpline/ptx/convert.cuh>
#include <warpline/ptx/mma.cuh>

WARPLINE_BEGIN
namespace detail {
struct view_access;
}  // namespace detail

/// A `Rows` x `Columns` matrix within a `Tile`, which may be const. Get it from `submatrix` or
/// `transposed`. A tile of higher rank counts as all its rows, one after another.
template <class Tile, int Rows, int Columns, bool Transposed = false>
class matrix_view {
 public:
  using value_type = typename Tile::value_type;      ///< The type of an element.
  static constexpr int rows = Rows;                  ///< As seen through the view.
  static constexpr int columns = Columns;            ///< As seen through the view.
  static constexpr bool is_transposed = Transposed;  ///< Whether its rows are the tile's columns.

  static_assert(mma_traits<value_type>::exists && detail::layout_of<Tile>::swizzle != 0,
                "warpline: a matrix is a swizzled_tile of half or bfloat16, or of wl::tf32 (not "
                "float), fp8, int8_t, uint8_t or double");
  static_assert(Rows % 8 == 0 && Columns % 8 == 0,
                "warpline: a matrix has a multiple of 8 rows and of 8 columns");
  static_assert((Transposed ? Columns : Rows) <= detail::layout_of<Tile>::rows &&
                    (Transposed ? Rows : Columns) <= Tile::extent(Tile::rank - 1),
                "warpline: a submatrix must fit within its tile");

 private:
  friend struct detail::view_access;
  WARPLINE_DEVICE matrix_view(Tile& tile, unsigned row, unsigned column)
      : tile_(&tile), row_(row), column_(column) {}

  Tile* tile_;
  unsigned row_;  // Of the corner, in the tile's own orientation.
  unsigned column_;
};

namespace detail {

/// Where a view's elements lie. Every row and column given here is the view's, and but for
/// `element` a multiple of 8 or of 16 bytes.
struct view_access {
  template <int Rows, int Columns, class Tile>
  WARPLINE_DEVICE static auto make(Tile& tile, int row, int column) {
    return matrix_view<Tile, Rows, Columns>(tile, row, column);
  }

  template <class Tile, int Rows, int Columns, bool Transposed>
  WARPLINE_DEVICE static auto flip(matrix_view<Tile, Rows, Columns, Transposed> m) {
    return matrix_view<Tile, Columns, Rows, !Transposed>(*m.tile_, m.row_, m.column_);
  }

  /// The `Down` x `Across` elements of a view from (row, column).
  template <int Down, int Across, class Tile, int Rows, int Columns, bool Transposed>
  WARPLINE_DEVICE static auto part(matrix_view<Tile, Rows, Columns, Transposed> m, unsigned row,
                                   unsigned column) {
    return matrix_view<Tile, Down, Across, Transposed>(
        *m.tile_, m.row_ + (Transposed ? column : row), m.column_ + (Transposed ? row : column));
  }

  /// The bytes from the tile's start to row `within` of the quarter at (row, column).
  template <class Tile, int Rows, int Columns, bool Transposed>
  WARPLINE_DEVICE static unsigned offset(matrix_view<Tile, Rows, Columns, Transposed> m,
                                         unsigned row, unsigned column, unsigned within) {
    using layout = layout_of<Tile>;
    // The swizzle repeats every 8 rows. Adding those multiples of 8 separately lets the compiler
    // fold them into a constant.
    return ((m.row_ + (Transposed ? column : row)) * layout::swizzle) +
           layout::offset(within,
                          layout::element_bytes * (m.column_ + (Transposed ? row : column)));
  }

  template <class View>
  WARPLINE_DEVICE static auto* start(View m) {
    return m.tile_->data();
  }

  /// The element at (row + down, column + across).
  template <class View>
  WARPLINE_DEVICE static auto* element(View m, unsigned row, unsigned column, unsigned down,
                                       unsigned across) {
    const unsigned at = View::is_transposed ? offset(m, row + down, column, across)
                                            : offset(m, row, column + across, down);
    return start(m) + (at / sizeof(typename View::value_type));
  }

  /// The address that `lane` gives to ldmatrix for the block at (row, column). The lane's quarter
  /// starts `down` rows and `across` pairs of bytes into the block.
  template <class Tile, int Rows, int Columns, bool Transposed>
  WARPLINE_DEVICE static unsigned lane_address(matrix_view<Tile, Rows, Columns, Transposed> m,
                                               unsigned row, unsigned column, unsigned lane,
                                               unsigned down, unsigned across) {
    using layout = layout_of<Tile>;
    // `own` is the same for every block, so each further block costs only one exclusive or.
    const unsigned own =
        layout::offset((Transposed ? across : down) + (lane % 8), 2 * (Transposed ? down : across));
    const unsigned byte =
        layout::element_bytes * (m.column_ + (Transposed ? row : column)) % layout::swizzle;
    return ptx::shared_address(start(m)) + (offset(m, row, column, 0) - byte) + (own ^ byte);
  }

  /// That address for a left operand or a sum, as drawn at the top of this file.
  template <class View>
  WARPLINE_DEVICE static unsigned left_address(View m, unsigned row, unsigned column,
                                               unsigned lane) {
    return lane_address(m, row, column, lane, lane & 8, lane / 16 * 8);
  }

  template <class View>
  WARPLINE_DEVICE static void load_left(unsigned* to, View m, unsigned row, unsigned column,
                                        unsigned lane) {
    ptx::load_matrices<View::is_transposed>(to, left_address(m, row, column, lane));
    round_if_tf32<View>(to);
  }

  /// Loads a block of a right operand. If the view ends after 8 of its 16 rows, the two lower
  /// quarters load the upper ones again, so as not to read past the view. The caller ignores them.
  template <class View>
  WARPLINE_DEVICE static void load_right(unsigned* to, View m, unsigned row, unsigned column,
                                         unsigned lane) {
    const unsigned down = row + 8 < View::rows ? lane / 16 * 8 : 0;
    ptx::load_matrices<View::is_transposed>(to, lane_address(m, row, column, lane, down, lane & 8));
    round_if_tf32<View>(to);
  }

  /// The tile may hold any floats, which mma.sync would truncate.
  template <class View>
  WARPLINE_DEVICE static void round_if_tf32([[maybe_unused]] unsigned* block) {
    if constexpr (::cuda::std::is_same_v<typename View::value_type, tf32>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) block[i] = ptx::to_tf32(block[i]);
    }
  }

  /// wgmma's descriptor of the rows from `row` on, over one instruction's K from `column`.
  template <class Tile, int Rows, int Columns, bool Transposed>
  WARPLINE_DEVICE static uint64_t descriptor(matrix_view<Tile, Rows, Columns, Transposed> m,
                                             unsigned row, unsigned column, call_site site) {
    using layout = layout_of<Tile>;
    constexpr unsigned swizzle = layout::swizzle;
    constexpr unsigned mode = swizzle == 128 ? 1 : (swizzle == 64 ? 2 : 3);
    constexpr unsigned panel_bytes = Transposed ? layout::rows * swizzle : 16;
    detail::expect(
        !Transposed || m.column_ % (swizzle / 2) == 0, site,
        "this warpgroup operand starts at column {} of its tile; it must be a multiple of {}",
        m.column_, swizzle / 2);
    const unsigned corner = offset(m, 0, 0, 0);
    const unsigned first = ((ptx::shared_address(start(m)) + corner) & 0x3ffff) >> 4;
    const unsigned low =
        (first | (panel_bytes >> 4 << 16)) + ((offset(m, row, column, 0) - corner) >> 4);
    return low | (uint64_t{(8 * swizzle >> 4) | (mode << 30)} << 32);
  }
};

template <class Matrix>
inline constexpr bool in_shared_memory = rank_of<Matrix> > 0;
template <class Tile, int Rows, int Columns, bool Transposed>
inline constexpr bool in_shared_memory<matrix_view<Tile, Rows, Columns, Transposed>> = true;

/// A whole tile as a view; anything else as it is.
template <class Matrix>
WARPLINE_DEVICE auto as_matrix(Matrix& m) {
  if constexpr (rank_of<::cuda::std::remove_const_t<Matrix>> > 0) {
    return view_access::make<layout_of<Matrix>::rows, Matrix::extent(Matrix::rank - 1)>(m, 0, 0);
  } else {
    return m;
  }
}

}  // namespace detail

/// A view of the `Rows` x `Columns` elements of `tile` that start at (row, column). `row` is a
/// multiple of 8, and `column` of the type's `mma_traits::depth`, which is 16 for half.
template <int Rows, int Columns, class Tile>
WARPLINE_DEVICE matrix_view<Tile, Rows, Columns> submatrix(Tile& tile, int row, int column = 0,
                                                           WARPLINE_SITE) {
  constexpr int depth = mma_traits<typename Tile::value_type>::depth;
  detail::expect(
      row >= 0 && row % 8 == 0 && row + Rows <= detail::layout_of<Tile>::rows && column >= 0 &&
          column % depth == 0 && column + Columns <= Tile::extent(Tile::rank - 1),
      site, "a submatrix at ({}, {}) must start at multiples of (8, {}) and end within its tile",
      row, column, depth);
  return detail::view_access::make<Rows, Columns>(tile, row, column);
}

/// A tile or a view with its rows as columns. It moves nothing.
template <class Matrix>
WARPLINE_DEVICE auto transposed(Matrix&& matrix) {
  using given = ::cuda::std::remove_const_t<::cuda::std::remove_reference_t<Matrix>>;
  if constexpr (detail::in_shared_memory<given>) {
    return detail::view_access::flip(detail::as_matrix(matrix));
  } else {
    static_assert(
        detail::never<given>,
        "warpline: a transposed operand cannot come from registers; store it to a swizzled tile");
    return matrix;
  }
}

WARPLINE_END
