#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include "array_sum.cuh"

namespace wl = warpline;

int main() try {
  std::vector<int> values(10'000'003);
  std::mt19937 engine(1);
  for (int& x : values) x = static_cast<int>(engine() % 200) - 100;
  const wl::buffer<int> in(values);
  const wl::buffer<int> out(1);
  const array_sum::workspace scratch;

  array_sum::sum(in.data() + 1, static_cast<int64_t>(in.size()) - 1, out.data(), scratch, nullptr);

  const int want = std::accumulate(values.begin() + 1, values.end(), 0);
  const int got = out.to_host()[0];
  std::cout << "sum " << got << ", expected " << want << '\n';
  return got == want ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
