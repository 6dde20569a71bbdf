// The best few elements of a group's items, with their indices.
#pragma once

#include <warpline/collective/detail/comparers.cuh>
#include <warpline/collective/detail/fold_items.cuh>
#include <warpline/memory/peer.cuh>

WARPLINE_BEGIN
namespace detail {

/// Turns items into words for `top_k`, and words into its results. A number's index is its
/// position.
template <class T, class Order, bool Short>
struct candidates : placed_key<T, known_order<T, Order>, unsigned, Short> {
  using number = T;
  using result = indexed<T>;
  template <class Word>
  WARPLINE_DEVICE static int index(Word e) {
    return static_cast<int>(candidates::position(e));
  }
};

template <class T, class Index, class Order, bool Short>
struct candidates<indexed<T, Index>, Order, Short>
    : placed_key<T, known_order<T, Order>, unsigned_of<sizeof(Index)>, false> {
  using number = T;
  using result = indexed<T, Index>;
  WARPLINE_DEVICE static auto of(const result& x, unsigned) {
    return candidates::placed_key::of(x.value, warpline::radix_key(x.index));
  }
  template <class Word>
  WARPLINE_DEVICE static Index index(Word e) {
    return detail::from_radix_key<Index>(candidates::position(e));
  }
};

/// What `top_k` returns.
template <class Code, int K>
struct selection {
  static constexpr int size = K;
  items<typename Code::word, K> encoded;

  /// Number `i` may differ between threads: it is chosen among registers.
  WARPLINE_DEVICE typename Code::result operator[](int i) const {
    auto e = encoded[0];
#pragma unroll
    for (int j = 1; j < K; ++j) e = detail::choose(i == j, encoded[j], e);
    using index = decltype(Code::index(e));
    return {Code::value(e), is_element(e) ? Code::index(e) : static_cast<index>(-1)};
  }

  WARPLINE_DEVICE int count() const {
    int found = 0;
#pragma unroll
    for (int j = 0; j < K; ++j) found += is_element(encoded[j]) ? 1 : 0;
    return found;
  }

 private:
  WARPLINE_DEVICE static bool is_element(typename Code::word e) {
    return Code::position(e) != Code::position(Code::absent());
  }
};

/// Merges one sorted list for each lane. `head()` is the first word of the caller's, and
/// `pop(won)` removes it if `won`. Returns the first `K` of all, in every lane.
template <int K, class Code, class Lanes, class Head, class Pop>
WARPLINE_DEVICE auto merge_lanes(Lanes lanes, Head head, Pop pop) {
  return detail::items_of<K, blocked>({}, [&](int) {
    const auto own = head();
    using least = ::cuda::std::conditional_t<Code::packed, minimum, arg_minimum>;
    const auto best = detail::reduce_lanes(lanes, own, least{});
    if constexpr (Code::packed) {
      pop(own == best);
    } else {
      pop(own.index == best.index);
    }
    return best;
  });
}

/// The lanes of the caller's warp, for `reduce_lanes`. Without redux it must know a partial warp's.
template <class Group>
WARPLINE_DEVICE auto lanes_to_reduce(const Group& group) {
  if constexpr (::cuda::std::is_same_v<Group, cg::thread_block> && !has_redux<int, minimum>) {
    return some_lanes{__ballot_sync(all_lanes, 1)};
  } else {
    return detail::lanes_in_own_warp(group);
  }
}

/// One list of `K` words for each of the block's first `Warps` warps. A warp's list is its own in
/// every group, so teams select side by side.
template <class Word, int K, int Warps>
WARPLINE_DEVICE Word* lists_of_warps() {
  __shared__ __align__(16) unsigned char bytes[Warps * K * sizeof(Word)];
  return reinterpret_cast<Word*>(bytes);
}

/// The first warp merges `count` lists of `K` words, and leaves the result in the first list.
template <int K, class Code, class Group>
WARPLINE_DEVICE void merge_lists(const Group& group, typename Code::word* lists, unsigned count) {
  if (group.thread_rank() >= warp_size) return;
  const auto* next = lists + (ptx::lane() * K);
  // A list is popped at most K - 1 times before its last use.
  const auto best = detail::merge_lanes<K, Code>(
      detail::lanes_to_reduce(group), [&] { return ptx::lane() < count ? *next : Code::absent(); },
      [&](bool won) { next += won ? 1 : 0; });
  __syncwarp();  // The first list is read before it is overwritten.
  if (ptx::lane() == 0) {
#pragma unroll
    for (int i = 0; i < K; ++i) lists[i] = best[i];
  }
}

template <int K, class Code, class Group, int N>
WARPLINE_DEVICE auto select_in_block(const Group& group, items<typename Code::word, N> own,
                                     [[maybe_unused]] call_site site) {
  using word = typename Code::word;
  detail::sort_in_thread<false>(own, padded_comparer<true>{});
  auto best = detail::merge_lanes<K, Code>(
      detail::lanes_to_reduce(group), [&] { return own[0]; },
      [&](bool won) {
#pragma unroll
        for (int i = 0; i < N; ++i)
          detail::assign_if(won, own[i], i + 1 < N ? own[(i + 1) % N] : Code::absent());
      });
  if constexpr (reach_of<Group> == span::warps) {
    const warps_view<Group> view(group);
    constexpr int team_warps = team_count_of<Group> * group_traits<Group>::threads / warp_size;
    constexpr int warps = is_team<Group> ? first_warp_of<Group> + team_warps : max_warps;
    word* const lists = lists_of_warps<word, K, warps>() + (view.first * K);
    if (ptx::lane() == 0) {
#pragma unroll
      for (int i = 0; i < K; ++i) lists[(view.warp * K) + i] = best[i];
    }
    detail::sync_group(group, site);  // Every warp's list is written.
    detail::merge_lists<K, Code>(group, lists, view.count);
    detail::sync_group(group, site);  // The result is written.
    best = detail::items_of<K, blocked>({}, [&](int i) { return lists[i]; });
    detail::sync_group(group, site);  // It is read before the next call overwrites it.
  }
  return best;
}

/// Merges the `best` of every block of the cluster.
template <class Code, int K>
WARPLINE_DEVICE auto select_in_cluster(const items<typename Code::word, K>& best, call_site site) {
  using word = typename Code::word;
  const auto block = cg::this_thread_block();
  word* const offered = shared_words<word, K, 4>();
  word* const lists = lists_of_warps<word, K, max_warps>();
  if (block.thread_rank() == 0) {
#pragma unroll
    for (int i = 0; i < K; ++i) offered[i] = best[i];
  }
  cluster::sync();  // Every block has started, and has written its list.
  const unsigned blocks = cluster::num_blocks();
  for (unsigned i = block.thread_rank(); i < blocks * K; i += block.num_threads())
    lists[i] = *ptx::peer_pointer(offered + (i % K), i / K);
  cluster::sync();  // All lists are copied, so a block may go on or exit.
  // A word's place in the result is the number of words before it. Only absent ones can be
  // equal.
  word* const merged = offered;
  for (unsigned i = block.thread_rank(); i < blocks * K; i += block.num_threads()) {
    const word own = lists[i];
    unsigned place = i % K;
#pragma unroll 4
    for (unsigned other = 0; other < blocks; ++other) {
      if (other == i / K) continue;
      const word* const list = lists + (other * K);
      const auto is_before = [&](word e) {
        return other < i / K ? !word_less{}(own, e) : word_less{}(e, own);
      };
      unsigned before = 0;
#pragma unroll
      for (unsigned step = 64; step > 0; step /= 2) {
        if (step <= K && before + step <= K && is_before(list[before + step - 1])) before += step;
      }
      place += before;
    }
    if (place < K) merged[place] = own;
  }
  detail::sync_group(block, site);  // The result is written.
  const auto result = detail::items_of<K, blocked>({}, [&](int i) { return merged[i]; });
  detail::sync_group(block, site);  // It is read before the next call overwrites it.
  return result;
}

}  // namespace detail

