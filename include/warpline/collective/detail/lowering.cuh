// Turns a value and an operator into the form that the hardware combines fastest.
//
// A value in that form is a `Word`, whatever its size: narrow integers widen, halves add in float,
// and floats compare as integer keys. A collective packs its value into a word once, combines words
// at every level, and unpacks once.
#pragma once

#include <cuda/std/functional>

#include <warpline/collective/several.cuh>
#include <warpline/group/for_each.cuh>

WARPLINE_BEGIN
namespace detail {

/// The integer in which the hardware combines a `T`: itself, from 32 bits up.
template <class T>
using wide_integer =
    ::cuda::std::conditional_t<is_int128<T>, T,
                               ::cuda::std::conditional_t<::cuda::std::is_signed_v<T>, order_key<T>,
                                                          unsigned_of<sizeof(T) == 8 ? 8 : 4>>>;

/// A null pointer to the library's operator that has the same result as `Op` on `T`, or else to
/// `Op`.
template <class T, class Op>
WARPLINE_HOST_DEVICE constexpr auto canonical_tag() {
  namespace lib = ::cuda::std;
  constexpr bool integer = lib::is_integral_v<T>;
  if constexpr ((is_integer<T> || is_int128<T> || is_one_of<T, float, double>) &&
                is_one_of<Op, lib::plus<>, lib::plus<T>, cg::plus<T>>) {
    return static_cast<plus*>(nullptr);
  } else if constexpr (integer && is_one_of<Op, cg::less<T>, minimum_number>) {
    return static_cast<minimum*>(nullptr);
  } else if constexpr (integer && is_one_of<Op, cg::greater<T>, maximum_number>) {
    return static_cast<maximum*>(nullptr);
  } else if constexpr (integer && is_one_of<Op, lib::bit_and<>, lib::bit_and<T>, cg::bit_and<T>>) {
    return static_cast<bit_and*>(nullptr);
  } else if constexpr (integer && is_one_of<Op, lib::bit_or<>, lib::bit_or<T>, cg::bit_or<T>>) {
    return static_cast<bit_or*>(nullptr);
  } else if constexpr (integer && is_one_of<Op, lib::bit_xor<>, lib::bit_xor<T>, cg::bit_xor<T>>) {
    return static_cast<bit_xor*>(nullptr);
  } else if constexpr (lib::is_same_v<T, bool> && lib::is_same_v<Op, plus>) {
    return static_cast<bit_or*>(nullptr);
  } else {
    return static_cast<Op*>(nullptr);
  }
}

/// How `Op` on `T` is lowered. Each specialisation has the type `word`, `pack`, `unpack`, `op` (the
/// operator on words), and `identity()` if `has_identity`. The primary template serves the user's
/// own types and operators, and changes nothing.
template <class T, class Op, class = void>
struct lowering {
  static constexpr bool has_identity = false;
  using word = T;
  WARPLINE_DEVICE static word pack(const T& x) { return x; }
  WARPLINE_DEVICE static T unpack(const word& w) { return w; }
  WARPLINE_DEVICE static Op op(const Op& given) { return given; }
};

template <class T, class Op>
using lower = lowering<T, ::cuda::std::remove_pointer_t<decltype(canonical_tag<T, Op>())>>;

template <class Word, class WordOp>
struct builtin_lowering {
  static constexpr bool has_identity = true;
  using word = Word;
  template <class Given>
  WARPLINE_DEVICE static WordOp op(const Given&) {
    return {};
  }
};

template <class T, class Op>
struct lowering<
    T, Op,
    ::cuda::std::enable_if_t<::cuda::std::is_integral_v<T> &&
                             is_one_of<Op, plus, minimum, maximum, bit_and, bit_or, bit_xor>>>
    : builtin_lowering<wide_integer<T>, Op> {
  WARPLINE_DEVICE static wide_integer<T> pack(T x) { return x; }
  WARPLINE_DEVICE static T unpack(wide_integer<T> w) { return static_cast<T>(w); }
  WARPLINE_DEVICE static wide_integer<T> identity() {
    if constexpr (::cuda::std::is_same_v<Op, minimum>) {
      return (::cuda::std::numeric_limits<T>::max)();
    } else if constexpr (::cuda::std::is_same_v<Op, maximum>) {
      return (::cuda::std::numeric_limits<T>::min)();
    } else {
      return ::cuda::std::is_same_v<Op, bit_and> ? ~wide_integer<T>{0} : 0;
    }
  }
};

template <class T>
struct lowering<T, plus, ::cuda::std::enable_if_t<is_float<T>>>
    : builtin_lowering<::cuda::std::conditional_t<is_half<T>, float, T>, plus> {
  using word = ::cuda::std::conditional_t<is_half<T>, float, T>;
  WARPLINE_DEVICE static word pack(T x) { return warpline::convert<word>(x); }
  WARPLINE_DEVICE static T unpack(word w) {
    // A double sum keeps the bits of one operand's NaN, and lanes differ in which that is.
    if constexpr (sizeof(T) == 8)
      w = detail::is_nan(w) ? ::cuda::std::numeric_limits<double>::quiet_NaN() : w;
    return warpline::convert<T>(w);
  }
  WARPLINE_DEVICE static word identity() { return -0.0F; }
};

template <class T, bool Max, bool NanWins>
struct lowering<T, extremum<Max, NanWins>, ::cuda::std::enable_if_t<is_float<T>>>
    : builtin_lowering<order_key<T>, extremum<Max, true>> {
  WARPLINE_DEVICE static order_key<T> pack(T x) { return detail::to_key<Max == NanWins>(x); }
  WARPLINE_DEVICE static T unpack(order_key<T> w) { return detail::from_key<T>(w); }
  WARPLINE_DEVICE static order_key<T> identity() {
    using limits = ::cuda::std::numeric_limits<float>;
    return pack(warpline::convert<T>(NanWins ? (Max ? -limits::infinity() : limits::infinity())
                                             : limits::quiet_NaN()));
  }
};

template <class T, class Index, bool Max>
struct lowering<indexed<T, Index>, arg_extremum<Max>,
                ::cuda::std::enable_if_t<is_float<T> || ::cuda::std::is_integral_v<T>>>
    : builtin_lowering<
          indexed<typename lowering<T, extremum<Max, true>>::word, wide_integer<Index>>,
          arg_extremum<Max>> {
  using inner = lowering<T, extremum<Max, true>>;
  using word = indexed<typename inner::word, wide_integer<Index>>;
  WARPLINE_DEVICE static word pack(indexed<T, Index> x) { return {inner::pack(x.value), x.index}; }
  WARPLINE_DEVICE static indexed<T, Index> unpack(word w) {
    return {inner::unpack(w.value), static_cast<Index>(w.index)};
  }
  WARPLINE_DEVICE static word identity() {
    return {inner::identity(), (::cuda::std::numeric_limits<Index>::max)()};
  }
};

template <class T, size_t N, class Op>
struct lowering<::cuda::std::array<T, N>, elementwise_op<Op>> {
  using inner = lower<T, Op>;
  static constexpr bool has_identity = inner::has_identity;
  using word = ::cuda::std::array<typename inner::word, N>;

