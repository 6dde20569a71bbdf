// Attention problems in every layout, with NaN wherever no sequence has a row.
#pragma once

#include <functional>
#include <numeric>
#include <random>

#include <warpline/kernels/attention.cuh>

#include "support/guarded.cuh"
#include "support/matrices.cuh"

namespace scenes {

namespace attention = wl::kernels::attention;

enum class keys_lie : unsigned char { alike, padded, packed, packed_with_gaps, paged };

/// A functor that can do all three things, so that one kernel tests them.
struct effects {
  float cap = 0;
  const float* slopes = nullptr;
  int document = 0;  // If not 0, a query sees only the first 3 keys and its own run of so many.

  __device__ float operator()(float score, attention::place at) const {
    if (document > 0 && at.key >= 3 && at.key / document != at.query / document) return -INFINITY;
    if (cap > 0) score = attention::soft_cap{cap}(score, at);
    return slopes != nullptr ? attention::alibi{slopes}(score, at) : score;
  }
  __device__ float slope(float score, attention::place at) const {
    return cap > 0 ? attention::soft_cap{cap}.slope(score, at) : 1;
  }
  __device__ bool hides(attention::place first, attention::place last) const {
    return document > 0 && first.key >= 3 &&
           (last.key / document < first.query / document ||
            first.key / document > last.query / document);
  }
};

struct scene {
  std::vector<int> queries;  // Of each sequence. They are packed unless all are equal.
  std::vector<int> keys;
  int head_size = 64;
  int heads = 2;
  int kv_heads = 1;
  bool causal = false;
  bool to_last = false;
  int before = -1;
  int after = -1;
  keys_lie layout = keys_lie::alike;
  int page_rows = 16;
  float scale = 0.4F;
  float cap = 0;
  bool alibi = false;
  int document = 0;
  unsigned seed = 1;

  int batches() const { return static_cast<int>(queries.size()); }
  static float slope_of(int head) { return 0.03F * static_cast<float>(head + 1); }
};

inline std::ostream& operator<<(std::ostream& out, const scene& s) {
  return out << "seed " << s.seed << ": queries " << testing::PrintToString(s.queries) << ", keys "
             << testing::PrintToString(s.keys) << ", " << s.heads << "/" << s.kv_heads
             << " heads of " << s.head_size << ", causal " << s.causal << ", to last " << s.to_last
             << ", window " << s.before << " " << s.after << ", layout "
             << static_cast<int>(s.layout) << ", page " << s.page_rows << ", cap " << s.cap
             << ", alibi " << s.alibi << ", document " << s.document;
}

/// Lengths of up to `most_queries` and `most_keys`, often 0 or beside a tile's edge.
inline scene random_scene(unsigned seed, int padded_size, int most_queries, int most_keys,
                          bool may_page, bool with_effects) {
  std::mt19937 engine(seed);
  const auto below = [&](int end) { return static_cast<int>(engine() % end); };
  const auto length = [&](int most) {
    const int kind = below(8);
    if (kind == 0) return below(2);
    return kind < 4 ? std::clamp((below(most + 64) / 64 * 64) + below(3) - 1, 1, most)
                    : 1 + below(most);
  };
  scene s;
  s.seed = seed;
  const int smallest = padded_size == 64 ? 32 : (padded_size / 2) + 8;
  s.head_size = below(2) == 0 ? padded_size : smallest + (8 * below((padded_size - smallest) / 8));
  s.kv_heads = 1 + below(2);
  s.heads = s.kv_heads * (1 + below(most_queries <= 16 ? 8 : 3));
  s.causal = below(2) == 0;
  s.to_last = below(2) == 0;
  if (below(3) == 0) s.before = below(most_keys / 2);
  if (below(4) == 0) s.after = below(100);
  s.layout = static_cast<keys_lie>(below(may_page ? 7 : 4));
  s.layout = std::min(s.layout, keys_lie::paged);
  s.page_rows = std::array{16, 16, 32, 48, 256, 24, 5}[below(7)];
  const bool ragged = below(2) == 0;
  for (int b = 0, batches = 1 + below(4); b < batches; ++b) {
    s.queries.push_back(b == 0 || ragged ? length(most_queries) : s.queries[0]);
    s.keys.push_back(b == 0 || s.layout != keys_lie::alike ? length(most_keys) : s.keys[0]);
  }
  if (with_effects) {
    s.cap = below(2) == 0 ? 0 : 1.5F;
    s.alibi = below(2) == 0;
    s.document = below(2) == 0 ? 0 : 20 + below(150);
  }
  return s;
}

/// Which batch and row of a tensor hold each row of each sequence.
struct placement {
  int batches = 0;
  int rows = 0;
  std::vector<std::vector<std::pair<int, int>>> of;
  std::vector<int> starts;
  std::vector<int> table;
  int table_stride = 0;