/// Collective, up to a cluster. Returns to every member the first `K` elements that a stable sort
/// in `order` would give, by default the largest: `best[i]` is an `indexed` value, for i below `K`.
/// `x` is `items` of numbers, whose indices are their positions, or of `indexed` numbers with
/// distinct indices, or one of either. The lowest index wins a tie, whatever its position. Items
/// past the end may hold any value and index. If the sequence is shorter than `K`, `best.count()`
/// says so, and the other indices are -1. Over a cluster it is also a cluster barrier, and each
/// block's positions follow the last block's.
template <int K, class Group, class X, class Order = descending>
[[nodiscard]] WARPLINE_DEVICE auto top_k(const Group& group, const X& x, Order order = {},
                                         WARPLINE_SITE) {
  static_assert(K >= 1 && K <= 64, "warpline: top_k finds 1 to 64 elements; sort for more");
  static_assert(detail::reach_of<Group> != detail::span::grid,
                "warpline: top_k reaches a cluster at most; kernels::top_k takes whole arrays");
  if constexpr (!detail::is_items<X>) {
    detail::require_value<X>();
    return warpline::top_k<K>(group, items<X, 1>{{x}}, order, site);
  } else {
    constexpr bool in_block = detail::within_block<Group>;
    using code = detail::candidates<typename X::value_type, Order, in_block && (X::size < 64)>;
    static_assert(detail::sorts_as_integer<typename code::number, Order>,
                  "warpline: top_k orders numbers, by ascending or descending; sort anything else");
    detail::expect_reachable(group, site);
    detail::shake();
    const auto holder = detail::holder_of(group);
    const unsigned first = in_block ? 0 : cluster::block_rank() * X::size * holder.num_threads();
    const auto encoded = detail::items_of<X::size, typename X::arrangement>(
        x.limit, [&](int i) { return code::of(x[i], first + x.position(holder, i)); });
    auto best = detail::select_in_block<K, code>(
        holder, detail::relabelled<blocked>(detail::padded(holder, encoded, code::absent())), site);
    if constexpr (!in_block) best = detail::select_in_cluster<code>(best, site);
    return detail::selection<code, K>{best};
  }
}

WARPLINE_END
