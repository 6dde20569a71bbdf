// Every launcher is an NVTX range, which ends even if the call throws.
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/stencil.cuh>

#include "support/test.cuh"

namespace {

#if __has_include(<nvtx3/nvToolsExt.h>)
/// Stands where a profiler would, in NVTX's table of functions.
class NamedRanges : public testing::Test {
 protected:
  static inline std::vector<std::string> events;

  void SetUp() override {
    nvtxMarkA("The first call fills the table.");
    events.clear();
    swap_functions();
  }
  void TearDown() override { swap_functions(); }

 private:
  void swap_functions() {
    auto& table = NVTX_VERSIONED_IDENTIFIER(nvtxGlobals);
    std::swap(table.nvtxRangePushA_impl_fnptr, push_);
    std::swap(table.nvtxRangePop_impl_fnptr, pop_);
  }

  static int push(const char* name) {
    events.emplace_back(name);
    return 0;
  }
  static int pop() { return push("end"); }

  int (*push_)(const char*) = push;
  int (*pop_)() = pop;
};

TEST_F(NamedRanges, EndWhenACallIsRefused) {
  namespace all = wl::kernels;
  float* const none = nullptr;
  EXPECT_THROW(all::row_norms::softmax<float>({none, 1, none, 1, 1, 1}, nullptr), wl::error);
  EXPECT_THROW(all::prefix_sum::exclusive(none, none, 1, nullptr, 0, nullptr), wl::error);
  EXPECT_THROW(all::stencil::step(none, 1, none, 1, 1, 1, {}, nullptr), wl::error);
  EXPECT_THROW(all::histogram::count(nullptr, -1, nullptr, 1, nullptr, 0, nullptr), wl::error);
  const std::vector<std::string> wanted{
      "warpline::row_norms::softmax", "end", "warpline::prefix_sum::exclusive", "end",
      "warpline::stencil::step",      "end", "warpline::histogram::count",      "end"};
  EXPECT_EQ(events, wanted);
}
#else
TEST(NamedRanges, EndWhenACallIsRefused) { GTEST_SKIP() << "the toolkit has no NVTX"; }
#endif

}  // namespace
