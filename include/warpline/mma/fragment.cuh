// Matrices in registers, spread over a warp or a warpgroup as the tensor cores hold them.
//
// Each warp holds slabs of 16 rows. In every 8 columns of a slab, a lane has four elements:
//
//     column    0  1     2  3     4  5     6  7
//     row 0   | lane 0 | lane 1 | lane 2 | lane 3 |    each lane's elements 0 and 1
//     row 1   | lane 4 | lane 5 | lane 6 | lane 7 |
//     ...
//     row 7   | 28     | 29     | 30     | 31     |
//     row 8   | lane 0 | lane 1 | lane 2 | lane 3 |    each lane's elements 2 and 3
//     ...
//     row 15  | 28     | 29     | 30     | 31     |
//
// The next 8 columns are elements 4 to 7, and so on, and then comes the warp's next slab. In a
// warpgroup, warp w has rows 16 w to 16 w + 15 of every 64.
#pragma once

#include <cuda/std/array>

#include <warpline/group/for_each.cuh>

WARPLINE_BEGIN
namespace detail {

struct fragment_access {
  template <class Fragment>
  WARPLINE_DEVICE static auto& values(Fragment& f) {
    return f.values_;
  }

  template <class Fragment>
  WARPLINE_DEVICE static unsigned lane(const Fragment& f) {
    return f.rank_ & 31;
  }

  /// The first of the calling warp's 16 rows in slab number `slab`.
  template <class Fragment>
  WARPLINE_DEVICE static int slab_row(const Fragment& f, int slab) {
    return (slab * 16 * Fragment::warps) + (Fragment::warps == 1 ? 0 : (f.rank_ >> 5) * 16);
  }

  template <class Fragment>
  WARPLINE_DEVICE static int row(const Fragment& f, int own_row) {
    return slab_row(f, own_row / 2) + (own_row % 2 * 8) + ((f.rank_ & 31) / 4);
  }

  /// Tells a packed fragment that a product in flight is reading it.
  template <class Packed>
  WARPLINE_DEVICE static void mark_in_flight(const Packed& f) {
    f.in_flight_ = true;
  }

  /// The thread's rank among those that hold `f`.
  template <class Fragment>
  WARPLINE_DEVICE static int rank(const Fragment& f) {
    return f.rank_;
  }

  /// Registers of the thread of that rank, with no values yet.
  template <class Registers>
  WARPLINE_DEVICE static Registers of_rank(int rank) {
    return Registers(rank);
  }

  /// A fragment of the same threads as `other`, with no values yet.
  template <class Fragment, class Other>
  WARPLINE_DEVICE static Fragment uninitialised(const Other& other) {
    return Fragment(other.rank_);
  }

  /// Column piece number `index` of `from`. A thread has `PerSlab` of its registers in each slab.
  template <class Piece, int PerSlab, class Whole>
  WARPLINE_DEVICE static Piece piece(const Whole& from, int index) {
    static_assert(Whole::columns % Piece::columns == 0,
                  "warpline: the pieces must divide the fragment's columns");
    constexpr int pieces = Whole::columns / Piece::columns;
    Piece cut(from.rank_);
#pragma unroll
    for (int i = 0; i < PerSlab * Piece::rows / (16 * Piece::warps); ++i)
      cut.values_[i] = from.values_[(((i / PerSlab * pieces) + index) * PerSlab) + (i % PerSlab)];
    return cut;
  }
};

template <int Warps, class Group>
WARPLINE_DEVICE int rank_for_fragment(const Group& group) {
  static_assert(group_traits<Group>::threads == Warps * warp_size,
                "warpline: a fragment needs a group of exactly its own warps, 1 or 4");
  static_assert(first_warp_of<Group> % Warps == 0,
                "warpline: a warpgroup starts at a warp whose number is a multiple of 4");
  return static_cast<int>(group.thread_rank());
}

}  // namespace detail

/// Where an element of a fragment lies: its `row` and `column` in the matrix, and its place in the
/// thread that holds it.
struct cell {
  int row;
  int column;
  int own_row;  ///< Its row's index among the thread's rows, as in `per_row`.
  int index;    ///< Its own index among the thread's elements.
};

/// A `Rows` x `Columns` matrix of `T` in the registers of `Warps` warps, 1 or 4. Use it as
/// `warp_fragment` or `warpgroup_fragment`. Each row is shared by four neighbouring lanes.
template <int Warps, int Rows, int Columns, class T = float>
class fragment {
  static_assert(
      detail::is_one_of<T, float, int, double>,
      "warpline: a fragment holds sums, which are float, int or double; pack<T> rounds it");
  static_assert(Warps == 1 || Warps == 4, "warpline: a fragment belongs to 1 warp or to 4");
  static_assert(Rows > 0 && Rows % (16 * Warps) == 0,
                "warpline: a fragment has a multiple of 16 rows for each of its warps");
  static_assert(Columns >= 8 && Columns <= 256 && Columns % 8 == 0,
                "warpline: a fragment's columns are a multiple of 8 from 8 to 256");

