// The 40 likeliest tokens of each sequence in a batch.
#include <algorithm>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <warpline/kernels/top_k.cuh>

namespace wl = warpline;
namespace top_k = wl::kernels::top_k;

int main() try {
  constexpr int64_t rows = 32;
  constexpr int64_t columns = 50'257;
  constexpr int64_t k = 40;
  std::vector<float> logits(rows * columns);
  std::mt19937 engine(1);
  std::normal_distribution<float> draw;
  for (float& x : logits) x = draw(engine);
  const wl::buffer<float> in(logits);
  const wl::buffer<float> values(rows * k);
  const wl::buffer<int> tokens(rows * k);
  const wl::buffer<char> scratch(top_k::scratch_bytes<float>(rows, columns, k));

  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    top_k::largest(in.data(), rows, columns, columns, k, values.data(), tokens.data(),
                   scratch.data(), scratch.size(), stream);
  });

  std::vector<int> want;
  std::vector<int> order(columns);
  for (int64_t row = 0; row < rows; ++row) {
    const float* const x = logits.data() + (row * columns);
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [x](int a, int b) { return x[a] > x[b] || (x[a] == x[b] && a < b); });
    want.insert(want.end(), order.begin(), order.begin() + k);
  }
  const bool right = tokens.to_host() == want;
  std::cout << "the top " << k << " of " << rows << " x " << columns << " in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
