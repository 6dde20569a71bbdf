#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <warpline/kernels/prefix_sum.cuh>

namespace wl = warpline;
namespace prefix_sum = wl::kernels::prefix_sum;

int main() try {
  constexpr int64_t count = 10'000'003;
  std::vector<int> values(count);
  std::mt19937 engine(1);
  for (int& x : values) x = static_cast<int>(engine() % 200) - 100;
  const wl::buffer<int> in(values);
  const wl::buffer<int> out(count);
  const wl::buffer<char> scratch(prefix_sum::scratch_bytes<int>(count));

  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    prefix_sum::inclusive(in.data(), out.data(), count, scratch.data(), scratch.size(), stream);
  });

  std::partial_sum(values.begin(), values.end(), values.begin());
  const bool right = out.to_host() == values;
  std::cout << count << " prefix sums in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
