// Several elements of a sequence in each thread of a group.
#pragma once

#include <cuda/std/limits>

#include <warpline/core/bits.cuh>
#include <warpline/group/detail/traits.cuh>

WARPLINE_BEGIN

// Which positions of the sequence a thread holds, with 2 items a thread and warps of 2 lanes:
//
//   thread          0     1     2     3
//   blocked        0 1   2 3   4 5   6 7
//   striped        0 4   1 5   2 6   3 7
//   warp_striped   0 2   1 3   4 6   5 7

/// The arrangement in which a thread's items are neighbours. It is the cheapest to scan.
struct blocked {};
/// The arrangement in which item i of all threads are neighbours.
struct striped {};
/// The arrangement in which each warp has consecutive positions, striped over its lanes.
struct warp_striped {};

namespace detail {

/// A limit on positions. It is no `int`, so that one initialiser too many does not compile.
class position_limit {
 public:
  position_limit() = default;
  WARPLINE_HOST_DEVICE constexpr explicit position_limit(int end) : end_(end), is_set_(true) {}
  WARPLINE_HOST_DEVICE constexpr int end() const { return end_; }
  WARPLINE_HOST_DEVICE constexpr bool is_set() const { return is_set_; }

 private:
  int end_ = (::cuda::std::numeric_limits<int>::max)();
  bool is_set_ = false;  // The compiler knows it, and drops all tests for a whole sequence.
};

/// `count` of any integer type, brought into the range from 0 to `most`.
template <class Count>
WARPLINE_HOST_DEVICE constexpr int clamped(Count count, int most) {
  static_assert(::cuda::std::is_integral_v<Count>, "warpline: a count is an integer");
  using wide = decltype(count + 0);
  return static_cast<int>(
      detail::larger<wide>(detail::smaller<wide>(count, static_cast<wide>(most)), 0));
}

/// A thread's item i is at position `first + i * step`. Addresses and tests keep the two terms
/// apart, so that the second becomes a constant of the instruction.
struct placing {
  int first;
  int step;
};

template <int N, class Arrangement, class Group>
WARPLINE_DEVICE placing placing_of(const Group& group) {
  static_assert(within_block<Group>, "warpline: items reach a block at most");
  const auto rank = static_cast<int>(group.thread_rank());
  const auto threads = static_cast<int>(group.num_threads());
  if constexpr (::cuda::std::is_same_v<Arrangement, blocked>) {
    return {rank * N, 1};
  } else if constexpr (::cuda::std::is_same_v<Arrangement, striped> ||
                       reach_of<Group> == span::lanes) {
    return {rank, threads};
  } else {
    const int lane = rank & (warp_size - 1);
    const int lanes_left = group_traits<Group>::threads > 0 ? warp_size : threads - (rank - lane);
    return {((rank - lane) * N) + lane, detail::smaller<int>(lanes_left, warp_size)};
  }
}

}  // namespace detail

/// One thread's `N` elements of a sequence that a group holds in registers. The sequence fills
/// every position, unless a load or `keep_first` made it shorter. The items remember that, and
/// collectives and stores pass over the positions beyond its end.
template <class T, int N, class Arrangement = blocked>
struct items {
  static_assert(N > 0, "warpline: a thread holds at least one item");
  static_assert(detail::is_one_of<Arrangement, blocked, striped, warp_striped>,
                "warpline: an arrangement is blocked, striped or warp_striped");
  using value_type = T;             ///< The type of an element.
  using arrangement = Arrangement;  ///< Which positions a thread holds.
  static constexpr int size = N;    ///< The number of items in each thread.
  T elements[N];                    ///< Public, so that `{{1, 2, 3, 4}}` makes items.
  detail::position_limit limit =
      {};  ///< Where the sequence ends. Copy it to items made from these.

  /// Item `i`.
  WARPLINE_HOST_DEVICE T& operator[](int i) { return elements[i]; }
  WARPLINE_HOST_DEVICE const T& operator[](int i) const { return elements[i]; }
  WARPLINE_HOST_DEVICE T* begin() { return elements; }
  WARPLINE_HOST_DEVICE T* end() { return elements + N; }
  WARPLINE_HOST_DEVICE const T* begin() const { return elements; }
  WARPLINE_HOST_DEVICE const T* end() const { return elements + N; }

  /// The position in the sequence of the caller's item `i`.
  template <class Group>
  WARPLINE_DEVICE static int position(const Group& group, int i) {
    const auto own = detail::placing_of<N, Arrangement>(group);
    return own.first + (i * own.step);
  }

  /// The length of the sequence.
  template <class Group>
  WARPLINE_DEVICE int count(const Group& group) const {
    const int room = N * static_cast<int>(group.num_threads());
    return limit.is_set() ? detail::smaller(limit.end(), room) : room;
  }

