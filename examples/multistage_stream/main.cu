#include <algorithm>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include "multistage_stream.cuh"

namespace wl = warpline;

int main() try {
  std::vector<unsigned> values(10'000'003);
  std::generate(values.begin(), values.end(), std::mt19937(1));
  const wl::buffer<unsigned> in(values);
  const wl::buffer<unsigned> out(1);

  multistage_stream::add_up(in.data(), static_cast<int64_t>(in.size()), out.data(), nullptr);

  const unsigned want = std::accumulate(values.begin(), values.end(), 0U);
  const unsigned got = out.to_host()[0];
  std::cout << "sum " << got << ", expected " << want << '\n';
  return got == want ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
