// One matrix product as instructions: wgmma for a warpgroup on sm_90a, and mma.sync otherwise.
#pragma once

#include <warpline/mma/packed.cuh>
#include <warpline/ptx/wgmma.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Matrix>
inline constexpr bool in_registers = false;
template <class T, class Fragment>
inline constexpr bool in_registers<packed_fragment<T, Fragment>> = true;

/// Whether these are operands at all. If not, it says why, and the caller compiles nothing more.
template <class A, class B>
WARPLINE_DEVICE constexpr bool are_operands() {
  constexpr bool left = in_shared_memory<A> || in_registers<A>;
  static_assert(left,
                "warpline: a product's left operand is a swizzled tile, a view of one, or a packed "
                "fragment; round sums with pack<T>");
  static_assert(in_shared_memory<B>,
                "warpline: a product's right operand cannot come from registers; store it to a "
                "swizzled tile, or compute the transposed product");
  return left && in_shared_memory<B>;
}

template <class Matrix>
inline constexpr bool is_bfloat =
    ::cuda::std::is_same_v<typename Matrix::value_type, __nv_bfloat16>;

template <class Fragment>
WARPLINE_DEVICE void pin_registers(Fragment& f) {
  auto& values = fragment_access::values(f);
  // nvcc does not always unroll a range-based loop, and the values would then live in memory.
#pragma unroll
  for (size_t i = 0; i < sizeof(values) / 4; ++i) ptx::pin(values[i]);
}

/// Goes between a wgmma and the code that reads its sums, and between that code and the next wgmma.
template <class Fragment>
WARPLINE_DEVICE void renew_registers(Fragment& f) {
#pragma unroll
  for (int i = 0; i < Fragment::size; ++i) ptx::renew(fragment_access::values(f)[i]);
}

/// The registers of `a` for one slab and the 16 columns from `k`.
template <class A>
WARPLINE_DEVICE const unsigned* registers_at(const A& a, int slab, int k) {
  return fragment_access::values(a) + (((slab * A::columns) + k) / 4);
}

// From here on `b` is the right operand transposed, so that K runs along the rows of `a` and `b`.

template <class Sum, class A, class B>
WARPLINE_DEVICE void require_product(const A&, const B&) {
  static_assert(::cuda::std::is_same_v<typename A::value_type, typename B::value_type>,
                "warpline: both operands of a product have the same element type");
  static_assert(A::rows == Sum::rows && B::rows == Sum::columns && A::columns == B::columns,
                "warpline: a product is rows x K times K x columns; use submatrix and transposed");
  static_assert(A::columns % 16 == 0, "warpline: a product's K is a multiple of 16");
  if constexpr (in_registers<A>) {
    static_assert(A::warps == Sum::warps,
                  "warpline: an operand in registers belongs to the accumulator's own warps");
  }
}

/// Loads the 16 columns from `k` of `a`, for each slab of `sum`.
template <int Slabs, class Sum, class A>
WARPLINE_DEVICE void load_left_step(unsigned (&left)[Slabs][4], const Sum& sum, const A& a, int k) {
#pragma unroll
  for (int slab = 0; slab < Slabs; ++slab) {
    if constexpr (in_registers<A>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) left[slab][i] = detail::registers_at(a, slab, k)[i];
    } else {
      view_access::load_left(left[slab], a, fragment_access::slab_row(sum, slab), k,
                             fragment_access::lane(sum));
    }
  }
}

/// Adds to the 16 columns from `n` of `sum`, or to its last 8.
template <class T, class Sum, int Slabs>
WARPLINE_DEVICE void multiply_step(Sum& sum, const unsigned (&left)[Slabs][4],
                                   const unsigned (&right)[4], int n) {
  constexpr bool bfloat = ::cuda::std::is_same_v<T, __nv_bfloat16>;
#pragma unroll
  for (int slab = 0; slab < Slabs; ++slab) {
    float* const d = fragment_access::values(sum) + (((slab * Sum::columns) + n) / 2);
    ptx::mma<bfloat>(d, left[slab], right[0], right[1]);
    if (n + 8 < Sum::columns) ptx::mma<bfloat>(d + 4, left[slab], right[2], right[3]);
  }
}

template <class Sum, class A, class B>
WARPLINE_DEVICE void product_by_warps(Sum& sum, const A& a, B b) {
#pragma unroll
  for (int k = 0; k < A::columns; k += 16) {
    unsigned left[Sum::own_rows / 2][4];
    detail::load_left_step(left, sum, a, k);
#pragma unroll
    for (int n = 0; n < Sum::columns; n += 16) {
      unsigned right[4];
      view_access::load_right(right, b, n, k, fragment_access::lane(sum));
      detail::multiply_step<typename B::value_type>(sum, left, right, n);
    }
  }
}

/// Issues the product as one batch, and leaves it in flight.
template <class Sum, class A, class B>
WARPLINE_DEVICE void product_by_warpgroup(Sum& sum, A a, B b, bool add, call_site site) {
  using instruction = ptx::wgmma<Sum::columns>;
  if constexpr (in_registers<A>) detail::pin_registers(a);
  if (add) detail::pin_registers(sum);
  ptx::wgmma_fence();  // It must not overtake ordinary writes to its registers.
#pragma unroll
  for (int k = 0; k < A::columns; k += 16) {
    const uint64_t right = view_access::descriptor(b, 0, k, site);
#pragma unroll
    for (int slab = 0; slab < Sum::own_rows / 2; ++slab) {
      float* const d = fragment_access::values(sum) + (slab * Sum::columns / 2);
      if constexpr (in_registers<A>) {
        instruction::template issue<is_bfloat<B>, false, B::is_transposed>(
            d, detail::registers_at(a, slab, k), right, add || k > 0);
      } else {
        instruction::template issue<is_bfloat<B>, A::is_transposed, B::is_transposed>(
            d, view_access::descriptor(a, 64 * slab, k, site), right, add || k > 0);
      }
    }
  }
  ptx::wgmma_commit();
}

}  // namespace detail
WARPLINE_END