  WARPLINE_DEVICE static word pack(const ::cuda::std::array<T, N>& x) {
    return detail::array_of<N>([&](size_t i) { return inner::pack(x[i]); });
  }
  WARPLINE_DEVICE static ::cuda::std::array<T, N> unpack(const word& w) {
    return detail::array_of<N>([&](size_t i) { return inner::unpack(w[i]); });
  }
  WARPLINE_DEVICE static auto op(const elementwise_op<Op>& given) {
    return warpline::elementwise(inner::op(given.op));
  }
  WARPLINE_DEVICE static word identity() {
    return detail::array_of<N>([](size_t) { return inner::identity(); });
  }
};

/// A pair is an array of its two halves.
template <class Pair, class Op>
struct lowering<
    Pair, Op,
    ::cuda::std::enable_if_t<
        is_pair<Pair> && is_one_of<Op, plus, minimum, maximum, minimum_number, maximum_number>>> {
  using halves = lowering<::cuda::std::array<half_of<Pair>, 2>, elementwise_op<Op>>;
  static constexpr bool has_identity = true;
  using word = typename halves::word;

  WARPLINE_DEVICE static word pack(const Pair& x) { return halves::pack({x.x, x.y}); }
  WARPLINE_DEVICE static Pair unpack(const word& w) {
    const auto x = halves::unpack(w);
    return Pair(x[0], x[1]);
  }
  WARPLINE_DEVICE static auto op(const Op& given) { return halves::op({given}); }
  WARPLINE_DEVICE static word identity() { return halves::identity(); }
};

/// Lowers each field of a `several` by its own `Inner`.
template <class Values, class... Inner>
struct field_by_field {
  using word = several<typename Inner::word...>;
  template <class Index>
  using inner = field_type<Index::value, several<Inner...>>;

