#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/stencil.cuh>

namespace wl = warpline;
namespace stencil = wl::kernels::stencil;

int main() try {
  constexpr int64_t rows = 3000;
  constexpr int64_t columns = 5000;
  std::vector<float> values(rows * columns);
  std::mt19937 engine(1);
  for (float& x : values) x = static_cast<float>(engine() % 1000);  // Whole, so sums are exact.
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(values.size());
  const stencil::weights laplacian{-4, 1, 1, 1, 1};

  const double seconds = wl::seconds_of([&](cudaStream_t stream) {
    stencil::step(in.data(), columns, out.data(), columns, rows, columns, laplacian, stream);
  });

  const auto at = [&](int64_t y, int64_t x) {
    return y >= 0 && y < rows && x >= 0 && x < columns ? values[(y * columns) + x] : 0;
  };
  const std::vector<float> got = out.to_host();
  bool right = true;
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      const float want = at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1) - (4 * at(y, x));
      right = right && got[(y * columns) + x] == want;
    }
  }
  std::cout << "Laplacian of " << rows << " x " << columns << " in " << seconds * 1e6
            << " us: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
