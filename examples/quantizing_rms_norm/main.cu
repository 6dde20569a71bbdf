#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include "quantizing_rms_norm.cuh"

namespace wl = warpline;
using quantizing_rms_norm::bf16;
using quantizing_rms_norm::fp8;

int main() try {
  constexpr int rows = 64;
  bool right = true;
  for (const int columns : {4096, 2881}) {
    std::vector<bf16> values(size_t{rows} * columns);
    std::mt19937 engine(1);
    for (bf16& x : values) x = wl::convert<bf16>(std::normal_distribution<float>()(engine));
    const wl::buffer<bf16> in(values);
    const wl::buffer<bf16> residual(values);
    const wl::buffer<float> weight(std::vector<float>(columns, 3));
    const wl::buffer<fp8> out(values.size());
    const wl::buffer<float> scales(rows);

    quantizing_rms_norm::normalize<4096>(
        {in.data(), residual.data(), weight.data(), out.data(), scales.data(), rows, columns},
        nullptr);

    // Scaled back, each row has a root mean square of its weight.
    const auto got = out.to_host();
    const auto scale = scales.to_host();
    double worst = 0;
    for (int row = 0; row < rows; ++row) {
      double squares = 0;
      for (int i = row * columns; i < (row + 1) * columns; ++i)
        squares += std::pow(wl::convert<float>(got[i]) * scale[row], 2);
      const double error = std::abs(std::sqrt(squares / columns) - 3);
      worst = std::max(worst, error);
      right = right && error < 0.03;
    }
    std::cout << rows << " x " << columns << ": the root mean square is 3 within " << worst << '\n';
  }
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
