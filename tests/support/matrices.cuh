// What the tensor-core tests share.
#pragma once

#include "support/test.cuh"

/// Skips a build that has no tensor-core products.
class tensor_test : public gpu_test {
 protected:
  void SetUp() override {
    gpu_test::SetUp();
    if (!IsSkipped() && !HasFailure() && compiled_arch() < 80) GTEST_SKIP() << "needs sm_80";
  }
};

/// Kernels tuned for Hopper run on the other paths too, if the GPU has the shared memory.
class hopper_sized_test : public tensor_test {
 protected:
  void SetUp() override {
    tensor_test::SetUp();
    if (!IsSkipped() && !HasFailure() && wl::facts().shared_per_block < size_t{227} * 1024)
      GTEST_SKIP() << "needs 227 KB of shared memory";
  }
};

template <class To, class From>
std::vector<To> converted(const std::vector<From>& from) {
  std::vector<To> to(from.size());
  std::transform(from.begin(), from.end(), to.begin(), wl::convert<To, From>);
  return to;
}

/// A * B^T for packed rows of `k` whole numbers, which floats sum exactly.
inline std::vector<float> exact_product(const std::vector<int>& a, const std::vector<int>& b,
                                        int k) {
  std::vector<float> c;
  for (auto row = a.begin(); row != a.end(); row += k) {
    for (auto column = b.begin(); column != b.end(); column += k)
      c.push_back(static_cast<float>(std::inner_product(row, row + k, column, 0)));
  }
  return c;
}
