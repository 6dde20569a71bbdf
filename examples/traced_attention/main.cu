// Traces attention at head size 64, where three teams take turns at the tensor cores. An argument
// names a file for Perfetto.
#ifndef WARPLINE_TRACED
#define WARPLINE_TRACED
#endif

#include <iostream>
#include <random>
#include <vector>

#include <warpline/host/tracer.cuh>
#include <warpline/kernels/attention.cuh>

namespace wl = warpline;
namespace attention = wl::kernels::attention;

int main(int argc, char** argv) try {
  if (!wl::has_wgmma()) {
    std::cout << "This example is for sm_90a.\n";
    return 77;
  }
  constexpr int heads = 12;
  constexpr int length = 4096;
  constexpr int size = 64;
  constexpr int64_t row = int64_t{heads} * size;  // The layout is [token, head, size].
  std::mt19937 engine(1);
  std::normal_distribution<float> draw;
  std::vector<__half> x(2 * length * row);
  for (__half& e : x) e = wl::convert<__half>(draw(engine));
  const wl::buffer<__half> in(x);
  const wl::buffer<__half> out(length * row);
  const attention::tensor<const __half> q{in.data(), 0, size, row};
  const attention::tensor<const __half> kv{in.data() + (length * row), 0, size, row};
  const auto attend = [&] {
    attention::forward_by<attention::plan<__half, size>, __half>(
        q, kv, kv, {out.data(), 0, size, row}, nullptr,
        {1, heads, heads, length, length, size, false, 0.125F}, nullptr);
  };

  wl::tracer tracer;
  attend();
  tracer.clear();  // The first launch only warms the caches.
  attend();
  const wl::trace trace = tracer.read();
  std::cout << trace.table() << trace.verdict() << '\n';
  if (argc > 1) trace.save(argv[1]);
  return trace.roles().size() == 2 && trace.dropped() == 0 ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