  placement(const std::vector<int>& lengths, keys_lie layout, int page_rows) : of(lengths.size()) {
    const int sequences = static_cast<int>(lengths.size());
    const int longest = *std::max_element(lengths.begin(), lengths.end());
    const bool packed = layout == keys_lie::packed || layout == keys_lie::packed_with_gaps;
    batches = packed ? 1 : sequences;
    rows = longest + (layout == keys_lie::padded ? 70 : 0);
    if (packed) {
      starts = {3};
      for (const int n : lengths)
        starts.push_back(starts.back() + n + (layout == keys_lie::packed ? 0 : 5));
      rows = starts.back() + (longest % 2 * 9);
    } else if (layout == keys_lie::paged) {
      rows = page_rows;
      table_stride = (longest / page_rows) + 3;
      batches = sequences * table_stride;
      table.resize(batches);
      std::iota(table.begin(), table.end(), 0);
      std::shuffle(table.begin(), table.end(), std::mt19937(static_cast<unsigned>(longest)));
    }
    for (int b = 0; b < sequences; ++b) {
      for (int r = 0; r < lengths[b]; ++r) {
        if (layout == keys_lie::paged) {
          of[b].emplace_back(table[(b * table_stride) + (r / rows)], r % rows);
        } else {
          of[b].emplace_back(packed ? 0 : b, packed ? starts[b] + r : r);
        }
      }
      // Entries past the length point at pages of NaN, or nowhere.
      for (int i = wl::ceil_div(lengths[b], page_rows) + (b % 2); i < table_stride; ++i)
        table[(b * table_stride) + i] = i % 2 == 0 ? INT_MIN : 1 << 30;
    }
  }
};

/// A tensor with gaps beside each row. An input is random where a sequence has a row.
template <class T>
class laid_out {
 public:
  /// With a `seed` of 0 it is an output, which may have several `copies`.
  laid_out(const placement& where, int heads, int size, unsigned seed, bool rows_first,
           size_t copies = 1)
      : where_(where),
        heads_(heads),
        size_(size),
        copies_(copies),
        view_{nullptr, int64_t{size + 8} * heads * (where.rows + 1),
              int64_t{size + 8} * (rows_first ? 1 : where.rows + 1),
              int64_t{size + 8} * (rows_first ? heads : 1)},
        values_(filled(seed)),
        memory_(values_, 0) {
    view_.data = memory_.data();
  }

  attention::tensor<T> output(size_t copy = 0) const {
    return {view_.data + (copy * each_copy()), view_.batch_stride, view_.head_stride,
            view_.row_stride};
  }
  attention::tensor<const T> input() const {
    return {view_.data, view_.batch_stride, view_.head_stride, view_.row_stride};
  }

  /// One head of one sequence, row after row.
  std::vector<double> matrix(int batch, int head, size_t copy = 0) const {
    std::vector<double> all;
    for (size_t r = 0; r < where_.of[batch].size(); ++r) {
      for (int d = 0; d < size_; ++d)
        all.push_back(
            wl::convert<double>(values_[(copy * each_copy()) + offset(batch, head, r) + d]));
    }
    return all;
  }

  /// Reads an output back for `matrix`, and expects nothing else to have been written.
  void fetch() {
    values_ = memory_.to_host();
    std::vector<T> rest = values_;
    for (size_t copy = 0; copy < copies_; ++copy)
      each_row([&](int64_t at) {
        std::fill_n(&rest[(copy * each_copy()) + at], size_, guarded<T>::pattern());
      });
    EXPECT_TRUE(same_elements(rest, std::vector<T>(rest.size(), guarded<T>::pattern())))
        << "written outside the sequences";
  }
  const std::vector<T>& fetched() const { return values_; }

