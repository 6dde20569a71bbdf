#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include <warpline/kernels/row_norms.cuh>

namespace wl = warpline;
namespace row_norms = wl::kernels::row_norms;

/// Whether the mean of `term(x)` over each row is `want`.
template <class Term>
bool rows_average(const std::vector<float>& values, size_t columns, double want, Term term) {
  for (size_t first = 0; first < values.size(); first += columns) {
    double sum = 0;
    for (size_t i = first; i < first + columns; ++i) sum += term(double{values[i]});
    if (!(std::abs((sum / static_cast<double>(columns)) - want) < 1e-4)) return false;
  }
  return true;
}

int main() try {
  constexpr int64_t count = 1 << 23;
  std::vector<float> values(count);
  std::mt19937 engine(1);
  for (float& x : values) x = static_cast<float>(engine() % 1000) / 100;
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(count);
  bool right = true;

  for (const int columns : {1024, 131072}) {
    const row_norms::matrices<float> m{in.data(), columns,         out.data(),
                                       columns,   count / columns, columns};
    const wl::buffer<float> weight(std::vector<float>(columns, 2));
    const wl::buffer<float> bias(std::vector<float>(columns, 3));
    const auto report = [&](const char* name, auto enqueue, double want, auto term) {
      const double seconds = wl::seconds_of(enqueue);
      const bool holds = rows_average(out.to_host(), columns, want, term);
      std::cout << name << " of " << m.rows << " x " << columns << " in " << seconds * 1e6
                << " us: " << (holds ? "right" : "WRONG") << '\n';
      right = right && holds;
    };
    const auto softmax = [&](cudaStream_t s) { row_norms::softmax(m, s); };
    const auto rms_norm = [&](cudaStream_t s) { row_norms::rms_norm(m, weight.data(), 1e-6F, s); };
    const auto layer_norm = [&](cudaStream_t s) {
      row_norms::layer_norm(m, weight.data(), bias.data(), 1e-6F, s);
    };
    report("softmax", softmax, 1, [&](double x) { return x * columns; });
    report("RMSNorm", rms_norm, 2 * 2, [](double x) { return x * x; });
    report("LayerNorm", layer_norm, (2 * 2) + (3 * 3), [](double x) { return x * x; });
  }
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
