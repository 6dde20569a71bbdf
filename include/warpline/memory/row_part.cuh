// A thread's elements of a row, in its registers.
#pragma once

#include <warpline/memory/rounding.cuh>
#include <warpline/memory/row_share.cuh>
#include <warpline/memory/vec.cuh>

WARPLINE_BEGIN
namespace detail {

struct row_access {
  /// Puts `bits`, a vector or an aligned fraction of one, at element `i` of the row part.
  template <class Part, class Bits>
  WARPLINE_DEVICE static void set_unit(Part& part, int i, Bits bits) {
    part.set_bits(i, bits);
  }

  template <class Bits, class Part>
  WARPLINE_DEVICE static Bits get_unit(const Part& part, int i) {
    return part.template bits<Bits>(i);
  }
};

}  // namespace detail

/// One thread's `Vectors` 16-byte vectors of a row. Narrow elements stay packed in their registers.
template <class T, int Vectors>
class row_part {
  static_assert(detail::is_plain_data<T> && 16 % sizeof(T) == 0,
                "warpline: a row's element is trivially copyable and has 1, 2, 4, 8 or 16 bytes");

 public:
  static constexpr int per_vector = vec<T>::size;    ///< Elements in a vector.
  static constexpr int size = Vectors * per_vector;  ///< Elements in the thread.

  row_share share;  ///< The columns that they are in.

  /// Element i. Index with constants, as an unrolled loop does, or they spill to local memory.
  WARPLINE_DEVICE T operator[](int i) const { return bits<T>(i); }

  /// Element i as a float, by the cheapest conversion.
  WARPLINE_DEVICE float as_float(int i) const {
    if constexpr (::cuda::std::is_same_v<T, __nv_bfloat16>) {
      return __uint_as_float(i % 2 == 0 ? word(i) << 16 : word(i) & 0xffff0000U);
    } else if constexpr (detail::is_fp8<T>) {
      const float2 pair = detail::widen_fp8<T>(word(i) >> shift(i & ~1));
      return i % 2 == 0 ? pair.x : pair.y;
    } else {
      return warpline::convert<float>((*this)[i]);
    }
  }

  /// Sets element i.
  WARPLINE_DEVICE void set(int i, T value) { set_bits(i, value); }

  /// Sets every element i to `convert<T>(value(i))`, where `value` may read the old element i.
  /// Half, bfloat16 and fp8 are rounded from float two at a time.
  template <class Value>
  WARPLINE_DEVICE void assign(Value value) {
    using given = ::cuda::std::decay_t<decltype(value(0))>;
    constexpr bool packs =
        detail::is_half<T> || (detail::is_fp8<T> && ::cuda::std::is_same_v<given, float>);
#pragma unroll
    for (int i = 0; i < size; i += packs ? 4 / int{sizeof(T)} : 1) {
      if constexpr (packs) {
        word(i) =
            detail::rounded_word<T>([&](int k) { return warpline::convert<float>(value(i + k)); });
      } else {
        set(i, warpline::convert<T>(value(i)));
      }
    }
  }

  /// The column of element i.
  WARPLINE_DEVICE int column(int i) const {
    return share.first + (i / run() * share.stride) + (i & (run() - 1));
  }
  /// Whether element i is within the row.
  WARPLINE_DEVICE bool holds(int i) const {
    if (share.whole) return column(i & -run()) < share.length;  // One test serves the whole run.
    return static_cast<unsigned>(column(i)) < static_cast<unsigned>(share.length);
  }

  /// Whether all of vector v is within the row.
  WARPLINE_DEVICE bool holds_vector(int v) const {
    return column(v * per_vector) >= 0 && column((v * per_vector) + per_vector - 1) < share.length;
  }
  /// Whether all the thread's elements are within the row.
  WARPLINE_DEVICE bool holds_all() const {
    return share.first >= 0 && column(size - 1) < share.length;
  }

 private:
  friend struct detail::row_access;

  WARPLINE_DEVICE int run() const { return share.run == 0 ? per_vector : share.run; }

  WARPLINE_DEVICE unsigned& word(int i, int k = 0) {
    return vectors_[i / per_vector][(i % per_vector * int{sizeof(T)} / 4) + k];
  }
  WARPLINE_DEVICE unsigned word(int i) const {
    return vectors_[i / per_vector][i % per_vector * int{sizeof(T)} / 4];
  }
  WARPLINE_DEVICE static int shift(int i) { return i * int{sizeof(T)} % 4 * 8; }

  /// The `Bits` that start at element i.
  template <class Bits>
  WARPLINE_DEVICE Bits bits(int i) const {
    if constexpr (sizeof(Bits) <= 4) {
      return detail::from_bits<Bits>(word(i) >> shift(i));
    } else {
      return detail::from_bits<vec<Bits>>(
          vectors_[i / per_vector])[i % per_vector * int{sizeof(T)} / int{sizeof(Bits)}];
    }
  }

  template <class Bits>
  WARPLINE_DEVICE void set_bits(int i, Bits value) {
    const detail::words<Bits> given(value);
    if constexpr (sizeof(Bits) < 4) {
      constexpr unsigned mask = (1U << (8 * sizeof(Bits))) - 1;
      word(i) = (word(i) & ~(mask << shift(i))) | (given.at[0] << shift(i));
    } else {
#pragma unroll
      for (int k = 0; k < given.count; ++k) word(i, k) = given.at[k];
    }
  }

  vec<unsigned> vectors_[Vectors];
};

WARPLINE_END
