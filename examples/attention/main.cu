#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/attention.cuh>

namespace wl = warpline;
namespace attention = wl::kernels::attention;

static __global__ void probe() {}

int main() try {
  if (wl::facts(probe).arch < 80) {
    std::cout << "This example needs sm_80.\n";
    return 77;
  }
  constexpr int heads = 16;
  constexpr int length = 4000;
  constexpr int size = 128;
  constexpr int64_t row = int64_t{heads} * size;  // The layout is [token, head, size].
  std::mt19937 engine(1);
  std::normal_distribution<float> draw;
  std::vector<__half> x(length * row);
  for (__half& e : x) e = wl::convert<__half>(draw(engine));
  const wl::buffer<__half> in(x);
  const wl::buffer<__half> out(x.size());

  const attention::tensor<const __half> tokens{in.data(), 0, size, row};
  const attention::problem p{1, heads, heads, length, length, size, true, 0.01F};
  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    attention::forward<__half, size>(tokens, tokens, tokens, {out.data(), 0, size, row}, nullptr, p,
                                     stream);
  });

  // Checks the first element of head 0 for some of the queries.
  const std::vector<__half> got = out.to_host();
  const auto at = [&](int token, int i) { return wl::convert<double>(x[(token * row) + i]); };
  bool right = true;
  for (int query = 0; query < length; query += 93) {
    double sum = 0;
    double total = 0;
    for (int key = 0; key <= query; ++key) {
      double score = 0;
      for (int i = 0; i < size; ++i) score += at(query, i) * at(key, i);
      total += std::exp(score * p.scale);
      sum += std::exp(score * p.scale) * at(key, 0);
    }
    right = right && std::abs(wl::convert<double>(got[query * row]) - (sum / total)) < 2e-3;
  }
  std::cout << "Causal attention over " << length << " tokens at "
            << 2e-12 * length * length * row / seconds
            << " TFLOP/s: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
