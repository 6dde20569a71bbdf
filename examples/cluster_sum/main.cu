#include <iostream>
#include <random>
#include <vector>

#include "cluster_sum.cuh"

namespace wl = warpline;

int main() try {
  constexpr int rows = 300;
  constexpr int columns = 20'011;
  std::vector<float> values(size_t{rows} * columns);
  std::vector<float> want(rows);
  std::mt19937 engine(1);
  for (size_t i = 0; i < values.size(); ++i)
    want[i / columns] += values[i] = static_cast<float>(engine() % 16);
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(rows);

  cluster_sum::sum_rows(in.data(), rows, columns, out.data(), nullptr);

  const bool right = out.to_host() == want;  // Small whole numbers add exactly.
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
