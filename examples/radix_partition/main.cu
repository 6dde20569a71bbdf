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

  const auto by_digit = [](unsigned a, unsigned b) {
    return (a >> shift) % 256 < (b >> shift) % 256;
  };
  std::vector<int> want_starts;
  for (int first = 0; first < count; first += tile) {
    const auto begin = keys.begin() + first;
    const auto end = begin + std::min(tile, count - first);
    std::stable_sort(begin, end, by_digit);
    for (unsigned digit = 0; digit < 256; ++digit) {
      want_starts.push_back(
          static_cast<int>(std::lower_bound(begin, end, digit << shift, by_digit) - begin));
    }
  }
  const bool right = out.to_host() == keys && starts.to_host() == want_starts;
  std::cout << "partitioned " << count << " keys " << (right ? "rightly" : "wrongly") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
