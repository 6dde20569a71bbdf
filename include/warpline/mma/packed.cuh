// Fragments in an operand's type: left operands in registers, and results on their way to memory.
#pragma once

#include <warpline/mma/detail/operand_registers.cuh>
#include <warpline/mma/detail/packing.cuh>
#include <warpline/mma/view.cuh>

WARPLINE_BEGIN

/// A `Fragment` whose elements are `T`, any type that the tensor cores multiply. It can be the left
/// operand of a product, or be stored. Its `warps`, `rows` and `columns` are those of `Fragment`.
///
/// Assigning to it or destroying it first waits for the warpgroup's products, if one that was left
/// in flight has it as its operand. Copying it never waits.
template <class T, class Fragment>
class packed_fragment : detail::operand_registers<typename detail::packing<T>::word,
                                                  Fragment::size / detail::packing<T>::per_word> {
  static_assert(mma_traits<T>::exists,
                "warpline: a packed fragment holds half or bfloat16, or wl::tf32 (not float), fp8, "
                "int8_t, uint8_t or double");
  using access = detail::fragment_access;
  using views = detail::view_access;
  using layout = detail::packing<T>;
  using word = typename layout::word;
  static_assert(Fragment::columns % layout::per_chunk == 0,
                "warpline: a packed fragment of an 8-bit type has a multiple of 16 columns");
  static constexpr int slabs = Fragment::own_rows / 2;
  static constexpr int per_word = layout::per_word;
  static constexpr int chunks = Fragment::columns / layout::per_chunk;
  static constexpr int per_slab = 2 * chunks;
  using registers = detail::operand_registers<word, slabs * per_slab>;
  using registers::rank_;
  using registers::values_;

 public:
  using value_type = T;  ///< The type of an element.
  static constexpr int warps = Fragment::warps;
  static constexpr int rows = Fragment::rows;
  static constexpr int columns = Fragment::columns;

  /// Whole warps call it. Rounds each element of `from` to nearest. The 8-bit types saturate.
  WARPLINE_DEVICE explicit packed_fragment(const Fragment& from) : registers(access::rank(from)) {
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i)
      values_[i] = layout::packed(i, [&](int j) { return access::values(from)[j]; }, rank_);
  }

  /// `*this = pack<T>(from)` without the copy, which costs an instruction for each register on
  /// sm_90a. It waits as assignment does. `from` belongs to the same threads.
  WARPLINE_DEVICE void repack(const Fragment& from) {
    this->wait_if_in_flight();
    const auto after_the_wait = [&](int j) {  // No register may be written before it.
      auto x = access::values(from)[j];
      if (j % 2 == 0) ptx::pin(x);
      return x;
    };
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i)
      values_[i] = layout::packed(i, after_the_wait, rank_);
  }

  /// Collective. Loads a tile or a view of the same shape, which may be `transposed`.
  template <class Group, class Matrix>
  WARPLINE_DEVICE packed_fragment(const Group& group, const Matrix& matrix)
      : registers(detail::rank_for_fragment<warps>(group)) {
    const auto from = same_shape(detail::as_matrix(matrix));
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) {
      if (moves_in_blocks<decltype(from)> && i % per_slab < per_slab / 4 * 4) {
        if constexpr (moves_in_blocks<decltype(from)>) {
          if (i % per_slab % 4 == 0)
            views::load_left(values_ + i, from, slab_row(i), chunk_column(i), access::lane(*this));
        }
      } else {
        values_[i] = 0;
#pragma unroll
        for (int k = 0; k < per_word; ++k)
          values_[i] = layout::with_element(values_[i], k, *element_in(from, i, k));
      }
    }
  }

  /// Loads the first `valid_rows` x `valid_columns` from a row-major array in any memory, and zeros
  /// beyond them. `from` and the pitch in bytes are multiples of 16.
  template <class Group>
  WARPLINE_DEVICE packed_fragment(const Group& group, const T* from, int valid_rows,
                                  int valid_columns, int64_t pitch, WARPLINE_SITE)
      : registers(detail::rank_for_fragment<warps>(group)) {
    expect_aligned(from, pitch, site);
    const auto load = [&](int i, const T* at, int valid) {
      values_[i] = 0;
      if constexpr (per_word == 1) {
        if (valid > 0) values_[i] = layout::with_element(0, 0, *at);
      } else {
        if (valid >= per_word) values_[i] = *reinterpret_cast<const word*>(at);
        if (valid > 0 && valid < per_word) values_[i] = first_elements(at, valid);
      }
    };
    if (valid_columns >= columns) {
      each_word(from, pitch, valid_rows, columns, load);  // The tests of columns fold away.
    } else {
      each_word(from, pitch, valid_rows, valid_columns, load);
    }
  }

  /// Fills each of the thread's registers with `make(cell)`, which returns its neighbouring
  /// elements from `at.row` and `at.column` on: a value of 4 bytes, or a double. `at.index` counts
  /// the registers.
  template <class Group, class Make>
  WARPLINE_DEVICE static packed_fragment from_registers(const Group& group, Make make) {
    static_assert(sizeof(make(cell{})) == sizeof(word),
                  "warpline: from_registers needs 4 bytes of elements at a time, or one double");
    packed_fragment f(detail::rank_for_fragment<warps>(group));
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) {
      const int own_row = (i / per_slab * 2) + (i % 2);
      f.values_[i] = detail::from_bits<word>(
          make(cell{f.row(own_row), chunk_column(i) + layout::lane_column(f.rank_), own_row, i}));
    }
    return f;
  }

  /// Whole warps call it. Writes their rows to a tile or a view of the same shape, which may
  /// be `transposed`, and synchronises nothing.
  template <class Matrix>
  WARPLINE_DEVICE void store(Matrix&& matrix) const {
    const auto to = same_shape(detail::as_matrix(matrix));
    constexpr bool flipped = decltype(to)::is_transposed;
    const unsigned lane = access::lane(*this);
#pragma unroll
    for (int i = 0; i < slabs * per_slab; ++i) {
      const int column = chunk_column(i);
      if constexpr (!moves_in_blocks<decltype(to)>) {
#pragma unroll
        for (int k = 0; k < per_word; ++k) *element_in(to, i, k) = layout::element(values_[i], k);
      } else if (WARPLINE_ARCH >= 900 && i % per_slab < per_slab / 4 * 4) {
        if (i % per_slab % 4 == 0)
          ptx::store_matrices<flipped>(views::left_address(to, slab_row(i), column, lane),
                                       values_ + i);
      } else {
        const unsigned offset = views::offset(to, slab_row(i) + (i % 2 * 8), column, lane / 4);
        *reinterpret_cast<unsigned*>(reinterpret_cast<char*>(views::start(to)) + offset +
                                     (lane % 4 * 4)) =
            flipped ? ptx::transpose_matrix(values_[i]) : values_[i];
      }
    }
  }

  /// Whole warps call it. Writes the elements within the first `valid_rows` x `valid_columns` to a
  /// row-major array in any memory. `to` and the pitch in bytes are multiples of 16.
  WARPLINE_DEVICE void store(T* to, int valid_rows, int valid_columns, int64_t pitch,
                             WARPLINE_SITE) const {
    expect_aligned(to, pitch, site);
    if constexpr (!layout::is_double && chunks % 4 == 0) {
      if (valid_columns >= columns) return store_vectors(to, pitch, valid_rows);
    }
    each_word(to, pitch, valid_rows, valid_columns, [&](int i, T* at, int valid) {
      if (valid >= per_word) *reinterpret_cast<word*>(at) = values_[i];
#pragma unroll
      for (int k = 0; k < per_word - 1; ++k) {
        if (k < valid && valid < per_word) at[k] = layout::element(values_[i], k);
      }
    });
  }

  /// The element at a cell of a fragment of the same shape, as a float or a double. The 8-bit types
  /// and `tf32` lack it, since their elements lie in other lanes.
  WARPLINE_DEVICE typename mma_traits<T>::sum operator[](cell at) const {
    static_assert(layout::in_place,
                  "warpline: packed 8-bit and tf32 elements lie in other lanes than their cells; "
                  "read them with load_fragment");
    const int i = at.index;
    if constexpr (layout::is_double) {
      return values_[(i / 4 * 4) + (i % 2 * 2) + (i / 2 % 2)];
    } else {
      return warpline::convert<float>(layout::element(values_[i / 2], i % 2));
    }
  }

 private:
  friend access;
  WARPLINE_DEVICE explicit packed_fragment(int rank) : registers(rank) {}

  /// Whether ldmatrix and stmatrix can move a view. They transpose only 16-bit elements.
  template <class View>
  static constexpr bool moves_in_blocks =
      sizeof(T) == 2 || (!layout::is_double && !View::is_transposed);

  WARPLINE_DEVICE static void expect_aligned(const T* array, int64_t pitch,
                                             detail::call_site site) {
    detail::expect(
        detail::is_aligned(array, 16) && pitch % vec<T>::size == 0, site,
        "a fragment's array and its pitch, here {} elements, must be multiples of 16 bytes", pitch);
  }

  /// A register with only its first `count` elements.
  WARPLINE_DEVICE static word first_elements(const T* from, int count) {
    const auto* const bits = reinterpret_cast<const detail::unsigned_of<sizeof(T)>*>(from);
    word w = bits[0];
#pragma unroll
    for (int k = 1; k < per_word - 1; ++k) w |= k < count ? word{bits[k]} << (8 * k) : 0;
    return w;
  }

  WARPLINE_DEVICE int row(int own_row) const { return access::row(*this, own_row); }

  // Where register `i` lies.
  WARPLINE_DEVICE int slab_row(int i) const { return access::slab_row(*this, i / per_slab); }
  WARPLINE_DEVICE static constexpr int chunk_column(int i) {
    return layout::chunk_column(i % per_slab / 2);
  }
  template <class View>
  WARPLINE_DEVICE auto* element_in(View view, int i, int k) const {
    const int column = chunk_column(i) + layout::lane_column(rank_) + k;
    return views::element(view, slab_row(i) + (i % 2 * 8), column / 8 * 8, access::lane(*this) / 4,
                          column % 8);
  }

  WARPLINE_DEVICE static constexpr int word_at(int own_row, int chunk) {
    return (own_row / 2 * per_slab) + (2 * chunk) + (own_row % 2);
  }

  /// Calls `move(register's number, its address, how many elements from there on are valid)`.
  template <class Pointer, class Move>
  WARPLINE_DEVICE void each_word(Pointer array, int64_t pitch, int valid_rows, int valid_columns,
                                 Move move) const {
    const int own_column = layout::lane_column(rank_);
#pragma unroll
    for (int r = 0; r < 2 * slabs; ++r) {
      const Pointer first = array + (row(r) * pitch) + own_column;
#pragma unroll
      for (int chunk = 0; chunk < chunks; ++chunk) {
        const int column = layout::chunk_column(chunk);
        const int valid = valid_columns == columns ? per_word : valid_columns - own_column - column;
        move(word_at(r, chunk), first + column, row(r) < valid_rows ? valid : 0);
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

  /// A row's four lanes transpose their registers, so that each stores 16 bytes. Stores of single
  /// registers fill half a sector each, and take several times as long.
  WARPLINE_DEVICE void store_vectors(T* to, int64_t pitch, int valid_rows) const {
#pragma unroll
    for (int r = 0; r < 2 * slabs; ++r) {
      T* const first = to + (row(r) * pitch) + ((rank_ & 3) * layout::per_chunk);
#pragma unroll
      for (int chunk = 0; chunk < chunks; chunk += 4) {
        vec<unsigned> words;
#pragma unroll
        for (int i = 0; i < 4; ++i) words[i] = values_[word_at(r, chunk + i)];
        exchange(words[0], words[1], 1);
        exchange(words[2], words[3], 1);
        exchange(words[0], words[2], 2);
        exchange(words[1], words[3], 2);
        if (row(r) < valid_rows)
          *reinterpret_cast<vec<unsigned>*>(first + layout::chunk_column(chunk)) = words;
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
};

/// Whole warps call it. `from` rounded to `T`. The 8-bit types saturate, as in `round_to`.
template <class T, int Warps, int Rows, int Columns, class Sum>
WARPLINE_DEVICE packed_fragment<T, fragment<Warps, Rows, Columns, Sum>> pack(
    const fragment<Warps, Rows, Columns, Sum>& from) {
  return packed_fragment<T, fragment<Warps, Rows, Columns, Sum>>(from);
}

/// `column_piece` of a packed fragment.
template <int Width, class T, int Warps, int Rows, int Columns, class Sum>
WARPLINE_DEVICE auto column_piece(
    const packed_fragment<T, fragment<Warps, Rows, Columns, Sum>>& from, int index) {
  return detail::fragment_access::piece<packed_fragment<T, fragment<Warps, Rows, Width, Sum>>,
                                        Width / (2 * detail::packing<T>::per_word)>(from, index);
}

WARPLINE_END
