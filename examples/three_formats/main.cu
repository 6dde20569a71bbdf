// One product in tf32, fp8 and int8, and what rounding the inputs to each costs.
#include <cuda_fp8.h>

#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include "three_formats.cuh"

namespace wl = warpline;

namespace {

constexpr int m = 100;
constexpr int n = 200;
constexpr int k = 1040;

/// `both` has the rows of A, and then those of B.
template <class T>
bool within(const char* name, double allowed, const std::vector<float>& both) {
  std::vector<T> rounded;
  rounded.reserve(both.size());
  for (const float x : both) rounded.push_back(wl::round_to<T>(x));
  const wl::buffer<T> in(rounded);
  const wl::buffer<float> c(size_t{m} * n);
  three_formats::multiply(in.data(), in.data() + (size_t{m} * k), c.data(), m, n, k, nullptr);

  const std::vector<float> got = c.to_host();
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    double want = 0;
    for (int j = 0; j < k; ++j)
      want += double{both[(i / n * k) + j]} * both[((m + (i % n)) * k) + j];
    errors += (got[i] - want) * (got[i] - want);
    squares += want * want;
  }
  const double error = std::sqrt(errors / squares);
  std::cout << name << " is off by " << 100 * error
            << "%: " << (error < allowed ? "right" : "WRONG") << '\n';
  return error < allowed;
}

}  // namespace

int main() try {
  if (wl::facts(three_formats::kernel<int8_t>).arch < 80) {
    std::cout << "tensor-core products need sm_80\n";
    return 77;
  }
  std::vector<float> both(size_t{m + n} * k);
  std::mt19937 engine(1);
  std::normal_distribution<float> draw(0, 30);
  for (float& x : both) x = draw(engine);
  const bool tf32 = within<wl::tf32>("tf32", 0.0004, both);
  const bool fp8 = within<__nv_fp8_e4m3>("e4m3", 0.045, both);
  const bool int8 = within<int8_t>("int8", 0.016, both);
  return tf32 && fp8 && int8 ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
