#include <iostream>
#include <random>
#include <vector>

#include "embedding_gather.cuh"

namespace wl = warpline;

int main() try {
  using embedding_gather::bag_size;
  using embedding_gather::width;
  constexpr int rows = 10'000;
  constexpr int bags = 3001;
  std::mt19937 engine(1);
  std::vector<float> values(size_t{rows} * width);
  std::vector<int> chosen(size_t{bags} * bag_size);
  for (float& x : values) x = static_cast<float>(engine() % 100);
  for (int& index : chosen) index = engine() % 10 == 0 ? -1 : static_cast<int>(engine() % rows);
  const wl::buffer<float> table(values);
  const wl::buffer<int> indices(chosen);
  const wl::buffer<float> out(size_t{bags} * width);
  const embedding_gather::workspace queue;

  embedding_gather::sum_bags(table.data(), rows, indices.data(), bags, out.data(), queue, nullptr);

  std::vector<float> want(out.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    for (int c = 0; c < width && chosen[i] >= 0; ++c)
      want[(i / bag_size * width) + c] += values[(chosen[i] * width) + c];
  }
  const bool right = out.to_host() == want;
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
