// Traces a ring of one stage, and then of four. An argument names a file for Perfetto.
#ifndef WARPLINE_TRACED
#define WARPLINE_TRACED
#endif

#include <iostream>
#include <vector>

#include <warpline/host/tracer.cuh>

#include "tracing.cuh"

namespace wl = warpline;

int main(int argc, char** argv) try {
  constexpr unsigned count = 1 << 25;
  const wl::buffer<unsigned> in(std::vector<unsigned>(count, 3));
  const wl::buffer<unsigned> out(1);

  wl::tracer tracer;
  for (const auto sum_hashes : {tracing::sum_hashes<1>, tracing::sum_hashes<4>}) {
    tracer.clear();
    sum_hashes(in.data(), count, out.data(), nullptr);
    const wl::trace trace = tracer.read();
    std::cout << trace.table() << trace.verdict() << "\n\n";
    if (argc > 1) trace.save(argv[1]);
  }

  const bool right = out.to_host()[0] == 2 * count * tracing::hash(3);
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
