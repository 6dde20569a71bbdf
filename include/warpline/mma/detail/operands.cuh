// The kinds of operand, the rules for a product of two, and their parts.
#pragma once

#include <warpline/mma/sparse.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Matrix>
inline constexpr bool in_registers = false;
template <class T, class Fragment>
inline constexpr bool in_registers<packed_fragment<T, Fragment>> = true;

template <class Matrix>
inline constexpr bool is_sparse = false;
template <class Values, int Warps>
inline constexpr bool is_sparse<sparse_operand<Values, Warps>> = true;

/// Whether K runs down the columns of its tile.
template <class Matrix>
inline constexpr bool lies_across = false;
template <class Tile, int Rows, int Columns>
inline constexpr bool lies_across<matrix_view<Tile, Rows, Columns, true>> = true;
template <class Values, int Warps>
inline constexpr bool lies_across<sparse_operand<Values, Warps>> = lies_across<Values>;

template <class View>
inline constexpr int swizzle_of = 0;
template <class Tile, int Rows, int Columns, bool Transposed>
inline constexpr int swizzle_of<matrix_view<Tile, Rows, Columns, Transposed>> =
    layout_of<Tile>::swizzle;

/// Whether these are operands at all. If not, it says why, and the caller compiles nothing more.
template <class A, class B>
WARPLINE_DEVICE constexpr bool are_operands() {
  constexpr bool left = in_shared_memory<A> || in_registers<A> || is_sparse<A>;
  static_assert(left,
                "warpline: a product's left operand is a swizzled tile, a view of one, or a packed "
                "fragment; round sums with pack<T>");
  static_assert(!is_sparse<B>,
                "warpline: only a product's left operand can be sparse; compute the transposed "
                "product");
  static_assert(in_shared_memory<B> || is_sparse<B>,
                "warpline: a product's right operand cannot come from registers; store it to a "
                "swizzled tile, or compute the transposed product");
  return left && in_shared_memory<B>;
}

// From here on `B` is the right operand transposed, so that K runs along the rows of `A` and `B`.

/// Whether the tensor cores have this product. If not, it says why in the same way.
template <class Sum, class A, class B>
WARPLINE_DEVICE constexpr bool is_product() {
  using traits = mma_traits<typename A::value_type, typename B::value_type>;
  static_assert(traits::exists,
                "warpline: both operands of a product have the same element type, or are both fp8, "
                "or both 8-bit integers");
  constexpr bool sums = ::cuda::std::is_same_v<typename Sum::value_type, typename traits::sum>;
  static_assert(sums,
                "warpline: products of integers are summed in a fragment of int, those of doubles "
                "in one of double, and the others in one of float; mma_traits<T>::sum names it");
  constexpr bool order = traits::any_order || !(lies_across<A> || lies_across<B>);
  static_assert(
      order,
      "warpline: K runs along the rows of a tf32 or 8-bit tile, so a product is a times "
      "transposed(b); load a transposed a into a packed_fragment, and store b transposed");
  constexpr bool shapes =
      A::rows == Sum::rows && B::rows == Sum::columns && A::columns == B::columns;
  static_assert(shapes,
                "warpline: a product is rows x K times K x columns; use submatrix and transposed");
  static_assert(
      A::columns % traits::depth == 0,
      "warpline: a product's K is a multiple of 16, or of 8 for tf32 and double, or of 32 "
      "for the 8-bit types");
  if constexpr (in_registers<A> || is_sparse<A>) {
    static_assert(A::warps == Sum::warps,
                  "warpline: an operand in registers belongs to the accumulator's own warps");
  }
  static_assert(!is_sparse<A> || lies_across<B> || swizzle_of<B> >= 64,
                "warpline: the right operand of a sparse product has a swizzle of 64 or 128 bytes");
  return traits::exists && sums && order && shapes;
}

/// The registers of `a` for one slab and the columns from `k`.
template <class A>
WARPLINE_DEVICE auto* registers_at(A& a, int slab, int k) {
  return fragment_access::values(a) +
         (((slab * A::columns) + k) / (2 * packing<typename A::value_type>::per_word));
}

/// The values that an operand stores.
template <class A>
WARPLINE_DEVICE auto& stored(A& a) {
  if constexpr (is_sparse<::cuda::std::remove_const_t<A>>) {
    return sparse_access::values(a);
  } else {
    return a;
  }
}

/// Calls `visit(registers)` for whatever an operand keeps in registers.
template <class A, class Visit>
WARPLINE_DEVICE void each_in_registers(A& a, Visit visit) {
  using plain = ::cuda::std::remove_const_t<A>;
  if constexpr (is_sparse<plain>) {
    detail::each_in_registers(sparse_access::values(a), visit);
    visit(sparse_access::pattern(a));
  } else if constexpr (in_registers<plain>) {
    visit(a);
  }
}

/// The `Rows` x `Depth` elements of an operand from (row, k).
template <int Rows, int Depth, class A>
WARPLINE_DEVICE auto part_of(const A& a, int row, int k) {
  if constexpr (is_sparse<A>) {
    auto part = sparse_access::make<A::warps>(
        detail::part_of<Rows, Depth / 2>(sparse_access::values(a), row, k / 2),
        fragment_access::rank(sparse_access::pattern(a)));
    constexpr int words = Depth / 64;
#pragma unroll
    for (int i = 0; i < Rows / (16 * A::warps) * words; ++i) {
      sparse_access::word(part, i / words, i % words * 64) =
          sparse_access::word(a, (row / (16 * A::warps)) + (i / words), k + (i % words * 64));
    }
    return part;
  } else if constexpr (in_registers<A>) {
    using T = typename A::value_type;
    auto part =
        fragment_access::uninitialised<packed_fragment<T, fragment<A::warps, Rows, Depth>>>(a);
    constexpr int per_slab = Depth / (2 * packing<T>::per_word);
#pragma unroll
    for (int i = 0; i < Rows / (16 * A::warps) * per_slab; ++i) {
      fragment_access::values(part)[i] =
          detail::registers_at(a, (row / (16 * A::warps)) + (i / per_slab), k)[i % per_slab];
    }
    return part;
  } else {
    return view_access::part<Rows, Depth>(a, row, k);
  }
}

}  // namespace detail
WARPLINE_END
