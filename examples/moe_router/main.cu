#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include "moe_router.cuh"

namespace wl = warpline;
using moe_router::chosen;
using moe_router::experts;

int main() try {
  constexpr size_t tokens = 1001;
  std::vector<float> values(tokens * experts);
  std::mt19937 engine(1);
  for (float& x : values) x = (static_cast<float>(engine() % 512) / 64) - 4;  // Many ties.
  const wl::buffer<float> logits(values);
  const wl::buffer<int> ids(tokens * chosen);
  const wl::buffer<float> weights(tokens * chosen);

  moe_router::route(logits.data(), tokens, ids.data(), weights.data(), nullptr);

  const auto got_ids = ids.to_host();
  const auto got_weights = weights.to_host();
  int wrong = 0;
  for (size_t token = 0; token < tokens; ++token) {
    const float* const row = &values[token * experts];
    std::vector<int> order(experts);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](int a, int b) { return row[a] > row[b] || (row[a] == row[b] && a < b); });
    double sum = 0;
    for (int e = 0; e < experts; ++e) sum += std::exp(row[e]);
    for (int i = 0; i < chosen; ++i) {
      const double error = (got_weights[(token * chosen) + i] * sum / std::exp(row[order[i]])) - 1;
      if (got_ids[(token * chosen) + i] != order[i] || !(std::abs(error) < 1e-5)) ++wrong;
    }
  }
  std::cout << "routed " << tokens << " tokens, " << wrong << " choices wrong\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
