// Where a left operand's elements lie in registers, and how sums get there.
//
// Registers 0 and 1 of a slab hold rows 0 to 7 and 8 to 15 of its first chunk of columns, 2 and 3
// those of the next chunk, and so on. The four lanes of a row hold these columns:
//
//                 first chunk                          second chunk
//     lane        0        1        2        3         0        1        2        3
//     8 bits      0..3     4..7     8..11    12..15    16..19   20..23   24..27   28..31
//     16 bits     0, 1     2, 3     4, 5     6, 7      8, 9     10, 11   12, 13   14, 15
//     tf32        0        1        2        3         4        5        6        7
//     double      0        2        4        6         1        3        5        7
//
// Sums lie as 16 bits and doubles do, so those are packed in place, and the others by shuffles.
#pragma once

#include <warpline/group/detail/lane_sets.cuh>
#include <warpline/memory/rounding.cuh>
#include <warpline/mma/traits.cuh>

WARPLINE_BEGIN
namespace detail {

/// A float that rounds to any narrower type as `x` itself would. Where it drops bits, its last one
/// is set, so that it is never a tie.
template <class From>
WARPLINE_DEVICE float for_rounding(From x) {
  if constexpr (is_one_of<From, int, double>) {
    const float cut =
        sizeof(From) == 8 ? __double2float_rz(x) : __int2float_rz(static_cast<int>(x));
    return __uint_as_float(__float_as_uint(cut) | (static_cast<From>(cut) != x ? 1 : 0));
  } else {
    return warpline::convert<float>(x);
  }
}

/// A sum or an element as a `To`. Integers round to nearest and saturate, as the fp8 types do.
template <class To, class From>
WARPLINE_DEVICE To as_element(From x) {
  if constexpr (::cuda::std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_wgmma_element<To>) {
    return warpline::round_to<To>(detail::for_rounding(x));
  } else if constexpr (::cuda::std::is_same_v<To, int> && sizeof(From) == 8) {
    return __double2int_rn(x);
  } else if constexpr (::cuda::std::is_same_v<To, int>) {
    return __float2int_rn(warpline::convert<float>(x));
  } else {
    return warpline::convert<To>(x);
  }
}

template <class T>
struct packing {
  static constexpr bool is_double = ::cuda::std::is_same_v<T, double>;
  using word = ::cuda::std::conditional_t<is_double, double, unsigned>;
  static constexpr int per_word = is_double ? 1 : 4 / sizeof(T);
  static constexpr int per_chunk = 4 * per_word;
  static constexpr bool in_place = is_double || sizeof(T) == 2;

  /// A register's first column is the sum of these two.
  WARPLINE_DEVICE static constexpr int chunk_column(int chunk) {
    return is_double ? (chunk / 2 * 8) + (chunk % 2) : chunk * per_chunk;
  }
  WARPLINE_DEVICE static int lane_column(int rank) {
    return (rank & 3) * (in_place ? 2 : per_word);
  }

  WARPLINE_DEVICE static T element(word w, int k) {
    if constexpr (per_word == 1) {
      return detail::from_bits<T>(w);
    } else {
      return detail::from_bits<T>(w >> (k * 8 * sizeof(T)));
    }
  }

  /// `w`, whose element k was zero, with `x` there.
  WARPLINE_DEVICE static word with_element(word w, int k, T x) {
    if constexpr (is_double) {
      return x;
    } else if constexpr (per_word == 1) {
      return ptx::to_tf32(detail::from_bits<unsigned>(x));
    } else {
      return w | (unsigned{detail::from_bits<unsigned_of<sizeof(T)>>(x)} << (k * 8 * sizeof(T)));
    }
  }

  /// Register `i`, where `sum(j)` is the thread's sum number j. The whole warp calls it.
  template <class Sum>
  WARPLINE_DEVICE static word packed(int i, Sum sum, [[maybe_unused]] int rank) {
    const auto value = [&](int j) { return detail::for_rounding(sum(j)); };
    [[maybe_unused]] const int own = rank & 3;
    [[maybe_unused]] const auto from = [&](unsigned w, int lane) {
      return detail::from_lane(whole_warp{}, w, (rank & 28) + lane);
    };
    if constexpr (is_double) {
      return sum((i / 4 * 4) + (i % 2 * 2) + (i / 2 % 2));
    } else if constexpr (sizeof(T) == 2) {
      return detail::rounded_word<T>([&](int k) { return value((2 * i) + k); });
    } else if constexpr (sizeof(T) == 1) {
      // A lane has two columns of each half of the chunk. It needs those of two lanes, in one half.
      const int first = (i / 2 * 8) + (i % 2 * 2);
      const unsigned both =
          detail::rounded_word<T>([&](int k) { return value(first + (k / 2 * 4) + (k % 2)); });
      return __byte_perm(from(both, own % 2 * 2), from(both, (own % 2 * 2) + 1),
                         own < 2 ? 0x5410 : 0x7632);
    } else {
      const int first = (i / 4 * 4) + (i % 2 * 2);
      const int holder = (i / 2 % 2 * 2) + (own / 2);
      const unsigned even = from(__float_as_uint(value(first)), holder);
      const unsigned odd = from(__float_as_uint(value(first + 1)), holder);
      return detail::from_bits<unsigned>(tf32(__uint_as_float(own % 2 == 0 ? even : odd)));
    }
  }
};

}  // namespace detail
WARPLINE_END
