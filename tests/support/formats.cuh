// Matrices in every format of the tensor cores, made and read without the library's conversions.
#pragma once

#include <cuda_fp8.h>

#include "support/matrices.cuh"

using bfloat = __nv_bfloat16;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;

/// Whole numbers that `T` holds exactly. Those of the integer types span their whole range.
template <class T>
std::vector<int> whole_numbers(size_t count, unsigned seed) {
  if constexpr (std::is_integral_v<T>) {
    return random_ints(count, std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), seed);
  } else {
    return random_ints(count, -7, 7, seed);
  }
}

/// Sets elements of each row to zero, so that every four have one of the eleven allowed patterns.
template <class Number>
void prune(std::vector<Number>& dense, size_t columns, unsigned seed) {
  constexpr unsigned allowed[] = {3, 5, 9, 6, 10, 12, 1, 2, 4, 8, 0};
  std::mt19937 engine(seed);
  unsigned kept = 0;
  for (size_t i = 0; i < dense.size(); ++i) {
    if (i % columns % 4 == 0) kept = allowed[engine() % std::size(allowed)];
    if ((kept >> (i % columns % 4)) % 2 == 0) dense[i] = 0;
  }
}

/// The values and the pattern of a pruned matrix. Four zeros get the undefined places 0 and 0.
template <class T>
struct compressed {
  compressed(const std::vector<int>& dense, int rows, int columns)
      : pattern(wl::pattern_words(rows, columns)) {
    for (int i = 0; i < rows * columns; i += 4) {
      std::vector<unsigned> places;
      for (const bool zero : {false, true}) {
        for (unsigned k = 4; k-- > 0;) {
          if ((dense[i + k] == 0) == zero && places.size() < 2) places.push_back(k);
        }
      }
      std::sort(places.begin(), places.end());
      for (const unsigned k : places) values.push_back(dense[i + k]);
      if (dense[i + places[0]] == 0 && dense[i + places[1]] == 0) continue;
      const wl::pattern_place at = wl::place_in_pattern<T>(i / columns, i % columns);
      pattern[(at.row * columns / 2) + at.column] |= (places[0] | (places[1] << 2)) << at.bit;
    }
  }

  std::vector<int> values;
  std::vector<unsigned> pattern;
};

/// Whether this build multiplies a sparse `T`.
template <class T>
bool has_sparse() {
  return compiled_arch() >= (wl::mma_traits<T>::has_narrow_sums ? 89 : 80);
}
