// The division of a caller's scratch into arrays.
#include "support/test.cuh"

namespace {

TEST(ScratchLayout, ArraysAreAlignedAndApartAndEmptyOnesTakeNoRoom) {
  wl::scratch_layout layout;
  layout.add_zeroed<int>(0);
  EXPECT_EQ(layout.bytes(), 0U);
  EXPECT_NO_THROW(layout.require(nullptr, 0));
  EXPECT_NO_THROW(layout.clear(nullptr, nullptr));
  EXPECT_EQ(layout.add<char>(257).offset, 0U);
  EXPECT_EQ(layout.add<double>(3).offset, 512U);
  EXPECT_EQ(layout.bytes(), 536U);
}

TEST(ScratchLayout, RefusesBadCountsAndStaysAsItWas) {
  wl::scratch_layout layout;
  layout.add<char>(10);
  EXPECT_TRUE(refuses([&] { layout.add<int>(-1); }, {"-1 elements"}));
  EXPECT_TRUE(refuses([&] { layout.add_zeroed<double>(int64_t{1} << 61); }, {"2^48 bytes"}));
  EXPECT_TRUE(refuses([&] { layout.require(&layout, 9); }, {"9 bytes", "10 are needed"}));
  EXPECT_EQ(layout.bytes(), 10U);
}

__global__ void add_items(wl::work_queue* queue, unsigned* sum) {
  for (const unsigned item : queue->items(cg::this_thread_block(), 1000)) {
    if (threadIdx.x == 0) atomicAdd(sum, item);
  }
}

using Scratch = gpu_test;

TEST_F(Scratch, ClearZeroesOnlyWhatAsksForIt) {
  wl::scratch_layout layout;
  layout.add<unsigned>(5);
  const auto queue = layout.add_zeroed<wl::work_queue>();
  const auto sum = layout.add_zeroed<unsigned>();
  layout.add<unsigned>(5);
  const wl::buffer<unsigned> memory(std::vector(layout.bytes() / 4, 77U));
  layout.clear(memory.data(), nullptr);
  run(blocks(9, 64), add_items, queue.in(memory.data()), sum.in(memory.data()));
  const auto got = memory.to_host();
  EXPECT_EQ(got[sum.offset / 4], 999U * 500);
  EXPECT_EQ(got[4], 77U);
  EXPECT_EQ(got[got.size() - 5], 77U);
}

}  // namespace