  /// Whether the caller's item `i` lies within the sequence.
  template <class Group>
  WARPLINE_DEVICE bool holds(const Group& group, int i) const {
    const auto own = detail::placing_of<N, Arrangement>(group);
    return !limit.is_set() || i * own.step < limit.end() - own.first;
  }

  /// Shortens the sequence to at most `count` elements. Every member passes the same.
  template <class Count>
  WARPLINE_HOST_DEVICE void keep_first(Count count) {
    limit = detail::position_limit(detail::clamped(count, limit.end()));
  }

  /// Items that hold `f(item)`, for a sequence of the same length. `f` also sees those past its
  /// end.
  template <class F>
  WARPLINE_DEVICE auto map(F f) const {
    return mapped(f, ::cuda::std::make_integer_sequence<int, N>{});
  }

 private:
  template <class F, int... Indices>
  WARPLINE_DEVICE auto mapped(F& f, ::cuda::std::integer_sequence<int, Indices...>) const {
    using result = ::cuda::std::decay_t<decltype(f(elements[0]))>;
    return items<result, N, Arrangement>{{f(elements[Indices])...}, limit};
  }
};

namespace detail {

template <class T>
inline constexpr bool is_items = false;
template <class T, int N, class Arrangement>
inline constexpr bool is_items<items<T, N, Arrangement>> = true;

/// Takes an overload out for items. With `enable_if`, nvcc would give a checked build the line of
/// the condition in place of the caller's.
template <class T, class Result>
struct unless_items {
  using type = Result;
};
template <class T, int N, class Arrangement, class Result>
struct unless_items<items<T, N, Arrangement>, Result> {};

template <class Arrangement, class Make, int... Indices>
WARPLINE_DEVICE auto items_at(position_limit limit, Make& make,
                              ::cuda::std::integer_sequence<int, Indices...>) {
  return items<::cuda::std::decay_t<decltype(make(0))>, sizeof...(Indices), Arrangement>{
      {make(Indices)...}, limit};
}

/// `{make(0), ..., make(N - 1)}`, called in that order. The elements need no default constructor.
template <int N, class Arrangement, class Make>
WARPLINE_DEVICE auto items_of(position_limit limit, Make make) {
  return detail::items_at<Arrangement>(limit, make, ::cuda::std::make_integer_sequence<int, N>{});
}

/// Whether the sequence is shorter than the group's items. All members get the same answer.
template <class Group, class T, int N, class Arrangement>
WARPLINE_DEVICE bool is_ragged(const Group& group, const items<T, N, Arrangement>& x) {
  return x.limit.is_set() && x.limit.end() < N * static_cast<int>(group.num_threads());
}

/// `x`, with `filler` at the positions past its end.
template <class Group, class T, int N, class Arrangement>
WARPLINE_DEVICE items<T, N, Arrangement> padded(const Group& group, items<T, N, Arrangement> x,
                                                const T& filler) {
  if (detail::is_ragged(group, x)) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (!x.holds(group, i)) x[i] = filler;
    }
  }
  return x;
}

/// The value whose bits are all zero.
template <class T>
WARPLINE_DEVICE T zero_bits() {
  const unsigned char zeros[sizeof(T)] = {};
  return detail::from_bits<T>(zeros);
}

}  // namespace detail

/// Items that hold `make(position)`, for a sequence of `count` elements or as many as the group
/// holds. A thread calls `make` once for each of its positions within the sequence, in rising
/// order. The items past the end are zero. Every member passes the same `count`, and nothing is
/// synchronised, so `make` must not call a collective.
template <int N, class Arrangement = blocked, class Group, class Count, class Make>
[[nodiscard]] WARPLINE_DEVICE auto make_items(const Group& group, Count count, Make make) {
  using element = ::cuda::std::decay_t<decltype(make(0))>;
  static_assert(detail::is_plain_data<element>,
                "warpline: make_items needs a function that returns a trivially copyable value");
  const int end = detail::clamped(count, N * static_cast<int>(group.num_threads()));
  const auto own = detail::placing_of<N, Arrangement>(group);
  return detail::items_of<N, Arrangement>(detail::position_limit(end), [&](int i) -> element {
    if (i * own.step < end - own.first) return make(own.first + (i * own.step));
    return detail::zero_bits<element>();
  });
}

/// `make_items` of `N` elements for every member. No later call on them tests for an end.
template <int N, class Arrangement = blocked, class Group, class Make>
[[nodiscard]] WARPLINE_DEVICE auto make_items(const Group& group, Make make) {
  const auto own = detail::placing_of<N, Arrangement>(group);
  return detail::items_of<N, Arrangement>({},
                                          [&](int i) { return make(own.first + (i * own.step)); });
}

WARPLINE_END
