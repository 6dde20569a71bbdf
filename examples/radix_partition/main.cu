#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "radix_partition.cuh"

namespace wl = warpline;
using radix_partition::tile;

int main() try {
  constexpr int count = 100'003;
  constexpr int shift = 12;
  std::vector<unsigned> keys(count);
  std::generate(keys.begin(), keys.end(), std::mt19937(1));
  const wl::buffer<unsigned> in(keys);
  const wl::buffer<unsigned> out(count);
  const wl::buffer<int> starts(size_t{256} * wl::ceil_div(count, tile));

  radix_partition::partition(in.data(), count, shift, out.data(), starts.data(), nullptr);

  std::vector<unsigned> want;
  std::vector<int> want_starts;
  for (int first = 0; first < count; first += tile) {
    for (unsigned digit = 0; digit < 256; ++digit) {
      want_starts.push_back(static_cast<int>(want.size()) - first);
      std::copy_if(keys.begin() + first, keys.begin() + std::min(first + tile, count),
                   std::back_inserter(want),
                   [&](unsigned key) { return (key >> shift) % 256 == digit; });
    }
  }
  const bool right = out.to_host() == want && starts.to_host() == want_starts;
  std::cout << "partitioned " << count << " keys " << (right ? "rightly" : "wrongly") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
