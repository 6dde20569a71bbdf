// Moving items between memory and registers.
#pragma once

#include <warpline/memory/items.cuh>

WARPLINE_BEGIN
namespace detail {

/// The widest access, of at most 16 bytes, that divides `bytes`.
WARPLINE_HOST_DEVICE constexpr size_t widest_unit(size_t bytes) {
  return detail::smaller(bytes & (0 - bytes), size_t{16});
}

/// A thread's blocked items, as the widest units that move them.
template <class T, int N>
struct item_units {
  static constexpr size_t width = detail::widest_unit(N * sizeof(T));
  static constexpr int count = N * sizeof(T) / width;
  unit<width> at[count];
};

/// Whether the caller can move all its items by `item_units`.
template <class Group, class T, int N, class Arrangement>
WARPLINE_DEVICE bool moves_as_units(const Group& group, const T* sequence,
                                    const items<T, N, Arrangement>& x) {
  constexpr size_t width = item_units<T, N>::width;
  return (width <= alignof(T) || detail::is_aligned(sequence, width)) && x.holds(group, N - 1);
}

template <int N, class Arrangement, class Group, class T>
WARPLINE_DEVICE auto load_up_to(const Group& group, const T* from, position_limit limit,
                                const T& fill) {
  static_assert(is_plain_data<T>, "warpline: an item in memory must be trivially copyable");
  auto x = detail::items_of<N, Arrangement>(limit, [&](int) { return fill; });
  const placing own = detail::placing_of<N, Arrangement>(group);
  const T* const first = from + own.first;
  if constexpr (::cuda::std::is_same_v<Arrangement, blocked>) {
    if (detail::moves_as_units(group, from, x)) {
      using units = item_units<T, N>;
      const auto* source = reinterpret_cast<const unit<units::width>*>(first);
      units loaded;
#pragma unroll
      for (int i = 0; i < units::count; ++i) loaded.at[i] = source[i];
      ::memcpy(static_cast<void*>(x.elements), loaded.at, sizeof(loaded));
      return x;
    }
  } else if (!detail::is_ragged(group, x)) {
    return detail::items_of<N, Arrangement>(limit, [&](int i) { return first[i * own.step]; });
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (x.holds(group, i)) x[i] = first[i * own.step];
  }
  return x;
}

}  // namespace detail

/// Loads the first `count` elements at `from`, or as many as the group holds. `from` is in global
/// or shared memory, at any alignment. The items past the end are `fill`, by default zero. Every
/// member passes the same arguments, and nothing is synchronised.
template <int N, class Arrangement = blocked, class Group, class T, class Count>
WARPLINE_DEVICE items<T, N, Arrangement> load_items(
    const Group& group, const T* from, Count count,
    const detail::same<T>& fill = detail::zero_bits<T>()) {
  const int room = N * static_cast<int>(group.num_threads());
  return detail::load_up_to<N, Arrangement>(
      group, from, detail::position_limit(detail::clamped(count, room)), fill);
}

/// `load_items` of `N` elements for every member. No later call on them tests for an end.
template <int N, class Arrangement = blocked, class Group, class T>
WARPLINE_DEVICE items<T, N, Arrangement> load_items(const Group& group, const T* from) {
  return detail::load_up_to<N, Arrangement>(group, from, {}, detail::zero_bits<T>());
}

/// Stores the sequence at `to`, at any alignment, and nothing past its end. Every member passes the
/// same `to`, and nothing is synchronised.
template <class Group, class To, class T, int N, class Arrangement>
WARPLINE_DEVICE void store_items(const Group& group, To* to, const items<T, N, Arrangement>& x) {
  static_assert(::cuda::std::is_same_v<To, T>,
                "warpline: store_items writes the items' own type; convert them with map");
  static_assert(detail::is_plain_data<T>, "warpline: an item in memory must be trivially copyable");
  const auto own = detail::placing_of<N, Arrangement>(group);
  To* const first = to + own.first;
  if constexpr (::cuda::std::is_same_v<Arrangement, blocked> && ::cuda::std::is_same_v<To, T>) {
    if (detail::moves_as_units(group, to, x)) {
      using units = detail::item_units<T, N>;
      auto* target = reinterpret_cast<detail::unit<units::width>*>(first);
      const auto whole = detail::from_bits<units>(x.elements);
#pragma unroll
      for (int i = 0; i < units::count; ++i) target[i] = whole.at[i];
      return;
    }
  } else if (!detail::is_ragged(group, x)) {
#pragma unroll
    for (int i = 0; i < N; ++i) first[i * own.step] = x[i];
    return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (x.holds(group, i)) first[i * own.step] = x[i];
  }
}

WARPLINE_END
