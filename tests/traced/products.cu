// The GEMM as a traced build: its result is right, and every product and stage is in its trace.
#include <gemm/gemm.cuh>

#include "traced/traces.cuh"

namespace {

namespace library = wl::kernels::gemm;
using wl::waiting_for;

class TracedGemm : public gpu_test {
 protected:
  static constexpr int side = 256;
  static constexpr int steps = 16;
  static constexpr int k = steps * gemm::depth;

  template <class Multiply>
  static wl::trace multiplied(Multiply multiply) {
    const wl::buffer<__half> ones(std::vector<__half>(size_t{side} * k, __float2half(1)));
    const wl::buffer<__half> c(size_t{side} * side);
    const gemm::problem<__half> p{side, side, k, ones.data(), k, ones.data(), k, c.data(), side};
    wl::trace t = trace_of({0, 2, 1024}, [&] { multiply(p); });
    const std::vector<__half> got = c.to_host();
    EXPECT_TRUE(std::all_of(got.begin(), got.end(), [](__half x) { return __half2float(x) == k; }));
    return t;
  }
};

TEST_F(TracedGemm, ByAMultistageLoop) {
  if (compiled_arch() < 80) GTEST_SKIP() << "products need sm_80";
  const wl::trace t = multiplied([](const auto& p) { gemm::multistage::multiply(p, nullptr); });
  ASSERT_EQ(t.roles().size(), 1);
  EXPECT_EQ(waits_of(t.roles()[0], waiting_for::products).count, 2 * 2 * steps);
  EXPECT_EQ(holds_of(t, "product"), 2 * 2 * steps);
}

// Two blocks of a cluster, with two teams each.
TEST_F(TracedGemm, ByWgmmaInACluster) {
  if (!wl::has_wgmma()) GTEST_SKIP() << "this method is for sm_90a";
  const wl::trace t = multiplied([](const auto& p) { gemm::persistent::multiply(p, nullptr); });
  ASSERT_EQ(t.roles().size(), 2);
  EXPECT_EQ(waits_of(t.roles()[1], waiting_for::loads).count, 4 * steps);
  EXPECT_EQ(occurrences(waits_of(t.roles()[1], waiting_for::products).file, "persistent.cuh"), 1);
  EXPECT_EQ(holds_of(t, "product"), 4 * steps);
  EXPECT_EQ(holds_of(t, "stage of ring 0"), 6 * steps);
}

// The library's own kernel: four blocks of a cluster share the steps, and two blocks are traced.
TEST_F(TracedGemm, WithKInParts) {
  if (!wl::has_wgmma()) GTEST_SKIP() << "this method is for sm_90a";
  const wl::trace t = multiplied([](const auto& p) {
    library::multiply(p, nullptr, library::among<library::tile<library::kind::split, 32, 64>>{},
                      library::method{library::kind::split, 16, 64, 4});
  });
  ASSERT_EQ(t.roles().size(), 2);
  EXPECT_EQ(holds_of(t, "product"), 2 * steps / 4);
}

}  // namespace
