#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/gemm.cuh>

namespace wl = warpline;
namespace gemm = wl::kernels::gemm;
using bfloat = __nv_bfloat16;

static __global__ void probe() {}

int main() try {
  if (wl::facts(probe).arch < 80) {
    std::cout << "This example needs sm_80 or newer.\n";
    return 77;
  }
  constexpr int m = 3000;
  constexpr int n = 4000;
  constexpr int k = 2048;
  std::mt19937 engine(1);
  const auto random_matrix = [&](size_t rows) {
    std::vector<bfloat> values(rows * k);
    for (bfloat& x : values) x = wl::convert<bfloat>(static_cast<int>(engine() % 9) - 4);
    return values;  // Whole numbers, so sums are exact until they are rounded.
  };
  const std::vector<bfloat> a = random_matrix(m);
  const std::vector<bfloat> b = random_matrix(n);
  const wl::buffer<bfloat> left(a);
  const wl::buffer<bfloat> right(b);
  const wl::buffer<bfloat> c(size_t{m} * n);

  const gemm::problem<bfloat> p{m, n, k, left.data(), k, right.data(), k, c.data(), n};
  const double seconds = wl::seconds_of([&](cudaStream_t stream) { gemm::multiply(p, stream); });

  const std::vector<bfloat> got = c.to_host();
  bool good = true;
  for (size_t at = 0; at < got.size(); at += 997) {
    float sum = 0;
    for (int i = 0; i < k; ++i)
      sum += wl::convert<float>(a[(at / n * k) + i]) * wl::convert<float>(b[(at % n * k) + i]);
    good = good && wl::convert<float>(got[at]) == wl::convert<float>(wl::convert<bfloat>(sum));
  }
  std::cout << m << " x " << n << " x " << k << " at " << 2e-12 * m * n * k / seconds
            << " TFLOP/s: " << (good ? "right" : "WRONG") << '\n';
  return good ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
