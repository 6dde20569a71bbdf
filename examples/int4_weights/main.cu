// A linear layer with 4-bit weights, for 20 tokens.
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include "int4_weights.cuh"

namespace wl = warpline;

int main() try {
  if (wl::facts(int4_weights::kernel).arch < 80) {
    std::cout << "tensor-core products need sm_80\n";
    return 77;
  }
  constexpr int m = 20;
  constexpr int n = 512;
  constexpr int k = 1024;
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> draw(-1, 1);
  std::vector<__half> x(size_t{m} * k);
  std::vector<int8_t> w(size_t{n} * k);
  std::vector<float> scales(n);
  for (__half& value : x) value = wl::convert<__half>(draw(engine));
  for (int8_t& value : w) value = static_cast<int8_t>(static_cast<int>(engine() % 16) - 8);
  for (float& value : scales) value = draw(engine) / 8;

  const wl::buffer<int4_weights::nibbles> packed(w.size() / 32);
  const wl::buffer<__half> y(size_t{m} * n);
  int4_weights::pack_weights(wl::buffer<int8_t>(w).data(), packed.data(), n, k, nullptr);
  int4_weights::multiply(wl::buffer<__half>(x).data(), packed.data(),
                         wl::buffer<float>(scales).data(), y.data(), m, n, k, nullptr);

  const std::vector<__half> got = y.to_host();
  bool right = true;
  for (size_t i = 0; i < got.size(); ++i) {
    double want = 0;
    for (int j = 0; j < k; ++j)
      want += wl::convert<double>(x[(i / n * k) + j]) * w[(i % n * k) + j];
    want *= scales[i % n];
    right = right && std::abs(wl::convert<double>(got[i]) - want) <= (std::abs(want) / 1024) + 1e-3;
  }
  std::cout << m << " tokens times " << n << " x " << k
            << " weights: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
