// Sums bags of embedding rows. A producer warp gathers each bag into a stage, and says which bag it
// is.
#pragma once

#include <warpline/warpline.cuh>

namespace embedding_gather {

namespace wl = warpline;

constexpr int bag_size = 32;
constexpr int width = 128;

struct bag {
  wl::tile<float, bag_size, width> rows;
  unsigned number;
};

using roles = wl::roles<wl::producer<1>, wl::consumer<width / 32>>;
using ring = wl::pipeline<3, roles, bag>;
using workspace = wl::workspace<wl::work_queue>;

static __global__ void __launch_bounds__(roles::threads)
    kernel(const float* table, int table_rows, const int* indices, unsigned bags,
           wl::work_queue* queue, float* out) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (const unsigned number : queue->items(p.team(), bags)) {
          auto slot = p.acquire();
          if (p.team().thread_rank() == 0) slot->number = number;
          slot.gather(&bag::rows, [&](int r) {
            const int index = indices[(size_t{number} * bag_size) + r];
            return index >= 0 && index < table_rows ? table + (int64_t{index} * width) : nullptr;
          });
        }
      },
      [&](ring::consumer& c) {
        const unsigned column = c.team().thread_rank();
        for (auto& stage : c.stages()) {
          float sum = 0;
          for (int r = 0; r < bag_size; ++r) sum += stage->rows(r, column);
          out[(size_t{stage->number} * width) + column] = sum;
        }
      });
}

/// Row b of `out` = the sum of the table's rows that bag b names. An index out of range is padding.
inline void sum_bags(const float* table, int table_rows, const int* indices, int bags, float* out,
                     const workspace& queue, cudaStream_t stream) {
  wl::require(bags >= 0, "bags is ", bags, "; it must not be negative");
  wl::require(wl::row_skew(table) == 0, "the table must be 16-byte aligned");
  wl::launch(wl::config(stream).shared<ring>().fill_device(bags), kernel, table, table_rows,
             indices, bags, queue.get(), out);
}

}  // namespace embedding_gather
