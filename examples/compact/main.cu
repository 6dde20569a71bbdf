#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/compact.cuh>

namespace wl = warpline;
namespace compact = wl::kernels::compact;

struct is_positive {
  __host__ __device__ bool operator()(int x) const { return x > 0; }
};

int main() try {
  constexpr int64_t count = 10'000'003;
  std::vector<int> values(count);
  std::mt19937 engine(1);
  for (int& x : values) x = static_cast<int>(engine() % 200) - 100;
  const wl::buffer<int> in(values);
  const wl::buffer<int> out(count);
  const wl::buffer<int64_t> kept(1);
  const wl::buffer<char> scratch(compact::scratch_bytes<int>(count));

  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    compact::copy_if(in.data(), count, is_positive{}, out.data(), kept.data(), scratch.data(),
                     scratch.size(), stream);
  });

  std::vector<int> want(count);
  const auto end = std::copy_if(values.begin(), values.end(), want.begin(), is_positive{});
  const int64_t got = kept.to_host()[0];
  const bool right = got == end - want.begin() && out.to_host() == want;
  std::cout << "kept " << got << " of " << count << " in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
