// A GEMM's trial with scales or a sparse B. Each call changes the values that the reference sees.
#pragma once

#include <deque>

#include <warpline/kernels/sparsity.cuh>

#include "support/products.cuh"

namespace products {

template <class T, class Out, class B = T, order AOrder = order::k_major>
struct dressed_trial : trial<T, Out, AOrder, order::k_major, B> {
  explicit dressed_trial(const sizes& given) : dressed_trial::trial(given) {}

  /// Call it before either kind of scales.
  library::sparse sparse() { return {compress(this->b, 1), compress(this->up, 2)}; }

  library::scales scales(bool a_by_row, bool b_by_row) {
    const auto make = [&](std::vector<float>& values, int count, int rows, bool by_row) {
      const int stride = count > 1 ? rows + 3 : 0;
      const float* const data =
          scale(values, (count * stride) + rows, rows,
                [&](int matrix, int row, int) { return (matrix * stride) + (by_row ? row : 0); });
      return by_row ? library::per_row(data, stride) : library::per_tensor(data, stride);
    };
    const sizes& s = this->size;
    return {make(this->a.values, s.batches, s.m, a_by_row),
            make(this->b.values, this->count(), s.n, b_by_row),
            make(this->up.values, this->count(), s.n, b_by_row)};
  }

  library::block_scales block_scales() {
    const sizes& s = this->size;
    const int steps = wl::ceil_div(s.k, 128);
    const int pitch = 4 * (wl::ceil_div(s.m, 4) + (s.n % 2));
    const int down = wl::ceil_div(s.n, 128);
    const auto in_a = [&](int matrix, int row, int k) {
      return (((matrix * steps) + (k / 128)) * pitch) + row;
    };
    const auto in_b = [&](int matrix, int row, int k) {
      return (((matrix * down) + (row / 128)) * steps) + (k / 128);
    };
    return {scale(this->a.values, s.batches * steps * pitch, s.m, in_a), pitch,
            scale(this->b.values, this->count() * down * steps, s.n, in_b),
            scale(this->up.values, this->count() * down * steps, s.n, in_b)};
  }

 private:
  /// Draws `count` scales, and multiplies each value by that at `place(matrix, row, k)`. They are
  /// powers of two, so that sums stay exact.
  template <class Place>
  const float* scale(std::vector<float>& values, int count, int rows, Place place) {
    std::vector<float> drawn;
    for (const int power : random_ints(count, -2, 0, scales_.size()))
      drawn.push_back(std::ldexp(1.0F, power));
    const int k = this->size.k;
    for (int i = 0; i < static_cast<int>(values.size()); ++i)
      values[i] *= drawn[place(i / k / rows, i / k % rows, i % k)];
    return scales_.emplace_back(drawn, 0).data();
  }

  /// Prunes the matrices, and puts their values in their place, with NaN after each row.
  const unsigned* compress(matrices<B>& dense, unsigned seed) {
    const int n = this->size.n;
    const int k = this->size.k;
    prune(dense.values, k, seed);
    const wl::buffer<B> pruned(converted<B>(dense.values));
    const int64_t words = wl::pattern_words(n, k);
    unsigned* const pattern = patterns_.emplace_back(this->count() * words, 0).data();
    wl::check(cudaMemset(dense.on_gpu.data(), 0xff, dense.on_gpu.bytes()));
    for (int64_t i = 0; i < this->count(); ++i) {
      wl::kernels::sparsity::compress_and_wait<B>(
          {n, k, pruned.data() + (i * n * k), k, dense.on_gpu.data() + (i * dense.stride),
           dense.pitch, pattern + (i * words)},
          nullptr);
    }
    return pattern;
  }

  std::deque<guarded<float>> scales_;
  std::deque<guarded<unsigned>> patterns_;
};

}  // namespace products
