// What the tensor cores can do with each pair of element types.
#pragma once

#include <warpline/core/tf32.cuh>

WARPLINE_BEGIN

/// The facts of a product whose left operand has elements `A`, and its right one `B`.
template <class A, class B = A>
struct mma_traits {
  /// Whether the tensor cores have this product. Each of half, bfloat16, `tf32` and double pairs
  /// with itself. The two fp8 types mix, and so do `int8_t` and `uint8_t`.
  static constexpr bool exists = (::cuda::std::is_same_v<A, B> &&
                                  (detail::is_half<A> || detail::is_one_of<A, tf32, double>)) ||
                                 (detail::is_fp8<A> && detail::is_fp8<B>) ||
                                 (detail::is_int8<A> && detail::is_int8<B>);

  /// The element of its sums: `int` for integers, double for double, and otherwise float.
  using sum = ::cuda::std::conditional_t<
      detail::is_int8<A>, int,
      ::cuda::std::conditional_t<::cuda::std::is_same_v<A, double>, double, float>>;

  /// K is a multiple of this, which one instruction takes.
  static constexpr int depth = sizeof(A) == 8 ? 8 : static_cast<int>(32 / sizeof(A));

  /// Whether an operand's tile may have K down its columns. Otherwise K runs along its rows.
  static constexpr bool any_order = sizeof(A) == 2 || sizeof(A) == 8;

  /// Whether the left operand may be `sparse`.
  static constexpr bool has_sparse = sizeof(A) <= 2;

  /// Whether the tensor cores keep too few bits of a long sum, so that it needs a
  /// `promoting_accumulator`.
  static constexpr bool has_narrow_sums = detail::is_fp8<A>;
};

WARPLINE_END
