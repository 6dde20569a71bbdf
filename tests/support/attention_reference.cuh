// Attention and its gradients by their definitions, in double precision on the host.
#pragma once

#include "support/attention_scene.cuh"

namespace scenes {

/// Sums, and for each the squares of what its terms can be off by, in units of one rounding.
struct estimate {
  std::vector<double> sums, squares;

  explicit estimate(size_t count) : sums(count), squares(count) {}

  /// Adds `weight` times `size` values to those from `first` on.
  void add(size_t first, double weight, double doubt, const double* values, int size) {
    for (int d = 0; d < size; ++d) {
      sums[first + d] += weight * values[d];
      squares[first + d] += doubt * doubt * values[d] * values[d];
    }
  }

  template <class T>
  testing::AssertionResult matches(const std::vector<double>& got, int size) const {
    const double rounding = std::is_same_v<T, __half> ? 0x1p-11 : 0x1p-8;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (std::abs(got[i] - sums[i]) <=
          (rounding * (std::abs(sums[i]) + (5 * std::sqrt(squares[i])))) + 4e-6)
        continue;
      return testing::AssertionFailure() << "row " << i / size << ", column " << i % size << " is "
                                         << got[i] << ", not " << sums[i];
    }
    return testing::AssertionSuccess();
  }
};

/// One head of one sequence.
class exact_head {
 public:
  /// It takes only the first `keys`, if that is given.
  template <class T>
  exact_head(const staged<T>& in, int batch, int head, int keys = -1)
      : size_(in.s.head_size),
        keys_(keys < 0 ? in.s.keys[batch] : keys),
        q_(in.q.matrix(batch, head)),
        k_(in.k.matrix(batch, head * in.s.kv_heads / in.s.heads)),
        v_(in.v.matrix(batch, head * in.s.kv_heads / in.s.heads)),
        out(q_.size()) {
    const scene& s = in.s;
    for (int i = 0; i < s.queries[batch]; ++i) {
      const int position = s.to_last ? keys_ - (s.queries[batch] - i) : i;
      std::vector<term>& row = rows_.emplace_back();
      for (int j = 0; j < keys_; ++j) {
        if ((s.causal && j > position) || (s.before >= 0 && position - j > s.before) ||
            (s.after >= 0 && j - position > s.after) ||
            (s.document > 0 && j >= 3 && j / s.document != i / s.document))
          continue;
        double score = s.scale * dot(q_, i, k_, j);
        const double slope = s.scale / (s.cap > 0 ? std::pow(std::cosh(score / s.cap), 2) : 1);
        if (s.cap > 0) score = s.cap * std::tanh(score / s.cap);
        if (s.alibi) score -= double{scene::slope_of(head)} * std::abs(position - j);
        row.push_back({j, score, slope});
      }
      double top = -HUGE_VAL;
      double total = 0;
      for (const term& t : row) top = std::max(top, t.weight);
      for (const term& t : row) total += std::exp(t.weight - top);
      logarithms.push_back(top + std::log(total));
      for (term& t : row) {
        t.weight = std::exp(t.weight - logarithms.back());
        out.add(at(i), t.weight, t.weight, &v_[at(t.key)], size_);
      }
    }
  }

  /// Returns dQ, and adds to dK and dV.
  estimate differentiate(const std::vector<double>& d_out, const std::vector<double>& d_logarithms,
                         estimate& d_k, estimate& d_v) const {
    estimate d_q(q_.size());
    for (int i = 0; i < static_cast<int>(rows_.size()); ++i) {
      const double mean = dot(d_out, i, out.sums, i) - d_logarithms[i];
      double doubt = 0;  // Of that mean, which comes from the rounded output.
      for (size_t d = at(i); d < at(i + 1); ++d)
        doubt += d_out[d] * d_out[d] * (out.squares[d] + (out.sums[d] * out.sums[d]));
      for (const term& t : rows_[i]) {
        const double d_score = t.weight * t.slope * (dot(d_out, i, v_, t.key) - mean);
        const double off = std::abs(d_score) + (t.weight * t.slope * std::sqrt(doubt));
        d_v.add(at(t.key), t.weight, t.weight, &d_out[at(i)], size_);
        d_k.add(at(t.key), d_score, off, &q_[at(i)], size_);
        d_q.add(at(i), d_score, off, &k_[at(t.key)], size_);
      }
    }
    return d_q;
  }

 private:
  struct term {
    int key;
    double weight, slope;
  };

  size_t at(int row) const { return static_cast<size_t>(row) * size_; }
  double dot(const std::vector<double>& a, int i, const std::vector<double>& b, int j) const {
    return std::inner_product(&a[at(i)], &a[at(i)] + size_, &b[at(j)], 0.0);
  }

  int size_;
  int keys_;
  std::vector<double> q_, k_, v_;
  std::vector<std::vector<term>> rows_;

 public:
  estimate out;
  std::vector<double> logarithms;
};

template <class T>
std::vector<exact_head> exact_heads(const staged<T>& in) {
  std::vector<exact_head> all;
  all.reserve(in.s.queries.size() * in.s.heads);
  for (int i = 0; i < in.s.batches() * in.s.heads; ++i)
    all.emplace_back(in, i / in.s.heads, i % in.s.heads);
  return all;
}

}  // namespace scenes
