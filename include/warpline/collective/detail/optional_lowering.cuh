// Words for threads that may have no value to give.
#pragma once

#include <warpline/collective/detail/lowering.cuh>

WARPLINE_BEGIN
namespace detail {

/// `lower<T, Op>` with `none()`, a word that changes no result: the operator's identity if it has
/// one, and otherwise an absent `maybe`.
template <class T, class Op, bool HasIdentity = lower<T, Op>::has_identity>
struct optional_lowering : lower<T, Op> {
  WARPLINE_DEVICE static auto none() { return lower<T, Op>::identity(); }
  WARPLINE_DEVICE static auto pack_if(const T& x, bool present) {
    return present ? lower<T, Op>::pack(x) : none();
  }
};

template <class T, class Op>
struct optional_lowering<T, Op, false> {
  using low = lower<T, Op>;
  using word = maybe<typename low::word>;

  WARPLINE_DEVICE static word pack(const T& x) { return {low::pack(x), 1}; }
  WARPLINE_DEVICE static word pack_if(const T& x, bool present) { return {low::pack(x), present}; }
  WARPLINE_DEVICE static T unpack(const word& w) { return low::unpack(w.word); }
  WARPLINE_DEVICE static auto op(const Op& given) {
    return maybe_op<decltype(low::op(given))>{low::op(given)};
  }
  WARPLINE_DEVICE static word none() {
    return detail::from_bits<word>(::cuda::std::array<unsigned char, sizeof(word)>{});
  }
};

/// Only the fields that have no identity become a `maybe`, so the others keep their fast paths.
template <class... T, class... Op>
struct optional_lowering<several<T...>, several<Op...>, false>
    : field_by_field<several<T...>, optional_lowering<T, Op>...> {
  WARPLINE_DEVICE static auto none() {
    return several<typename optional_lowering<T, Op>::word...>{optional_lowering<T, Op>::none()...};
  }
  WARPLINE_DEVICE static auto pack_if(const several<T...>& x, bool present) {
    return detail::each_field(x, [&](auto i) {
      using inner = field_type<decltype(i)::value, several<optional_lowering<T, Op>...>>;
      return inner::pack_if(detail::field_at(x, i), present);
    });
  }
};

}  // namespace detail
WARPLINE_END
