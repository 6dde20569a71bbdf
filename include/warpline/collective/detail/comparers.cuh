// The comparisons of a sorting network, and the networks that sort one thread's items.
#pragma once

#include <warpline/collective/detail/sort_keys.cuh>
#include <warpline/memory/items.cuh>

WARPLINE_BEGIN
namespace detail {

/// Pairs of one thread's items to put in order, one after another.
template <int N>
struct comparison_list {
  int count = 0;
  int low[16 * N] = {};
  int high[16 * N] = {};

  WARPLINE_HOST_DEVICE constexpr void add(int i, int j) {
    low[count] = i;
    high[count++] = j;
  }

  /// Sorts the `n` items from `first` on, by Batcher's odd-even merges.
  WARPLINE_HOST_DEVICE constexpr void add_sort(int first, int n) {
    for (int run = 1; run < n; run *= 2) {
      for (int d = run; d > 0; d /= 2) {
        for (int i = d % run; i + d < n; ++i) {
          const bool starts_pair = (i - (d % run)) / d % 2 == 0;
          if (starts_pair && i / (2 * run) == (i + d) / (2 * run)) add(first + i, first + i + d);
        }
      }
    }
  }

  /// Items that rise and then fall, as the steps between threads leave them, are `bitonic`.
  /// Comparing their halves leaves two such runs, one below the other. A run of odd length needs a
  /// whole sort.
  WARPLINE_HOST_DEVICE constexpr explicit comparison_list(bool bitonic) {
    int run = N;
    for (; bitonic && run % 2 == 0; run /= 2) {
      for (int i = 0; i < N; ++i) {
        if (i % run < run / 2) add(i, i + (run / 2));
      }
    }
    for (int first = 0; first < N; first += run) add_sort(first, run);
  }
};

template <int N, bool Bitonic>
inline constexpr comparison_list<N> comparisons{Bitonic};

/// Sets `to` to `from` if `take`, without the unit that compares, which bounds a network's speed.
template <class Word>
WARPLINE_DEVICE void assign_if(bool take, Word& to, const Word& from) {
  words<Word> target(to);
  const words<Word> source(from);
#pragma unroll
  for (int i = 0; i < words<Word>::count; ++i)
    target.at[i] = ptx::move_if(take, target.at[i], source.at[i]);
  to = target.value();
}

/// Compares integer words, whose absent positions hold the highest. `threads` is the group's
/// size.
template <bool EveryPartnerExists>
struct padded_comparer {
  unsigned threads;

  template <class Word>
  WARPLINE_DEVICE void order(Word& low, Word& high, int) const {
    const Word a = low;
    const Word b = high;
    if constexpr (sizeof(Word) == 4) {
      low = detail::smaller(a, b);
      high = detail::larger(a, b);
    } else {
      const bool swap = word_less{}(b, a);
      low = detail::choose(swap, b, a);
      detail::assign_if(swap, high, a);
    }
  }

  WARPLINE_DEVICE bool has(unsigned upper_rank) const {
    return EveryPartnerExists || upper_rank < threads;
  }

  template <class Word>
  WARPLINE_DEVICE void keep(Word& own, const Word& other, bool upper, unsigned, int) const {
    detail::assign_if(word_less{}(other, own) != upper, own, other);
  }
};

/// Compares by the user's `before`, which never sees a position from `count` up. Both threads of a
/// pair ask it the same question, so even a faulty one loses no element.
template <int N, class Before>
struct guarded_comparer {
  Before before;
  unsigned rank;
  unsigned count;
  bool whole;  // Every position of the network holds an element.

  WARPLINE_DEVICE bool has(unsigned) const { return true; }

  template <class Word>
  WARPLINE_DEVICE void order(Word& low, Word& high, int high_item) const {
    const Word a = low;
    const Word b = high;
    const bool swap = (whole || (rank * N) + high_item < count) && before(b, a);
    low = detail::choose(swap, b, a);
    detail::assign_if(swap, high, a);
  }

  template <class Word>
  WARPLINE_DEVICE void keep(Word& own, const Word& other, bool upper, unsigned upper_rank,
                            int upper_item) const {
    const bool swap = (whole || (upper_rank * N) + upper_item < count) &&
                      before(detail::choose(upper, own, other), detail::choose(upper, other, own));
    detail::assign_if(swap, own, other);
  }
};

template <int Low, int High, class Word, int N, class Comparer>
WARPLINE_DEVICE void order_items(items<Word, N>& x, const Comparer& compare) {
  compare.order(x[Low], x[High], High);
}

template <bool Bitonic, class Word, int N, class Comparer, int... Indices>
WARPLINE_DEVICE void run_comparisons([[maybe_unused]] items<Word, N>& x,
                                     [[maybe_unused]] const Comparer& compare,
                                     ::cuda::std::integer_sequence<int, Indices...>) {
  (detail::order_items<comparisons<N, Bitonic>.low[Indices], comparisons<N, Bitonic>.high[Indices]>(
       x, compare),
   ...);
}

template <bool Bitonic, class Word, int N, class Comparer>
WARPLINE_DEVICE void sort_in_thread(items<Word, N>& x, const Comparer& compare) {
  static_assert(N <= 128, "warpline: a thread sorts at most 128 items");
  detail::run_comparisons<Bitonic>(
      x, compare, ::cuda::std::make_integer_sequence<int, comparisons<N, Bitonic>.count>{});
}

}  // namespace detail
WARPLINE_END
