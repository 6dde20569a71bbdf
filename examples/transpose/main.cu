#include <iostream>
#include <numeric>
#include <vector>

#include <warpline/kernels/transpose.cuh>

namespace wl = warpline;
namespace transpose = wl::kernels::transpose;

int main() try {
  constexpr int64_t rows = 3000;
  constexpr int64_t columns = 5000;
  std::vector<int> values(rows * columns);
  std::iota(values.begin(), values.end(), 0);
  const wl::buffer<int> in(values);
  const wl::buffer<int> out(values.size());

  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    transpose::transpose(in.data(), columns, out.data(), rows, rows, columns, stream);
  });

  const std::vector<int> got = out.to_host();
  bool right = true;
  for (int64_t i = 0; i < rows * columns; ++i)
    right = right && got[i] == values[(i % rows * columns) + (i / rows)];
  std::cout << rows << " x " << columns << " transposed in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
