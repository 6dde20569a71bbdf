// Left operands with 2:4 sparsity: at most two of every four neighbours in a row are not zero.
//
// Those two are stored, and four bits of a pattern say where they belong:
//
//     dense     0 a 0 b | c d 0 0 | 0 0 0 e
//     values      a   b | c d     | 0     e
//     places      1   3 | 0 1     | 0     3     two bits each, the first in the lower two
//
// The pattern of 16 rows by 64 columns is 32 words, one for each lane, as the tensor cores read it.
#pragma once

#include <warpline/mma/packed.cuh>

WARPLINE_BEGIN

/// The pattern of `Rows` x `Columns` elements, which are multiples of 16 and 64. An array of
/// patterns likewise has a row of words for every 16 rows, and 32 words for every 64 columns.
template <int Rows, int Columns>
using pattern_tile = tile<unsigned, Rows / 16, Columns / 2>;

/// The words in the pattern of `rows` x `columns` elements. For one row, that is its pitch.
WARPLINE_HOST_DEVICE constexpr int64_t pattern_words(int64_t rows, int64_t columns) {
  return ((rows + 15) / 16) * ((columns + 63) / 64) * 32;
}

/// The values that a sparse row of `columns` elements stores.
WARPLINE_HOST_DEVICE constexpr int64_t sparse_columns(int64_t columns) {
  return (columns + 3) / 4 * 2;
}

/// Where four elements have their bits in a pattern: from `bit` on, in the word at `row` and
/// `column`.
struct pattern_place {
  int64_t row;
  int64_t column;
  int bit;
};

/// The place for the four elements around (row, column) of a dense matrix of `T`.
template <class T>
WARPLINE_HOST_DEVICE constexpr pattern_place place_in_pattern(int64_t row, int64_t column) {
  static_assert(mma_traits<T>::exists && mma_traits<T>::has_sparse,
                "warpline: a sparse operand holds half, bfloat16, fp8, int8_t or uint8_t");
  const auto lower = static_cast<int>(row / 8 % 2);
  const auto four = static_cast<int>(column % 64 / 4);
  const int64_t first = (column / 64 * 32) + (row % 8 * 4);
  if (sizeof(T) == 2) return {row / 16, first + (four / 4), (16 * lower) + (four % 4 * 4)};
  return {row / 16, first + (four / 8 * 2) + lower, four % 8 * 4};
}

namespace detail {
struct sparse_access;

template <int Count>
class pattern_registers : operand_registers<unsigned, Count> {
  friend struct fragment_access;
  WARPLINE_DEVICE explicit pattern_registers(int rank) : operand_registers<unsigned, Count>(rank) {}
};
}  // namespace detail

/// A left operand for `Warps` warps, of which `Values` holds half the columns. Get it from
/// `sparse`. Its pattern is in registers, so it waits for a product as a `packed_fragment` does.
template <class Values, int Warps>
class sparse_operand {
 public:
  using value_type = typename Values::value_type;      ///< The type of an element.
  static constexpr int warps = Warps;                  ///< How many warps hold its pattern.
  static constexpr int rows = Values::rows;            ///< Of the dense matrix.
  static constexpr int columns = 2 * Values::columns;  ///< Of the dense matrix.

  static_assert(mma_traits<value_type>::has_sparse,
                "warpline: a sparse operand holds half, bfloat16, fp8, int8_t or uint8_t");
  static_assert(columns % 64 == 0 && rows % (16 * Warps) == 0,
                "warpline: a sparse operand has a multiple of 32 columns of values, and of 16 rows "
                "for each of its warps");

 private:
  friend struct detail::sparse_access;
  WARPLINE_DEVICE sparse_operand(const Values& values, int rank)
      : values_(values), pattern_(detail::fragment_access::of_rank<decltype(pattern_)>(rank)) {}

  Values values_;
  detail::pattern_registers<rows / (16 * Warps) * (columns / 64)> pattern_;
};

namespace detail {

struct sparse_access {
  template <int Warps, class Values>
  WARPLINE_DEVICE static auto make(const Values& values, int rank) {
    return sparse_operand<Values, Warps>(values, rank);
  }
  template <class Sparse>
  WARPLINE_DEVICE static auto& values(Sparse& a) {
    return a.values_;
  }
  template <class Sparse>
  WARPLINE_DEVICE static auto& pattern(Sparse& a) {
    return a.pattern_;
  }
  /// The word for one slab and the 64 columns around `k`.
  template <class Sparse>
  WARPLINE_DEVICE static auto& word(Sparse& a, int slab, int k) {
    return fragment_access::values(a.pattern_)[((slab * Sparse::columns) + k) / 64];
  }
};

}  // namespace detail

/// The warp or warpgroup `group` calls it. Returns the operand that has the `values` of a tile, a
/// view or a packed fragment, and reads its places from the dense (row, column) of `pattern` on.
/// Those are multiples of 16 and 64. Zero bits, as past a source's edge, mean the places 0 and 1.
template <class Group, class Values, int Down, int Words>
WARPLINE_DEVICE auto sparse(const Group& group, const Values& values,
                            const tile<unsigned, Down, Words>& pattern, int row = 0, int column = 0,
                            WARPLINE_SITE) {
  constexpr int warps = detail::group_traits<Group>::threads == 128 ? 4 : 1;
  const int rank = detail::rank_for_fragment<warps>(group);
  auto a = detail::sparse_access::make<warps>(detail::as_matrix(values), rank);
  using operand = decltype(a);
  static_assert(operand::rows <= 16 * Down && operand::columns <= 2 * Words,
                "warpline: a sparse operand's pattern_tile covers its dense rows and columns");
  detail::expect(
      row >= 0 && row % 16 == 0 && row + operand::rows <= 16 * Down && column >= 0 &&
          column % 64 == 0 && column + operand::columns <= 2 * Words,
      site, "a pattern at ({}, {}) must start at multiples of (16, 64) and end within its tile",
      row, column);
  const unsigned* const own = &pattern((row / 16) + (rank / 32), (column / 2) + (rank % 32));
#pragma unroll
  for (int slab = 0; slab < operand::rows / (16 * warps); ++slab) {
#pragma unroll
    for (int k = 0; k < operand::columns; k += 64) {
      // A second place of 0 is undefined, so it becomes 1.
      const unsigned bits = own[(slab * warps * Words) + (k / 2)];
      detail::sparse_access::word(a, slab, k) = bits | (~(bits >> 1) & ~bits & 0x44444444U);
    }
  }
  return a;
}

WARPLINE_END
