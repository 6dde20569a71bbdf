#include <iostream>
#include <random>
#include <vector>

#include "l2_histogram.cuh"

namespace wl = warpline;

int main() try {
  constexpr unsigned bin_count = 10 << 20;
  std::vector<unsigned> values(1 << 24);
  std::vector<unsigned> want(bin_count);
  std::mt19937 engine(1);
  for (unsigned& key : values) ++want[key = engine() % bin_count];
  const wl::buffer<unsigned> keys(values);
  const wl::buffer<unsigned> bins(bin_count);

  const wl::l2_reservation l2({{bins.data(), bins.bytes()}});
  std::cout << l2;
  l2_histogram::count(keys.data(), static_cast<int64_t>(keys.size()), bins.data(), bin_count, l2[0],
                      nullptr);

  const bool right = bins.to_host() == want;
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
