// Each customer's total, where most have a few purchases, some have none, and one has millions.
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <warpline/kernels/segmented.cuh>

namespace wl = warpline;
namespace segmented = wl::kernels::segmented;

int main() try {
  constexpr int customers = 500'000;
  std::mt19937 engine(1);
  std::vector<int> offsets{0};
  for (int c = 0; c < customers; ++c)
    offsets.push_back(offsets.back() + (c == 7 ? 5'000'000 : static_cast<int>(engine() % 20)));
  const int count = offsets.back();
  std::vector<int> prices(count);
  for (int& price : prices) price = static_cast<int>(engine() % 100);

  const wl::buffer<int> in(prices);
  const wl::buffer<int> bounds(offsets);
  const wl::buffer<int> out(customers);
  const wl::buffer<char> scratch(segmented::scratch_bytes<int>(count, customers));
  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    segmented::sum(in.data(), count, bounds.data(), customers, out.data(), scratch.data(),
                   scratch.size(), stream);
  });

  std::vector<int> totals(customers);
  for (int c = 0; c < customers; ++c)
    totals[c] = std::accumulate(prices.begin() + offsets[c], prices.begin() + offsets[c + 1], 0);
  const bool right = out.to_host() == totals;
  std::cout << customers << " totals of " << count << " prices in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
