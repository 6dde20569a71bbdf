// Numbers as unsigned integers that sort upwards in a given order, alone or with their positions.
#pragma once

#include <warpline/collective/detail/lanes.cuh>
#include <warpline/collective/sort_order.cuh>

WARPLINE_BEGIN
namespace detail {

/// A null pointer to the library's order that sorts `T` as `Order` does, or else to `Order`.
template <class T, class Order>
WARPLINE_HOST_DEVICE constexpr auto order_tag() {
  namespace lib = ::cuda::std;
  if constexpr (is_integer<T> && is_one_of<Order, lib::less<>, lib::less<T>>) {
    return static_cast<ascending*>(nullptr);
  } else if constexpr (is_integer<T> && is_one_of<Order, lib::greater<>, lib::greater<T>>) {
    return static_cast<descending*>(nullptr);
  } else {
    return static_cast<Order*>(nullptr);
  }
}

template <class T, class Order>
using known_order = ::cuda::std::remove_pointer_t<decltype(order_tag<T, Order>())>;

template <class T, class Order>
inline constexpr bool sorts_as_integer =
    has_radix_key<T> && is_one_of<known_order<T, Order>, ascending, descending>;

/// The number whose `radix_key` is `key`. A NaN's sign and payload are lost.
template <class T>
WARPLINE_DEVICE T from_radix_key(unsigned_of<sizeof(T)> key) {
  using bits = decltype(key);
  if constexpr (is_float<T>) {
    return detail::from_bits<T>(
        static_cast<bits>(key >= top_bit<bits> ? key ^ top_bit<bits> : ~key));
  } else {
    return static_cast<T>(key ^ (::cuda::std::is_signed_v<T> ? top_bit<bits> : 0));
  }
}

template <class Order, class Bits>
WARPLINE_DEVICE Bits directed(Bits key) {
  return ::cuda::std::is_same_v<Order, descending> ? static_cast<Bits>(~key) : key;
}

/// A key that keeps every bit of its number. Integers stay as they are, since the hardware compares
/// both kinds.
template <class T, class Order>
struct exact_key {
  using bits = unsigned_of<sizeof(T)>;
  using word = ::cuda::std::conditional_t<is_float<T>, wide_integer<bits>, wide_integer<T>>;

  WARPLINE_DEVICE static word absent() { return (::cuda::std::numeric_limits<word>::max)(); }

  WARPLINE_DEVICE static word of(T x) {
    if constexpr (is_float<T>) {
      const auto raw = detail::from_bits<bits>(x);
      const auto ordered = static_cast<bits>(raw >= top_bit<bits> ? ~raw : raw ^ top_bit<bits>);
      return detail::directed<Order>(static_cast<bits>(ordered - negative_nans));
    } else {
      return detail::directed<Order>(static_cast<word>(x));
    }
  }

  WARPLINE_DEVICE static T value(word key) {
    if constexpr (is_float<T>) {
      return detail::from_radix_key<T>(
          static_cast<bits>(detail::directed<Order>(static_cast<bits>(key)) + negative_nans));
    } else {
      return static_cast<T>(detail::directed<Order>(key));
    }
  }

 private:
  // The NaNs whose sign bit is set lie below -inf. Subtracting their number wraps them to the top.
  static constexpr int fraction_bits = sizeof(T) == 8                      ? 52
                                       : sizeof(T) == 4                    ? 23
                                       : ::cuda::std::is_same_v<T, __half> ? 10
                                                                           : 7;
  static constexpr uint64_t all_fraction = (uint64_t{1} << fraction_bits) - 1;
  static constexpr bits negative_nans = static_cast<bits>(all_fraction);
};

/// A key with a position that breaks its ties. With `Short` positions, below 65,535, a key of up to
/// 16 bits shares one word with its position.
template <class T, class Order, class Position, bool Short>
struct placed_key {
  using bits = unsigned_of<sizeof(T)>;
  static constexpr bool packed = Short && sizeof(T) <= 2;
  using word = ::cuda::std::conditional_t<packed, unsigned, indexed<wide_integer<bits>, Position>>;

  WARPLINE_DEVICE static word absent() {
    if constexpr (packed) {
      return ~0U;
    } else {
      return {~wide_integer<bits>{0}, ~Position{0}};
    }
  }

  WARPLINE_DEVICE static word of(T x, Position at) {
    const wide_integer<bits> key = detail::directed<Order>(warpline::radix_key(x));
    if constexpr (packed) {
      return (key << 16) | at;
    } else {
      return {key, at};
    }
  }

  WARPLINE_DEVICE static T value(word e) {
    if constexpr (packed) {
      return detail::from_radix_key<T>(detail::directed<Order>(static_cast<bits>(e >> 16)));
    } else {
      return detail::from_radix_key<T>(detail::directed<Order>(static_cast<bits>(e.value)));
    }
  }

  WARPLINE_DEVICE static Position position(word e) {
    if constexpr (packed) {
      return e & 0xffff;
    } else {
      return e.index;
    }
  }
};

/// The order of those words. Two that it cannot tell apart are the same.
struct word_less {
  template <class Word>
  WARPLINE_DEVICE bool operator()(Word a, Word b) const {
    return a < b;
  }

  template <class Key, class Position>
  WARPLINE_DEVICE bool operator()(indexed<Key, Position> a, indexed<Key, Position> b) const {
    if constexpr (sizeof(a) == 8) {
      return ((uint64_t{a.value} << 32) | a.index) < ((uint64_t{b.value} << 32) | b.index);
    } else {
      return (a.value < b.value) | ((a.value == b.value) & (a.index < b.index));
    }
  }
};

}  // namespace detail
WARPLINE_END