 private:
  size_t each_copy() const { return where_.batches * view_.batch_stride; }

  int64_t offset(int batch, int head, size_t row) const {
    const auto [outer, own] = where_.of[batch][row];
    return (outer * view_.batch_stride) + (head * view_.head_stride) + (own * view_.row_stride);
  }

  template <class Visit>
  void each_row(Visit visit) const {
    for (int b = 0; b < static_cast<int>(where_.of.size()); ++b) {
      for (size_t i = 0; i < where_.of[b].size() * heads_; ++i)
        visit(offset(b, static_cast<int>(i % heads_), i / heads_));
    }
  }

  std::vector<T> filled(unsigned seed) const {
    std::vector<T> all(copies_ * each_copy(), guarded<T>::pattern());
    if (seed == 0) return all;
    const auto drawn = converted<T>(random_floats(all.size(), -1, 1, seed));
    each_row([&](int64_t at) { std::copy_n(&drawn[at], size_, &all[at]); });
    return all;
  }

  const placement& where_;
  int heads_;
  int size_;
  size_t copies_;
  attention::tensor<T> view_;
  std::vector<T> values_;
  guarded<T> memory_;
};

/// A scene's inputs on the device.
template <class T>
struct staged {
  const scene s;
  const placement query_rows{s.queries,
                             std::equal(s.queries.begin() + 1, s.queries.end(), s.queries.begin())
                                 ? keys_lie::alike
                                 : keys_lie::packed,
                             1};
  const placement key_rows{s.keys, s.layout, s.page_rows};
  const laid_out<T> q = like_queries(1);
  const laid_out<T> k = like_keys(2);
  const laid_out<T> v = like_keys(3);
  const wl::buffer<int> query_starts{query_rows.starts};
  const wl::buffer<int> key_starts{key_rows.starts};
  const wl::buffer<int> key_lengths{s.keys};
  const wl::buffer<int> table{key_rows.table};
  const wl::buffer<float> slopes{all_slopes()};

  explicit staged(scene given) : s(std::move(given)) {}

  laid_out<T> like_queries(unsigned seed, size_t copies = 1) const {
    return {query_rows, s.heads, s.head_size, seed, (seed + s.seed) % 2 == 0, copies};
  }
  laid_out<T> like_keys(unsigned seed) const {
    return {key_rows, s.kv_heads, s.head_size, seed, (seed + s.seed) % 3 == 0};
  }

  attention::problem problem() const {
    attention::problem p{s.batches(),   s.heads,     s.kv_heads, query_rows.rows,
                         key_rows.rows, s.head_size, s.causal,   s.scale};
    p.align_to_last_key = s.to_last;
    p.window_before = s.before;
    p.window_after = s.after;
    if (!query_rows.starts.empty()) p.query_starts = query_starts.data();
    if (!key_rows.starts.empty()) p.key_starts = key_starts.data();
    if (s.layout != keys_lie::alike && s.layout != keys_lie::packed)
      p.key_lengths = key_lengths.data();
    if (s.layout == keys_lie::paged) {
      p.pages = {table.data(), key_rows.table_stride, s.page_rows, key_rows.batches};
      p.keys = key_rows.table_stride * s.page_rows;
    }
    return p;
  }

  effects functor() const { return {s.cap, s.alibi ? slopes.data() : nullptr, s.document}; }

  size_t logarithms() const {
    return static_cast<size_t>(query_rows.batches) * s.heads * query_rows.rows;
  }
  size_t logarithm_of(int batch, int head, int query) const {
    const auto [outer, row] = query_rows.of[batch][query];
    return (((static_cast<size_t>(outer) * s.heads) + head) * query_rows.rows) + row;
  }

 private:
  std::vector<float> all_slopes() const {
    std::vector<float> all(s.heads);
    for (int head = 0; head < s.heads; ++head) all[head] = scene::slope_of(head);
    return all;
  }
};

}  // namespace scenes
