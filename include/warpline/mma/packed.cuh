// Fragments rounded to 16 bits: left operands in registers, and results on their way to a tile.
//
// The layout is that of fragment.cuh, with the two neighbouring elements of a row in one register:
//
//     register   0      1      2      3
//     elements   0, 1   2, 3   4, 5   6, 7   ...
#pragma once

#include <warpline/mma/fragment.cuh>
#include <warpline/mma/view.cuh>
#include <warpline/ptx/wgmma.cuh>

WARPLINE_BEGIN

/// A `Fragment` whose elements are `T`, half or bfloat16. It can be the left operand of a product,
/// or be stored. Its `warps`, `rows` and `columns` are those of `Fragment`.
template <class T, class Fragment>
class packed_fragment {
  static_assert(detail::is_half<T>, "warpline: a packed fragment holds half or bfloat16");
  using access = detail::fragment_access;
  static constexpr int slabs = Fragment::own_rows / 2;
  static constexpr int per_slab = Fragment::columns / 4;

 public:
  using value_type = T;  ///< The type of an element.
  static constexpr int warps = Fragment::warps;
  static constexpr int rows = Fragment::rows;
  static constexpr int columns = Fragment::columns;

  /// A copy, which no product is reading. It never waits.
  WARPLINE_DEVICE packed_fragment(const packed_fragment& other) : rank_(other.rank_) {
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) values_[i] = other.values_[i];
  }

  /// First waits for the warpgroup's products, if one that was left in flight has this fragment as
  /// its operand: that goes on reading the registers, and the compiler does not know.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): copying registers onto themselves is harmless.
  WARPLINE_DEVICE packed_fragment& operator=(const packed_fragment& other) {
    wait_if_in_flight();
    ptx::copy_in_place(values_, other.values_);
    rank_ = other.rank_;
    return *this;
  }
  /// Waits as assignment does.
  WARPLINE_DEVICE ~packed_fragment() { wait_if_in_flight(); }

  /// Rounds each element of `from` to nearest.
  WARPLINE_DEVICE explicit packed_fragment(const Fragment& from)
      : packed_fragment(access::uninitialised<packed_fragment>(from)) {
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i)
      values_[i] = rounded(access::values(from)[2 * i], access::values(from)[(2 * i) + 1]);
  }

  /// `*this = pack<T>(from)` without the copy, which costs an instruction for each register on
  /// sm_90a. It waits as assignment does. `from` belongs to the same threads.
  WARPLINE_DEVICE void repack(const Fragment& from) {
    wait_if_in_flight();
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) {
      float first = access::values(from)[2 * i];
      ptx::pin(first);  // The register must not be written before the wait.
      values_[i] = rounded(first, access::values(from)[(2 * i) + 1]);
    }
  }

  /// Collective. Loads a tile or a view of the same shape.
  template <class Group, class Matrix>
  WARPLINE_DEVICE packed_fragment(const Group& group, const Matrix& matrix)
      : packed_fragment(detail::rank_for_fragment<warps>(group)) {
    static_assert(columns % 16 == 0, "warpline: a loaded fragment has a multiple of 16 columns");
    const auto from = same_shape(detail::as_matrix(matrix));
#pragma unroll
    for (int i = 0; i < slabs * per_slab; i += 4) {
      detail::view_access::load_left(values_ + i, from, access::slab_row(*this, i / per_slab),
                                     i % per_slab * 4, access::lane(*this));
    }
  }

  /// Loads the first `valid_rows` x `valid_columns` from a row-major array in any memory, and zeros
  /// beyond them. `from` and the pitch in bytes are multiples of 16.
  template <class Group>
  WARPLINE_DEVICE packed_fragment(const Group& group, const T* from, int valid_rows,
                                  int valid_columns, int64_t pitch, WARPLINE_SITE)
      : packed_fragment(detail::rank_for_fragment<warps>(group)) {
    expect_aligned(from, pitch, site);
    const auto load = [&](int i, const T* at, int valid) {
      values_[i] = 0;
      if (valid >= 2) values_[i] = *reinterpret_cast<const unsigned*>(at);
      if (valid == 1) values_[i] = *reinterpret_cast<const unsigned short*>(at);
    };
    if (valid_columns >= columns) {
      each_pair(from, pitch, valid_rows, columns, load);  // The tests of columns fold away.
    } else {
      each_pair(from, pitch, valid_rows, valid_columns, load);
    }
  }

  /// Whole warps call it. Writes their rows to a tile or a view of the same shape, which may
  /// be `transposed`, and synchronises nothing.
  template <class Matrix>
  WARPLINE_DEVICE void store(Matrix&& matrix) const {
    using views = detail::view_access;
    const auto to = same_shape(detail::as_matrix(matrix));
    constexpr bool flipped = decltype(to)::is_transposed;
    char* const tile = reinterpret_cast<char*>(views::start(to));
    const unsigned lane = access::lane(*this);
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) {
      const int row = access::slab_row(*this, i / per_slab);
      const int column = i % per_slab / 2 * 8;
      if (WARPLINE_ARCH >= 900 && column < columns / 16 * 16) {
        if (i % per_slab % 4 == 0)
          ptx::store_matrices<flipped>(views::left_address(to, row, column, lane), values_ + i);
      } else {
        const unsigned offset = views::offset(to, row + (i % 2 * 8), column, lane / 4);
        *reinterpret_cast<unsigned*>(tile + offset + (lane % 4 * 4)) =
            flipped ? ptx::transpose_matrix(values_[i]) : values_[i];
      }
    }
  }

  /// Whole warps call it. Writes the elements within the first `valid_rows` x `valid_columns` to a
  /// row-major array in any memory. `to` and the pitch in bytes are multiples of 16.
  WARPLINE_DEVICE void store(T* to, int valid_rows, int valid_columns, int64_t pitch,
                             WARPLINE_SITE) const {
    expect_aligned(to, pitch, site);
    if (columns % 32 == 0 && valid_columns >= columns) {
      store_vectors(to, pitch, valid_rows);
      return;
    }
    each_pair(to, pitch, valid_rows, valid_columns, [&](int i, T* at, int valid) {
      if (valid >= 2) *reinterpret_cast<unsigned*>(at) = values_[i];
      if (valid == 1) *at = detail::from_bits<T>(values_[i]);
    });
  }

  /// The element at a cell of a fragment of the same shape.
  WARPLINE_DEVICE float operator[](cell at) const {
    return warpline::convert<float>(
        detail::from_bits<T>(values_[at.index / 2] >> (at.index % 2 * 16)));
  }

 private:
  friend access;
  WARPLINE_DEVICE explicit packed_fragment(int rank) : rank_(rank) {}

  WARPLINE_DEVICE static unsigned rounded(float first, float second) {
    if constexpr (::cuda::std::is_same_v<T, __half>) {
      return detail::from_bits<unsigned>(__floats2half2_rn(first, second));
    } else {
      return detail::from_bits<unsigned>(__floats2bfloat162_rn(first, second));
    }
  }

  WARPLINE_DEVICE void wait_if_in_flight() {
    if (in_flight_) ptx::wgmma_wait<0>();
    in_flight_ = false;
  }

  WARPLINE_DEVICE static void expect_aligned(const T* array, int64_t pitch,
                                             detail::call_site site) {
    detail::expect(
        detail::is_aligned(array, 16) && pitch % 8 == 0, site,
        "a fragment's array and its pitch, here {} elements, must be multiples of 16 bytes", pitch);
  }

  WARPLINE_DEVICE int row(int own_row) const { return access::row(*this, own_row); }

  WARPLINE_DEVICE static constexpr int pair_at(int own_row, int column) {
    return (own_row / 2 * per_slab) + (column / 4) + (own_row % 2);
  }

  /// Calls `move(pair's number, its address, how many elements from there on are valid)`.
  template <class Pointer, class Move>
  WARPLINE_DEVICE void each_pair(Pointer array, int64_t pitch, int valid_rows, int valid_columns,
                                 Move move) const {
    const int own_column = (rank_ & 3) * 2;
#pragma unroll
    for (int r = 0; r < 2 * slabs; ++r) {
      const Pointer first = array + (row(r) * pitch) + own_column;
#pragma unroll
      for (int column = 0; column < columns; column += 8) {
        const int valid = valid_columns == columns ? 2 : valid_columns - own_column - column;
        move(pair_at(r, column), first + column, row(r) < valid_rows ? valid : 0);
      }
    }
  }

  /// This lane and the one `distance` away hold two registers each. Swaps the lower lane's `second`
  /// with the upper lane's `first`.
  WARPLINE_DEVICE void exchange(unsigned& first, unsigned& second, int distance) const {
    const bool upper = (rank_ & distance) != 0;
    const unsigned got =
        detail::from_partner(detail::whole_warp{}, ptx::select(upper, first, second), distance);
    first = ptx::select(upper, got, first);
    second = ptx::select(upper, second, got);
  }

  /// A row's four lanes transpose their pairs, so that each stores 16 bytes. Stores of single pairs
  /// fill half a sector each, and take several times as long.
  WARPLINE_DEVICE void store_vectors(T* to, int64_t pitch, int valid_rows) const {
#pragma unroll
    for (int r = 0; r < 2 * slabs; ++r) {
      T* const first = to + (row(r) * pitch) + ((rank_ & 3) * 8);
#pragma unroll
      for (int column = 0; column + 32 <= columns; column += 32) {
        vec<unsigned> pairs;
#pragma unroll
        for (int i = 0; i < 4; ++i) pairs[i] = values_[pair_at(r, column + (8 * i))];
        exchange(pairs[0], pairs[1], 1);
        exchange(pairs[2], pairs[3], 1);
        exchange(pairs[0], pairs[2], 2);
        exchange(pairs[1], pairs[3], 2);
        if (row(r) < valid_rows) *reinterpret_cast<vec<unsigned>*>(first + column) = pairs;
      }
    }
  }

  template <class View>
  WARPLINE_DEVICE static View same_shape(View view) {
    static_assert(View::rows == rows && View::columns == columns &&
                      ::cuda::std::is_same_v<typename View::value_type, T>,
                  "warpline: a fragment and its tile have the same shape and element type");
    return view;
  }

  unsigned values_[slabs * per_slab];
  int rank_;
  mutable bool in_flight_ = false;
};

/// `from` rounded to `T`.
template <class T, int Warps, int Rows, int Columns>
WARPLINE_DEVICE packed_fragment<T, fragment<Warps, Rows, Columns>> pack(
    const fragment<Warps, Rows, Columns>& from) {
  return packed_fragment<T, fragment<Warps, Rows, Columns>>(from);
}

/// `column_piece` of a packed fragment.
template <int Width, class T, int Warps, int Rows, int Columns>
WARPLINE_DEVICE auto column_piece(const packed_fragment<T, fragment<Warps, Rows, Columns>>& from,
                                  int index) {
  return detail::fragment_access::piece<packed_fragment<T, fragment<Warps, Rows, Width>>,
                                        Width / 4>(from, index);
}

WARPLINE_END
