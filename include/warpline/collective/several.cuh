// Several values, each with its own operator, combined in one pass.
#pragma once

#include <warpline/collective/operators.cuh>

WARPLINE_BEGIN

template <class... T>
struct several;

namespace detail {

template <size_t Index, class T>
struct several_field {
  T value;
};

template <class Indices, class... T>
struct several_fields;

template <size_t... Index, class... T>
struct several_fields<::cuda::std::index_sequence<Index...>, T...> : several_field<Index, T>... {
  several_fields() = default;
  WARPLINE_HOST_DEVICE constexpr explicit several_fields(const T&... values)
      : several_field<Index, T>{values}... {}
};

/// The type of field Index, found by overload resolution.
template <size_t Index, class T>
WARPLINE_HOST_DEVICE T type_at(const several_field<Index, T>&);
template <size_t Index, class Several>
using field_type = decltype(detail::type_at<Index>(::cuda::std::declval<Several>()));

template <class T>
inline constexpr bool is_several = false;
template <class... T>
inline constexpr bool is_several<several<T...>> = true;

template <class... T>
inline constexpr bool is_plain_data<several<T...>> = (is_plain_data<T> && ...);
template <class... Op>
inline constexpr bool is_commutative<several<Op...>> = (is_commutative<Op> && ...);

}  // namespace detail

/// Field `Index` of a `several`, counted from 0.
template <size_t Index, class T>
WARPLINE_HOST_DEVICE constexpr T& get(detail::several_field<Index, T>& all) {
  return all.value;
}
/// The same, to read.
template <size_t Index, class T>
WARPLINE_HOST_DEVICE constexpr const T& get(const detail::several_field<Index, T>& all) {
  return all.value;
}
/// The same, as a structured binding takes it.
template <size_t Index, class T>
WARPLINE_HOST_DEVICE constexpr T&& get(detail::several_field<Index, T>&& all) {
  return static_cast<T&&>(all.value);
}
/// The same, as a constant structured binding takes it.
template <size_t Index, class T>
WARPLINE_HOST_DEVICE constexpr const T&& get(const detail::several_field<Index, T>&& all) {
  return static_cast<const T&&>(all.value);
}

/// Values of any types, or as many operators. `several{plus{}, maximum{}}` adds the first fields
/// of two `several{x, y}` and takes the larger of the second. A collective treats each field as it
/// would alone, and synchronises once for all. Take the result apart by a structured binding.
template <class... T>
struct several : detail::several_fields<::cuda::std::index_sequence_for<T...>, T...> {
  static_assert(!(::cuda::std::is_array_v<T> || ...),
                "warpline: an array within several is a cuda::std::array");

  several() = default;
  /// One value for each field.
  WARPLINE_HOST_DEVICE constexpr several(T... values)  // NOLINT(google-explicit-constructor)
      : detail::several_fields<::cuda::std::index_sequence_for<T...>, T...>(values...) {}

  /// Where the fields are operators: applies each to the same field of `a` and `b`.
  template <class... Value>
  WARPLINE_HOST_DEVICE several<Value...> operator()(const several<Value...>& a,
                                                    const several<Value...>& b) const {
    static_assert(sizeof...(Value) == sizeof...(T),
                  "warpline: several values need as many operators");
    if constexpr (sizeof...(Value) == sizeof...(T)) {
      return apply(a, b, ::cuda::std::index_sequence_for<T...>{});
    } else {
      return a;
    }
  }

 private:
  template <class... Value, size_t... Index>
  WARPLINE_HOST_DEVICE several<Value...> apply(const several<Value...>& a,
                                               const several<Value...>& b,
                                               ::cuda::std::index_sequence<Index...>) const {
    return {static_cast<Value>(
        warpline::get<Index>(*this)(warpline::get<Index>(a), warpline::get<Index>(b)))...};
  }
};

template <class... T>
several(const T&...) -> several<::cuda::std::remove_cv_t<T>...>;

namespace detail {

template <class Make, size_t... Index>
WARPLINE_DEVICE auto several_at(Make make, ::cuda::std::index_sequence<Index...>) {
  return several<decltype(make(::cuda::std::integral_constant<size_t, Index>{}))...>{
      make(::cuda::std::integral_constant<size_t, Index>{})...};
}

/// `several{make(0), make(1), ...}`, as many as `like` has, called in that order. The indices are
/// `integral_constant`s.
template <class... T, class Make>
WARPLINE_DEVICE auto each_field([[maybe_unused]] const several<T...>& like, Make make) {
  return detail::several_at(make, ::cuda::std::index_sequence_for<T...>{});
}

/// `get` with such an index.
template <class Several, size_t Index>
WARPLINE_DEVICE const auto& field_at(const Several& all,
                                     ::cuda::std::integral_constant<size_t, Index>) {
  return warpline::get<Index>(all);
}

/// Where field `Index` starts if the fields follow each other, each at its own alignment.
template <size_t Index, class Several>
WARPLINE_HOST_DEVICE constexpr size_t field_offset() {
  if constexpr (Index == 0) {
    return 0;
  } else {
    return detail::round_up(
        field_offset<Index - 1, Several>() + sizeof(field_type<Index - 1, Several>),
        alignof(field_type<Index, Several>));
  }
}

}  // namespace detail
WARPLINE_END

namespace std {
// NOLINTBEGIN(bugprone-std-namespace-modification): structured bindings look here.
template <class... T>
struct tuple_size<::warpline::several<T...>>
    : ::cuda::std::integral_constant<::cuda::std::size_t, sizeof...(T)> {};
template <::cuda::std::size_t Index, class... T>
struct tuple_element<Index, ::warpline::several<T...>> {
  using type = ::warpline::detail::field_type<Index, ::warpline::several<T...>>;
};
#ifdef __CUDACC_RTC__  // There is no standard library to derive the constant forms.
template <class... T>
struct tuple_size<const ::warpline::several<T...>> : tuple_size<::warpline::several<T...>> {};
template <::cuda::std::size_t Index, class... T>
struct tuple_element<Index, const ::warpline::several<T...>> {
  using type = const ::warpline::detail::field_type<Index, ::warpline::several<T...>>;
};
#endif
// NOLINTEND(bugprone-std-namespace-modification)
}  // namespace std
