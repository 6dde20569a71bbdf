// For each row of finite logits, the most likely class and its probability, in one pass.
#include <warpline/warpline.cuh>

namespace wl = warpline;

// One block, of any size, for each row.
extern "C" __global__ void top_class(const float* logits, int columns, int* classes,
                                     float* probabilities) {
  const auto block = cooperative_groups::this_thread_block();
  const float* const row = logits + (size_t{blockIdx.x} * columns);
  wl::softmax_state state;
  wl::indexed<float> best{state.max, columns};
  wl::for_each(block, columns, [&](auto i) {
    best = wl::arg_maximum{}(best, wl::indexed<float>{row[i], i});
    state = wl::online_softmax{}(state, wl::softmax_state::of(row[i]));
  });
  best = wl::reduce(block, best, wl::arg_maximum{});
  state = wl::reduce(block, state, wl::online_softmax{});
  if (block.thread_rank() == 0) {
    classes[blockIdx.x] = best.index;
    probabilities[blockIdx.x] = 1 / state.sum;
  }
}
