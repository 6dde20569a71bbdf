// The kernel and the schedule that the attention example's header offers to a launch of one's own.
#include <attention/attention.cuh>

#include "support/matrices.cuh"

namespace {

using AttentionExample = hopper_sized_test;
using plan = attention::plan<__half, 128>;
constexpr int tokens = 700;
const attention::problem causal{1, 2, 2, tokens, tokens, 128, true, 0.1F};

TEST_F(AttentionExample, ItsKernelGivesTheLaunchersBits) {
  const wl::buffer<__half> in(converted<__half>(random_floats(size_t{2} * tokens * 128, -1, 1, 1)));
  const wl::buffer<__half> own(in.size());
  const wl::buffer<__half> launched(in.size());
  const attention::tensor<const __half> x{in.data(), 0, 128, 256};
  attention::forward_by<plan, __half>(x, x, x, {launched.data(), 0, 128, 256}, nullptr, causal,
                                      nullptr);
  const auto shape = attention::shape_of("x", x, causal, 2, tokens);
  const auto keys = wl::make_source<plan::kv_tile>(x.data, shape);
  run(wl::config().roles<plan::roles>().shared<plan::shared>().grid(5),
      attention::kernel<plan, __half>, wl::make_source<plan::q_tile>(x.data, shape), keys, keys,
      wl::make_sink<plan::out_tile>(own.data(), shape), nullptr, causal);
  EXPECT_TRUE(same_elements(own.to_host(), launched.to_host()));
}

__global__ void note_tasks(attention::problem p, int* last_keys) {
  attention::each_task<plan>(p, [&](attention::task t) {
    atomicAdd(&last_keys[(t.head * 6) + (t.row / 128)], t.last_key + 1);
  });
}

TEST_F(AttentionExample, ItsScheduleGivesEachTileOnce) {
  const wl::buffer<int> last_keys(12);
  run(wl::config().grid(4), note_tasks, causal, last_keys.data());
  EXPECT_EQ(last_keys.to_host(),
            std::vector({1, 129, 257, 385, 513, 641, 1, 129, 257, 385, 513, 641}));
}

}  // namespace
