#include <chrono>
#include <iostream>

#include "two_streams.cuh"

namespace wl = warpline;

int main() try {
  constexpr int steps = 200'000;
  const two_streams::plan plan;
  std::cout << plan.first << "  " << plan.beside
            << " blocks of the second kernel fit beside them\n";
  const wl::buffer<unsigned> chased(plan.chase_threads());
  const wl::buffer<unsigned> churned(plan.churn_threads());
  cudaStream_t streams[2];
  for (cudaStream_t& s : streams) wl::check(cudaStreamCreate(&s));

  for (const int other : {0, 1}) {
    const auto start = std::chrono::steady_clock::now();
    plan.launch(steps, chased.data(), churned.data(), streams[0], streams[other]);
    wl::check(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << (other == 0 ? "one stream: " : "two streams: ") << time.count() << " ms\n";
  }
  for (cudaStream_t s : streams) wl::check(cudaStreamDestroy(s));

  unsigned at = 1;
  unsigned x = 300;
  for (int i = 0; i < steps; ++i) {
    at = two_streams::scramble(at) % two_streams::table_size;
    x = two_streams::scramble(x) ^ (x >> 7);
  }
  return chased.to_host()[300] == at && churned.to_host()[300] == x ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
