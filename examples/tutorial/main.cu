// Runs the five lessons of docs/tutorial.md, and checks and times each. Usage: tutorial [ROWS]
#include <iomanip>
#include <iostream>
#include <random>
#include <sstream>
#include <vector>

#include "3_split_barriers.cuh"
#include "5_l2_window.cuh"

namespace wl = warpline;
using tutorial::columns;

int main(int argc, char** argv) try {
  int rows = 0;
  std::istringstream given(argc > 1 ? argv[1] : "49152");
  wl::require(argc <= 2 && given >> rows && given.eof() && rows >= 1 && rows <= 1 << 22,
              "usage: tutorial [ROWS], with 1 to 4194304 rows");

  // Small whole numbers, so that every sum is exact.
  std::mt19937 engine(1);
  std::vector<float> a(size_t{columns} * rows);
  std::vector<float> x(columns);
  std::vector<float> want(rows);
  for (float& value : x) value = static_cast<float>(engine() % 9);
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = static_cast<float>(engine() % 9);
    want[i / columns] += a[i] * x[i % columns];
  }
  const wl::buffer<float> matrix(a);
  const wl::buffer<float> vector(x);
  const wl::buffer<float> y(rows);
  const tutorial::problem p{matrix.data(), vector.data(), y.data(), rows};

  bool good = true;
  const auto report = [&](const char* name, auto lesson) {
    constexpr int products = 20;
    wl::check(cudaMemset(y.data(), 0xff, y.bytes()));
    const double seconds = wl::seconds_of([&](cudaStream_t stream) {
      for (int i = 0; i < products; ++i) lesson(p, stream);
    });
    const bool right = y.to_host() == want;
    good = good && right;
    std::cout << name << std::fixed << std::setprecision(1) << std::setw(8)
              << 1e6 * seconds / products << " us: " << (right ? "right" : "WRONG") << '\n';
  };
  report("1 warp reduction", tutorial::lesson_1);
  report("2 async copy    ", tutorial::lesson_2);
  report("3 split barriers", tutorial::lesson_3);
  report("4 roles         ", tutorial::lesson_4);
  const wl::l2_reservation l2 = tutorial::keep_in_l2(p);
  report("5 L2 window     ",
         [&](const auto& same, cudaStream_t stream) { tutorial::lesson_5(same, l2, stream); });
  return good ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
