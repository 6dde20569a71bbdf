#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/histogram.cuh>

namespace wl = warpline;
namespace histogram = wl::kernels::histogram;

int main() try {
  constexpr int64_t count = 10'000'003;
  bool right = true;
  for (const unsigned bins : {256, 1'000'000}) {
    std::vector<unsigned> values(count);
    std::vector<unsigned> want(bins);
    std::mt19937 engine(1);
    for (unsigned& key : values) {
      key = engine() % (bins + 10);  // A few are out of range.
      if (key < bins) ++want[key];
    }
    const wl::buffer<unsigned> keys(values);
    const wl::buffer<unsigned> counts(bins);
    const wl::buffer<char> scratch(histogram::scratch_bytes(count, bins));

    const double seconds = wl::seconds_of([&](cudaStream_t stream) {
      histogram::count(keys.data(), count, counts.data(), bins, scratch.data(), scratch.size(),
                       stream);
    });

    const bool same = counts.to_host() == want;
    std::cout << count << " keys into " << bins << " bins in " << seconds * 1e6
              << " us: " << (same ? "right" : "WRONG") << '\n';
    right = right && same;
  }
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