 public:
  using value_type = T;                    ///< The type of an element.
  static constexpr int warps = Warps;      ///< How many warps hold it.
  static constexpr int rows = Rows;        ///< Of the whole matrix.
  static constexpr int columns = Columns;  ///< Of the whole matrix.

  /// How many rows a thread has a share of.
  static constexpr int own_rows = Rows / (8 * Warps);
  /// How many elements a thread holds.
  static constexpr int size = own_rows * Columns / 4;

  /// A value for each of the thread's rows.
  using per_row = ::cuda::std::array<T, own_rows>;

  /// Every element is `value`. `group` is the warp or the warpgroup.
  template <class Group>
  WARPLINE_DEVICE explicit fragment(const Group& group, T value = 0)
      : fragment(detail::rank_for_fragment<Warps>(group)) {
    each([&](T& x, cell) { x = value; });
  }

  /// The row of the matrix that is the thread's row number `own_row`.
  WARPLINE_DEVICE int row(int own_row) const {
    return detail::fragment_access::row(*this, own_row);
  }

  /// The element at a cell of a fragment of the same shape.
  WARPLINE_DEVICE T operator[](cell at) const { return values_[at.index]; }

  /// Calls `visit(element, cell)` for each of the thread's elements.
  template <class Visit>
  WARPLINE_DEVICE void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < size; ++i) visit(values_[i], place(i));
  }
  template <class Visit>
  WARPLINE_DEVICE void each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < size; ++i) visit(values_[i], place(i));
  }

  /// Sets each row to `value` from column `end(row)` on. It takes fewer registers than `each`
  /// would.
  template <class End>
  WARPLINE_DEVICE void mask(End end, T value) {
    int kept[own_rows];
#pragma unroll
    for (int r = 0; r < own_rows; ++r) kept[r] = end(row(r)) - own_column();
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (column_offset(i) >= kept[place(i).own_row]) values_[i] = value;
    }
  }

  /// Each of the thread's rows reduced by `op`, which must be commutative. Whole warps call it.
  template <class Op>
  WARPLINE_DEVICE per_row reduce_rows(Op op) const {
    return combine_shares(reduce_shares(op), op);
  }

  /// The first half of `reduce_rows`: reduces the thread's own share of each row, with no shuffle.
  /// A loop can accumulate these, and call `combine_shares` once at its end.
  template <class Op>
  WARPLINE_DEVICE per_row reduce_shares(Op op) const {
    T chains[own_rows][2];  // Two for each row, to halve the chain of dependent steps.
#pragma unroll
    for (int i = 0; i < size; ++i) {
      T& chain = chains[place(i).own_row][i % 2];
      chain = i % (Columns / 2) < 4 ? values_[i] : op(chain, values_[i]);
    }
    per_row shares;
#pragma unroll
    for (int r = 0; r < own_rows; ++r) shares[r] = op(chains[r][0], chains[r][1]);
    return shares;
  }
  /// The second half of `reduce_rows`: combines the results of the four lanes that hold each row.
  /// Whole warps call it.
  template <class Op>
  WARPLINE_DEVICE static per_row combine_shares(per_row shares, Op op) {
#pragma unroll
    for (int distance = 1; distance < 4; distance *= 2) {
#pragma unroll
      for (int r = 0; r < own_rows; ++r)
        shares[r] = op(shares[r], detail::from_partner(detail::whole_warp{}, shares[r], distance));
    }
    return shares;
  }

 private:
  friend struct detail::fragment_access;

  WARPLINE_DEVICE explicit fragment(int rank) : rank_(rank) {}

  /// Where the thread's element `i` lies, as drawn at the top of this file.
  WARPLINE_DEVICE cell place(int i) const {
    const int own_row = (i / (Columns / 2) * 2) + (i / 2 % 2);
    return {row(own_row), column_offset(i) + own_column(), own_row, i};
  }
  WARPLINE_DEVICE static constexpr int column_offset(int i) {
    return (i % (Columns / 2) / 4 * 8) + (i % 2);
  }
  WARPLINE_DEVICE int own_column() const { return (rank_ & 3) * 2; }

  T values_[size];
  int rank_;
};

/// A `fragment` in one warp. `Rows` is a multiple of 16, and `Columns` of 8, up to 256.
template <int Rows, int Columns, class T = float>
using warp_fragment = fragment<1, Rows, Columns, T>;

/// A `fragment` in a warpgroup. `Rows` is a multiple of 64, and `Columns` of 8, up to 256.
template <int Rows, int Columns, class T = float>
using warpgroup_fragment = fragment<4, Rows, Columns, T>;

/// Piece number `index` of `from`, cut into pieces of `Width` columns. To stay in registers,
/// `index` must be a constant once loops are unrolled.
template <int Width, int Warps, int Rows, int Columns, class T>
WARPLINE_DEVICE auto column_piece(const fragment<Warps, Rows, Columns, T>& from, int index) {
  return detail::fragment_access::piece<fragment<Warps, Rows, Width, T>, Width / 2>(from, index);
}

WARPLINE_END
