// Sorting the items of a group.
#pragma once

#include <warpline/collective/detail/network.cuh>
#include <warpline/collective/vote.cuh>

WARPLINE_BEGIN
namespace detail {

/// Stands for "no values go with the keys".
struct no_values {};

template <class X, int N, class Arrangement>
inline constexpr bool is_items_of = false;
template <class T, int N, class Arrangement>
inline constexpr bool is_items_of<items<T, N, Arrangement>, N, Arrangement> = true;

/// Sorts integer words, of which `absent` is the highest.
template <class Group, class Word, int N, class Arrangement, class Scratch>
WARPLINE_DEVICE auto sorted_words(const Group& group, const items<Word, N, Arrangement>& x,
                                  const Word& absent, Scratch& given, call_site site) {
  // The words alone decide the result, so it does not matter where each starts.
  auto encoded = detail::relabelled<blocked>(detail::padded(group, x, absent));
  detail::sort_network(group, encoded, padded_comparer<fills_network<Group>>{group.num_threads()},
                       given, site);
  return detail::rearranged<Arrangement>(group, encoded, given, site);
}

template <class Group, class Word, int N, class Arrangement, class Before, class Scratch>
WARPLINE_DEVICE auto sorted_by(const Group& group, const items<Word, N, Arrangement>& x,
                               Before before, Scratch& given, call_site site) {
  auto encoded = detail::rearranged<blocked>(group, x, given, site);
  const guarded_comparer<N, Before> compare{before, static_cast<unsigned>(group.thread_rank()),
                                            static_cast<unsigned>(x.count(group)),
                                            fills_network<Group> && !x.limit.is_set()};
  detail::sort_network(group, encoded, compare, given, site);
  return detail::rearranged<Arrangement>(group, encoded, given, site);
}

template <class Key>
struct key_and_position {
  Key key;
  unsigned position;
};

/// Sorts `keys` stably, and returns the position that each came from.
template <class Group, class Key, int N, class Arrangement, class Order, class Scratch>
WARPLINE_DEVICE auto sort_with_positions(const Group& group, items<Key, N, Arrangement>& keys,
                                         [[maybe_unused]] const Order& order, Scratch& given,
                                         call_site site) {
  const auto with_positions = [&](auto make) {
    return detail::items_of<N, Arrangement>(
        keys.limit, [&](int i) { return make(keys[i], keys.position(group, i)); });
  };
  if constexpr (sorts_as_integer<Key, Order>) {
    using code = placed_key<Key, known_order<Key, Order>, unsigned, (N < 64)>;
    const auto encoded = detail::sorted_words(
        group, with_positions([](Key key, unsigned at) { return code::of(key, at); }),
        code::absent(), given, site);
    const auto positions = encoded.map([](auto e) { return code::position(e); });
    if constexpr (is_float<Key>) {
      // All NaNs have one word's key, so their bits come from the input.
      if (any_or_all_fn<false>{}(group, keys.map([](Key x) { return detail::is_nan(x); }), site)) {
        keys = detail::gathered(group, keys, positions, given, site);
        return positions;
      }
    }
    keys = encoded.map([](auto e) { return code::value(e); });
    return positions;
  } else {
    using word = key_and_position<Key>;
    const auto encoded = detail::sorted_by(
        group, with_positions([](const Key& key, unsigned at) { return word{key, at}; }),
        [&](const word& a, const word& b) {
          const bool earlier = a.position < b.position;
          return earlier != static_cast<bool>(order(detail::choose(earlier, b.key, a.key),
                                                    detail::choose(earlier, a.key, b.key)));
        },
        given, site);
    keys = encoded.map([](const word& e) { return e.key; });
    return encoded.map([](const word& e) { return e.position; });
  }
}

template <bool Stable>
struct sort_fn {
  template <class Group, class Keys, class Order = ascending, class Scratch = no_scratch>
  WARPLINE_DEVICE typename unless_items<Order, void>::type operator()(const Group& group,
                                                                      Keys& keys,
                                                                      const Order& order = {},
                                                                      Scratch&& given = {},
                                                                      WARPLINE_SITE) const {
    static_assert(!::cuda::std::is_const_v<Keys>, "warpline: a sort changes its keys in place");
    no_values none;
    if constexpr (is_items<Keys>) {
      run(group, keys, none, order, given, site);
    } else {
      require_value<Keys>();
      items<Keys, 1> one{{keys}};
      run(group, one, none, order, given, site);
      keys = one[0];
    }
  }

  template <class Group, class Keys, class Value, int N, class Arrangement, class Order = ascending,
            class Scratch = no_scratch>
  WARPLINE_DEVICE void operator()(const Group& group, Keys& keys,
                                  items<Value, N, Arrangement>& values, const Order& order = {},
                                  Scratch&& given = {}, WARPLINE_SITE) const {
    constexpr bool matches = is_items_of<Keys, N, Arrangement>;
    static_assert(matches,
                  "warpline: keys and values are as many items, in one arrangement, and not const");
    require_value<Value>();
    if constexpr (matches) run(group, keys, values, order, given, site);
  }

 private:
  template <class Group, class Key, int N, class Arrangement, class Values, class Order,
            class Scratch>
  WARPLINE_DEVICE static void run(const Group& group, items<Key, N, Arrangement>& keys,
                                  [[maybe_unused]] Values& values, const Order& order,
                                  Scratch& given, call_site site) {
    static_assert(within_block<Group>, "warpline: a sort reaches a block at most");
    require_value<Key>();
    detail::expect_reachable(group, site);
    shake();
    constexpr bool as_integer = sorts_as_integer<Key, Order>;
    if constexpr (!within_block<Group>) {
      return;
    } else if constexpr (is_items<Values>) {
      const auto from = detail::sort_with_positions(group, keys, order, given, site);
      values = detail::gathered(group, values, from, given, site);
      values.limit = keys.limit;
    } else if constexpr (Stable && (is_float<Key> || !as_integer)) {
      detail::sort_with_positions(group, keys, order, given, site);
    } else if constexpr (as_integer) {
      using code = exact_key<Key, known_order<Key, Order>>;
      keys = detail::sorted_words(group, keys.map([](Key key) { return code::of(key); }),
                                  code::absent(), given, site)
                 .map([](auto e) { return code::value(e); });
    } else {
      keys = detail::sorted_by(group, keys, order, given, site);
    }
  }
};

}  // namespace detail

/// Collective, up to a block. `sort(group, keys[, values][, order[, scratch]])` sorts the sequence
/// of `keys` in place, and moves each of `values` with its key. Both are `items`; a key alone may
/// be one variable. `order` is `ascending`, `descending`, or a functor that says whether its first
/// key comes before its second. Every key keeps its bits. Equal keys end in any order, the same in
/// every run.
WARPLINE_FUNCTION_OBJECT detail::sort_fn<false> sort{};

/// `sort` that keeps equal keys in their order.
WARPLINE_FUNCTION_OBJECT detail::sort_fn<true> stable_sort{};

WARPLINE_END
