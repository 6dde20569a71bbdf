// Reductions of packed words by the `redux.sync` instruction.
#pragma once

#include <warpline/collective/detail/lowering.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Word, class Op>
inline constexpr bool has_redux =
    WARPLINE_ARCH >= 800 && is_one_of<Word, int, unsigned, long long, unsigned long long> &&
    is_one_of<Op, plus, minimum, maximum, bit_and, bit_or, bit_xor>;
template <class Key, class Index, bool Max>
inline constexpr bool has_redux<indexed<Key, Index>, arg_extremum<Max>> = has_redux<Key, maximum>;
template <class Word, size_t N, class Op>
inline constexpr bool has_redux<::cuda::std::array<Word, N>, elementwise_op<Op>> =
    has_redux<Word, Op>;
template <class... Word, class... Op>
inline constexpr bool has_redux<several<Word...>, several<Op...>> = (has_redux<Word, Op> && ...);

template <class... Word, class... Op>
WARPLINE_DEVICE several<Word...> redux(unsigned mask, const several<Word...>& w, several<Op...> op);

template <class Word, class Op>
WARPLINE_DEVICE Word redux([[maybe_unused]] unsigned mask, Word w, [[maybe_unused]] Op op) {
#if WARPLINE_ARCH >= 800
  if constexpr (sizeof(Word) == 8) {
    using half = ::cuda::std::conditional_t<::cuda::std::is_signed_v<Word>, int, unsigned>;
    const auto low = static_cast<unsigned>(w);
    const auto high = static_cast<half>(w >> 32);
    const half top = detail::redux(mask, high, op);
    const auto base = static_cast<unsigned long long>(top) << 32;
    if constexpr (::cuda::std::is_same_v<Op, plus>) {
      // redux has no carry out, so the low words are summed in two steps. The sum of their upper 27
      // bits cannot overflow in 32 lanes. The sum of their lower 5 bits is what the wrapped sum of
      // the whole words has beyond that.
      const unsigned coarse = detail::redux(mask, low >> 5, op);
      const unsigned fine = detail::redux(mask, low, op) - (coarse << 5);
      return static_cast<Word>(base + (static_cast<unsigned long long>(coarse) << 5) + fine);
    } else if constexpr (is_one_of<Op, minimum, maximum>) {
      const unsigned loser = ::cuda::std::is_same_v<Op, minimum> ? ~0U : 0U;
      return static_cast<Word>(base | detail::redux(mask, high == top ? low : loser, op));
    } else {
      return static_cast<Word>(base | detail::redux(mask, low, op));
    }
  } else if constexpr (::cuda::std::is_same_v<Op, plus>) {
    return __reduce_add_sync(mask, w);
  } else if constexpr (::cuda::std::is_same_v<Op, minimum>) {
    return __reduce_min_sync(mask, w);
  } else if constexpr (::cuda::std::is_same_v<Op, maximum>) {
    return __reduce_max_sync(mask, w);
  } else if constexpr (::cuda::std::is_same_v<Op, bit_and>) {
    return static_cast<Word>(__reduce_and_sync(mask, static_cast<unsigned>(w)));
  } else if constexpr (::cuda::std::is_same_v<Op, bit_or>) {
    return static_cast<Word>(__reduce_or_sync(mask, static_cast<unsigned>(w)));
  } else {
    return static_cast<Word>(__reduce_xor_sync(mask, static_cast<unsigned>(w)));
  }
#else
  return w;  // Not reached: `has_redux` is false.
#endif
}

template <class Key, class Index, bool Max>
WARPLINE_DEVICE indexed<Key, Index> redux(unsigned mask, indexed<Key, Index> w, arg_extremum<Max>) {
  const Key best = detail::redux(mask, w.value, extremum<Max, true>{});
  return {best, detail::redux(
                    mask, w.value == best ? w.index : (::cuda::std::numeric_limits<Index>::max)(),
                    minimum{})};
}

template <class Word, size_t N, class Op>
WARPLINE_DEVICE ::cuda::std::array<Word, N> redux(unsigned mask, ::cuda::std::array<Word, N> w,
                                                  elementwise_op<Op> each) {
#pragma unroll
  for (size_t i = 0; i < N; ++i) w[i] = detail::redux(mask, w[i], each.op);
  return w;
}

template <class... Word, class... Op>
WARPLINE_DEVICE several<Word...> redux(unsigned mask, const several<Word...>& w,
                                       several<Op...> op) {
  return detail::each_field(w, [&](auto i) {
    return detail::redux(mask, detail::field_at(w, i), detail::field_at(op, i));
  });
}

}  // namespace detail
WARPLINE_END
