// Reductions over any group.
#pragma once

#include <warpline/collective/detail/fold_items.cuh>

WARPLINE_BEGIN
namespace detail {

/// Whether `T` is a `row_part`, which this header does not include, and `Op` cannot take two.
template <class T, class Op, class = void>
inline constexpr bool is_unfolded_row = false;
template <class T, class Op>
inline constexpr bool is_unfolded_row<T, Op, ::cuda::std::void_t<decltype(&T::holds_vector)>> =
    !::cuda::std::is_invocable_v<Op&, T&, T&>;

struct reduce_fn {
  template <class Group, class T, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE ::cuda::std::remove_all_extents_t<T> operator()(const Group& group, const T& x,
                                                                  const Op& op,
                                                                  Scratch&& given = {},
                                                                  WARPLINE_SITE) const {
    static_assert(!is_unfolded_row<T, Op>,
                  "warpline: fold a row_part's elements into one value in each thread, and reduce "
                  "that; or load the row as items");
    using packing = contribution<Group, ::cuda::std::remove_cv_t<T>, Op>;
    return packing::unpack(detail::reduce_words(packing::members(group),
                                                packing::pack(group, detail::read_once(x)),
                                                packing::op(op), given, site));
  }

  template <class Group, class T, int N, class Arrangement, class Op, class Scratch = no_scratch>
  WARPLINE_DEVICE T operator()(const Group& group, const items<T, N, Arrangement>& x, const Op& op,
                               Scratch&& given = {}, WARPLINE_SITE) const {
    return detail::reduce_items(group, x, op, given, site);
  }
};

}  // namespace detail

/// `reduce(group, x, op[, scratch])` combines every member's `x`, in rank order unless `op` is
/// commutative. All members call it and get the same bits. `op` must be associative. A cluster or
/// grid needs its opened scratch. Over a grid it is also a grid barrier; otherwise do not rely on
/// it to order other memory accesses. If `x` is `items`, it combines all elements of their
/// sequence.
WARPLINE_FUNCTION_OBJECT detail::reduce_fn reduce{};

WARPLINE_END