  WARPLINE_DEVICE static word pack(const Values& x) {
    return detail::each_field(
        x, [&](auto i) { return inner<decltype(i)>::pack(detail::field_at(x, i)); });
  }
  WARPLINE_DEVICE static Values unpack(const word& w) {
    return detail::each_field(
        w, [&](auto i) { return inner<decltype(i)>::unpack(detail::field_at(w, i)); });
  }
  template <class Ops>
  WARPLINE_DEVICE static auto op(const Ops& given) {
    return detail::each_field(
        given, [&](auto i) { return inner<decltype(i)>::op(detail::field_at(given, i)); });
  }
};

template <class... T, class... Op>
struct lowering<several<T...>, several<Op...>,
                ::cuda::std::enable_if_t<sizeof...(T) == sizeof...(Op)>>
    : field_by_field<several<T...>, lower<T, Op>...> {
  static constexpr bool has_identity = (lower<T, Op>::has_identity && ...);
  WARPLINE_DEVICE static several<typename lower<T, Op>::word...> identity() {
    return {lower<T, Op>::identity()...};
  }
};

template <class... T, class... Op>
struct lowering<several<T...>, several<Op...>,
                ::cuda::std::enable_if_t<sizeof...(T) != sizeof...(Op)>>
    : builtin_lowering<int, plus> {
  static_assert(never<several<T...>>, "warpline: several values need as many operators");
  WARPLINE_DEVICE static int pack(const several<T...>&) { return 0; }
  WARPLINE_DEVICE static several<T...> unpack(int);
  WARPLINE_DEVICE static int identity() { return 0; }
};

/// A word that may be absent, which gives any operator an identity.
template <class Word>
struct maybe {
  Word word;
  int present;
};

template <class Op>
struct maybe_op {
  static constexpr bool commutative = is_commutative<Op>;
  Op op;

  template <class Word>
  WARPLINE_DEVICE maybe<Word> operator()(const maybe<Word>& a, const maybe<Word>& b) const {
    if (b.present == 0) return a;
    if (a.present == 0) return b;
    return {op(a.word, b.word), 1};
  }
};

/// The size of the largest word that any operator makes of a `T`.
template <class T>
inline constexpr size_t word_bytes = is_pair<T> ? 8 : detail::round_up(sizeof(T), 4);
template <class T, size_t N>
inline constexpr size_t word_bytes<::cuda::std::array<T, N>> = N * word_bytes<T>;

/// As large and as aligned as any word of a `T`, also inside a `maybe`.
template <class T>
struct alignas(detail::larger(alignof(T), size_t{4})) room_for_word {
  unsigned char bytes[word_bytes<T> + 4];
};
template <class... T>
inline constexpr size_t word_bytes<several<T...>> = sizeof(several<room_for_word<T>...>);

/// The size of an entry of a scratch: room for one such word, also inside a `maybe`. It is a
/// multiple of the alignment of any word that fits.
template <class T>
inline constexpr size_t entry_bytes =
    word_bytes<T> == 4 && alignof(T) <= 4
        ? 8
        : detail::round_up(word_bytes<T> + detail::larger(alignof(T), size_t{4}),
                           detail::larger(alignof(T), size_t{16}));

/// `x`, read once if it is volatile.
template <class T>
WARPLINE_DEVICE decltype(auto) read_once(const T& x) {
  if constexpr (::cuda::std::is_volatile_v<T>) {
    return ::cuda::std::remove_cv_t<T>(x);
  } else {
    return x;
  }
}

/// The compile-time checks that every collective makes on its value.
template <class T>
WARPLINE_HOST_DEVICE constexpr void require_value() {
  static_assert(!::cuda::std::is_array_v<T>,
                "warpline: to combine an array's elements, hold them in warpline::items; to "
                "combine each position apart, in a ::cuda::std::array");
  static_assert(is_plain_data<T>,
                "warpline: a collective's value must be trivially copyable, and no long double");
}

}  // namespace detail
WARPLINE_END
