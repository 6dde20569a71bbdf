// Which scores count, and what a functor makes of them.
#pragma once

#include <warpline/kernels/attention/options.cuh>
#include <warpline/kernels/attention/sequences.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Tiles of columns, each named by its first column. `first` and `last` are both among them.
struct tile_span {
  int first, last;
};

/// The causal mask, the window and the end of the sequence, as one: row r sees the columns from
/// `r + lowest` up to `r + highest` that there are.
///
///     columns   0 1 2 3 4 5
///     row 0     x x x . . .      lowest = -1, highest = 3
///     row 1     x x x x . .
///     row 2     . x x x x .
struct band {
  int lowest, highest, columns;

  /// Rows are queries, and columns are keys.
  __host__ __device__ static band of(const problem& p, int queries, int keys) {
    const int shift = p.align_to_last_key ? keys - queries : 0;
    const int after = p.causal ? 0 : p.window_after;
    // A window that reaches past every key is none, which also keeps these sums from overflowing.
    return {p.window_before < 0 || p.window_before >= queries + shift ? 1 - INT_MAX
                                                                      : shift - p.window_before,
            after < 0 || after >= keys - shift ? INT_MAX : shift + after + 1, keys};
  }

  /// The same with keys as rows.
  __device__ band transposed(int rows) const { return {1 - highest, 1 - lowest, rows}; }

  __host__ __device__ int begin(int row) const { return row + (lowest > -row ? lowest : -row); }
  __host__ __device__ int end(int row) const {
    return row + (highest < columns - row ? highest : columns - row);
  }

  /// The tiles that the rows from `first` to `last` see. If they see nothing, that is still one.
  template <int Columns>
  __host__ __device__ tile_span tiles(int first, int last) const {
    const unsigned late = static_cast<unsigned>(end(last) > 0 ? end(last) - 1 : 0) / Columns;
    const unsigned early = static_cast<unsigned>(begin(first)) / Columns;
    return {static_cast<int>(early < late ? early : late) * Columns,
            static_cast<int>(late) * Columns};
  }

  /// Sets the unseen elements of a fragment from (row, column) to `hidden`.
  template <class Scores>
  __device__ __forceinline__ void hide(Scores& scores, int row, int column, float hidden) const {
    if (column + Scores::columns > end(row))
      scores.mask([&](int r) { return end(row + r) - column; }, hidden);
    if (column < begin(row + Scores::rows - 1)) {
      int own = 0;  // Measured from the thread's first column, the others are constants.
      scores.each([&](float& x, wl::cell at) {
        if (at.index == 0) own = at.column;
        if (at.column - own < begin(row + at.row) - column - own) x = hidden;
      });
    }
  }
};

/// One sequence's band, with the caller's functor.
template <class Score>
class mask {
 public:
  __device__ mask(const problem& p, const sequence& s, const Score& score, const band& own)
      : p_(p), s_(s), score_(score), keys_(own) {}
  __device__ __forceinline__ mask(const problem& p, const sequence& s, const Score& score)
      : mask(p, s, score, band::of(p, s.queries.count, s.keys.count)) {}

  __device__ const band& keys() const { return keys_; }
  __device__ band queries() const { return keys_.transposed(s_.queries.count); }

  /// What the softmax must still multiply the scores by.
  __device__ float scale() const { return changes_scores<Score> ? 1 : p_.scale; }

  /// Applies the functor to a product of a query and a key. A tile may hang over the sequence's
  /// ends, but the functor never learns of that.
  __device__ __forceinline__ float changed(float x, int head, int query, int key) const {
    if constexpr (changes_scores<Score>) x = score_(x * p_.scale, place_of(head, query, key));
    return x;
  }
  __device__ __forceinline__ float slope(float x, int head, int query, int key) const {
    if constexpr (changes_scores<Score>) {
      return score_.slope(x * p_.scale, place_of(head, query, key));
    } else {
      return 1;
    }
  }

  /// The functor and then the band, for scores of one head from (query, key).
  template <class Scores>
  __device__ __forceinline__ void apply(Scores& scores, int head, int query, int key) const {
    if (changes_scores<Score> && s_.keys.count > 0) {
      scores.each(
          [&](float& x, wl::cell at) { x = changed(x, head, query + at.row, key + at.column); });
    }
    keys_.hide(scores, query, key, -INFINITY);
  }

  /// Whether the functor hides all of a tile.
  template <int Queries, int Keys>
  __device__ __forceinline__ bool skips(int head, int query, int key) const {
    if constexpr (hides_tiles<Score>) {
      return score_.hides(place_of(head, query, key),
                          place_of(head, query + Queries - 1, key + Keys - 1));
    } else {
      return false;
    }
  }

 private:
  __device__ __forceinline__ place place_of(int head, int query, int key) const {
    const int own = (::min)(query, s_.queries.count - 1);
    return {s_.batch, head, own, (::min)(key, s_.keys.count - 1),
            p_.align_to_last_key ? own + (s_.keys.count - s_.queries.count) : own};
  }

  const problem& p_;
  const sequence& s_;
  const Score& score_;
  band keys_;
};

/// A tile of queries from `row` on, and the tiles of keys that its band reaches.
struct task {
  sequence s;
  int head = 0;
  int kv_head = 0;
  int row = 0;
  band keys = {};
  tile_span span = {};

  /// Whether the sequence has that row.
  __device__ bool exists() const { return row < s.queries.count; }

  template <int Queries, int Keys>
  __device__ __forceinline__ static task of(const problem& p, const sequence& s, int head,
                                            int kv_head, int row) {
    const band keys = band::of(p, s.queries.count, s.keys.count);
    const int last_row = row + (::min)(Queries, s.queries.count - row) - 1;
    return {s, head, kv_head, row, keys, keys.tiles<Keys>(row, last_row)};
  }
};

/// The tiles of keys that a task must visit, from the last to the first, so that those which a
/// causal mask cuts come first. There is always one.
template <int Queries, int Keys, class Score>
class key_walk {
 public:
  __device__ __forceinline__ key_walk(const mask<Score>& seen, const task& t)
      : seen_(seen), head_(t.head), row_(t.row), span_(t.span) {
    while (span_.last > span_.first && skips(span_.last)) span_.last -= Keys;
  }

  __device__ int start() const { return span_.last; }
  __device__ bool has(int key) const { return key >= span_.first; }
  __device__ __forceinline__ int next(int key) const {
    key -= Keys;
    while (has(key) && skips(key)) key -= Keys;
    return key;
  }

  __device__ __forceinline__ int count() const {
    if constexpr (!hides_tiles<Score>) return ((span_.last - span_.first) / Keys) + 1;
    int tiles = 0;
    for (int key = start(); has(key); key = next(key)) ++tiles;
    return tiles;
  }

 private:
  __device__ bool skips(int key) const {
    return seen_.template skips<Queries, Keys>(head_, row_, key);
  }

  const mask<Score>& seen_;
  int head_;
  int row_;
  tile_span span_;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
