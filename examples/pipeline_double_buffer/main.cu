#include <iostream>
#include <random>
#include <vector>

#include "pipeline_double_buffer.cuh"

namespace wl = warpline;

int main() try {
  std::vector<float> values(1'000'003);
  std::mt19937 engine(1);
  for (float& x : values) x = static_cast<float>(engine() % 1000);
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(values.size());

  pipeline_double_buffer::add_pairs(in.data(), static_cast<int64_t>(in.size()), out.data(),
                                    nullptr);

  std::vector<float> want = values;
  values.push_back(0);
  for (size_t i = 0; i < want.size(); ++i) want[i] += values[i ^ 1];
  const bool right = out.to_host() == want;
  std::cout << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
