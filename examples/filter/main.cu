#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "filter.cuh"

namespace wl = warpline;

int main() try {
  std::vector<float> values(300'001);
  std::mt19937 engine(1);
  for (float& x : values) x = static_cast<float>(engine() % 2001) - 1000;
  const wl::buffer<float> in(values);
  const wl::buffer<float> out(values.size());
  const wl::buffer<unsigned long long> kept(1);

  filter::keep_positive(in.data(), static_cast<int64_t>(in.size()), out.data(), kept.data(),
                        nullptr);

  auto got = out.to_host();
  got.resize(kept.to_host()[0]);
  std::sort(got.begin(), got.end());
  std::sort(values.begin(), values.end());
  values.erase(values.begin(), std::upper_bound(values.begin(), values.end(), 0.0F));
  std::cout << "kept " << got.size() << ", expected " << values.size() << '\n';
  return got == values ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
