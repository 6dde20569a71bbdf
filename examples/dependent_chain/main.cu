#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "dependent_chain.cuh"

namespace wl = warpline;

int main() try {
  constexpr int count = 20'000;
  constexpr int layers = 100;
  std::vector<unsigned> values(count);
  std::generate(values.begin(), values.end(), std::mt19937(1));
  const std::vector<unsigned> factors(values.rbegin(), values.rend());
  const wl::buffer<unsigned> weights(factors);
  const wl::buffer<unsigned> a(values);
  const wl::buffer<unsigned> b(count);

  const unsigned* result =
      dependent_chain::run(weights.data(), a.data(), b.data(), count, layers, true, nullptr);

  for (int layer = 0; layer < layers; ++layer) {
    const auto in = values;
    for (int i = 0; i < count; ++i) values[i] = (in[i] * factors[i]) + in[(i + 1) % count];
  }
  const bool right = (result == a.data() ? a : b).to_host() == values;
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
