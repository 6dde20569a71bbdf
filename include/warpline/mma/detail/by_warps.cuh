// One matrix product as mma.sync instructions. `b` is the right operand transposed.
#pragma once

#include <warpline/mma/detail/operands.cuh>

WARPLINE_BEGIN
namespace detail {

/// Where ptxas has an fp8 mma.sync of its own. Elsewhere it would convert each operand many times.
inline constexpr bool has_fp8_mma = WARPLINE_ARCH == 890 || WARPLINE_ARCH >= 1200;

/// Whether this architecture has no way at all to multiply by `A`.
template <class A>
inline constexpr bool lacks_product =
    WARPLINE_ARCH < (is_sparse<A> && is_fp8<typename A::value_type> ? 890 : 800);

template <class Matrix>
using word_of = typename packing<typename Matrix::value_type>::word;

/// The lane's two neighbouring doubles of a row, for the step from `k`. Any order of K gives the
/// same product, if both operands take it. The `Spread` order takes two steps over 16 columns so
/// that no two lanes meet in a bank, whichever way the tile lies.
template <bool Spread, class View>
WARPLINE_DEVICE vec<double> load_doubles(View m, int row, int k, unsigned lane) {
  const unsigned own = lane % 4;
  const unsigned column =
      Spread ? (k / 16 * 16) + (4 * own) + (2 * ((k / 8 % 2) ^ (own / 2))) : k + (2 * own);
  const auto at = [&](unsigned i) {
    return view_access::element(m, row, column / 8 * 8, lane / 4, (column % 8) + i);
  };
  if constexpr (View::is_transposed) {
    return {{*at(0), *at(1)}};
  } else {
    return *reinterpret_cast<const vec<double>*>(at(0));
  }
}

template <class A>
inline constexpr bool spreads_doubles = !in_registers<A> && A::columns % 16 == 0;

/// Loads one instruction's columns of `a` from `k`, for each slab of `sum`.
template <int Slabs, class Sum, class A>
WARPLINE_DEVICE void load_left_step(word_of<A> (&left)[Slabs][4], const Sum& sum, const A& a,
                                    int k) {
#pragma unroll
  for (int slab = 0; slab < Slabs; ++slab) {
    [[maybe_unused]] const int row = fragment_access::slab_row(sum, slab);
    [[maybe_unused]] const unsigned lane = fragment_access::lane(sum);
    if constexpr (in_registers<A>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) left[slab][i] = detail::registers_at(a, slab, k)[i];
    } else if constexpr (sizeof(word_of<A>) == 8) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const auto pair = detail::load_doubles<spreads_doubles<A>>(a, row + (8 * i), k, lane);
        left[slab][i] = pair[0];
        left[slab][i + 2] = pair[1];
      }
    } else {
      view_access::load_left(left[slab], a, row, k, lane);
    }
  }
}

/// The same for the 16 rows of `b` from `n`, or its last 8, in a product with an `A`.
template <class A, class B>
WARPLINE_DEVICE void load_right_step(word_of<B> (&right)[4], B b, int n, int k, unsigned lane) {
  if constexpr (sizeof(word_of<B>) == 8) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto pair =
          detail::load_doubles<spreads_doubles<A>>(b, n + 8 < B::rows ? n + (8 * i) : n, k, lane);
      right[2 * i] = pair[0];
      right[(2 * i) + 1] = pair[1];
    }
  } else {
    view_access::load_right(right, b, n, k, lane);
  }
}

/// `ptx::mma`, or for fp8 that the hardware lacks, two exact products of halves.
template <class T, class U, class Sum, class Word>
WARPLINE_DEVICE void multiply_block(Sum* d, const Word* a, Word b0, Word b1) {
  if constexpr (is_fp8<T> && !has_fp8_mma) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const unsigned upper = a[2 * i];
      const unsigned lower = a[(2 * i) + 1];
      const unsigned b = i == 0 ? b0 : b1;
      const unsigned left[] = {detail::halves_of_fp8<T>(upper), detail::halves_of_fp8<T>(lower),
                               detail::halves_of_fp8<T>(upper >> 16),
                               detail::halves_of_fp8<T>(lower >> 16)};
      ptx::mma<__half, __half>(d, left, detail::halves_of_fp8<U>(b),
                               detail::halves_of_fp8<U>(b >> 16));
    }
  } else {
    ptx::mma<T, U>(d, a, b0, b1);
  }
}

/// Adds to the 16 columns from `n` of `sum`, or to its last 8.
template <class T, class U, class Sum, class Word, int Slabs>
WARPLINE_DEVICE void multiply_step(Sum& sum, const Word (&left)[Slabs][4], const Word (&right)[4],
                                   int n) {
#pragma unroll
  for (int slab = 0; slab < Slabs; ++slab) {
    auto* const d = fragment_access::values(sum) + (((slab * Sum::columns) + n) / 2);
    detail::multiply_block<T, U>(d, left[slab], right[0], right[1]);
    if (n + 8 < Sum::columns) detail::multiply_block<T, U>(d + 4, left[slab], right[2], right[3]);
  }
}

/// The same for a sparse `a`, over twice the K from `k`.
template <class Sum, class A, class B, int Slabs>
WARPLINE_DEVICE void multiply_sparse_step(Sum& sum, const A& a, const unsigned (&left)[Slabs][4],
                                          B b, int n, int k) {
  using T = typename A::value_type;
  using U = typename B::value_type;
  unsigned first[4];
  unsigned second[4];
  view_access::load_right(first, b, n, k, fragment_access::lane(sum));
  view_access::load_right(second, b, n, k + mma_traits<T>::depth, fragment_access::lane(sum));
#pragma unroll
  for (int i = 0; i < 2 * Slabs; ++i) {
    const int slab = i / 2;
    const int own = i % 2 * 2;
    if (n + (4 * own) == Sum::columns) continue;
    auto* const d = fragment_access::values(sum) + (((slab * Sum::columns) + n) / 2) + (2 * own);
    const unsigned right[] = {first[own], first[own + 1], second[own], second[own + 1]};
    if (k % 64 == 0) {
      ptx::sparse_mma<T, U, 0>(d, left[slab], right, sparse_access::word(a, slab, k));
    } else if constexpr (sizeof(T) == 2) {
      ptx::sparse_mma<T, U, 1>(d, left[slab], right, sparse_access::word(a, slab, k));
    }
  }
}

template <class Sum, class A, class B>
WARPLINE_DEVICE void product_by_warps(Sum& sum, const A& a, B b) {
  using T = typename A::value_type;
  constexpr int spread = is_sparse<A> ? 2 : 1;
#pragma unroll
  for (int k = 0; k < A::columns; k += spread * mma_traits<T>::depth) {
    word_of<A> left[Sum::own_rows / 2][4];
    detail::load_left_step(left, sum, detail::stored(a), k / spread);
#pragma unroll
    for (int n = 0; n < Sum::columns; n += 16) {
      if constexpr (is_sparse<A>) {
        detail::multiply_sparse_step(sum, a, left, b, n, k);
      } else {
        word_of<B> right[4];
        detail::load_right_step<A>(right, b, n, k, fragment_access::lane(sum));
        detail::multiply_step<T, typename B::value_type>(sum, left, right, n);
      }
    }
  }
}

}  // namespace detail
WARPLINE_END
