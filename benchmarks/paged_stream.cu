// Shuffled pages of 16 rows into swizzled tiles of 64, against the same array read in order.
#include <algorithm>
#include <numeric>
#include <random>

#include "support/stream_kernel.cuh"

namespace {

constexpr int page_rows = 16;
constexpr int columns = 128;
using keys = wl::swizzled_tile<__nv_bfloat16, 128, 64, columns>;
using page = wl::swizzled_tile<__nv_bfloat16, 128, page_rows, columns>;
constexpr int pages_each = keys::size / page::size;
using roles = wl::roles<wl::producer<1>, wl::consumer<8>>;
using ring = wl::pipeline<5, roles, keys>;

enum class method : unsigned char { contiguous, pages, gather };

/// A look into the table takes longer than a tile does, so each lane looks for one of 32 tiles.
__device__ void load_pages(ring::producer& p, const wl::source<page, wl::read_only>& pages,
                           const int* table, unsigned tiles) {
  const auto* const of_tile = reinterpret_cast<const wl::vec<int>*>(table) + blockIdx.x;
  wl::vec<int> numbers = {};
  for (unsigned i = 0; i < tiles; ++i) {
    const size_t own = i + p.team().thread_rank();
    if (i % 32 == 0 && own < tiles) numbers = of_tile[own * gridDim.x];
    auto slot = p.acquire();
#pragma unroll
    for (int j = 0; j < pages_each; ++j) {
      const int number = __shfl_sync(~0U, numbers[j], static_cast<int>(i % 32));
      slot.load(wl::rows<page_rows>(page_rows * j), pages, {page_rows * number, 0});
    }
  }
}

template <method How>
__global__ void __launch_bounds__(roles::threads, 1)
    add_up(const __grid_constant__ wl::source<keys, wl::read_only> in,
           const __grid_constant__ wl::source<page, wl::read_only> pages, const __nv_bfloat16* data,
           const int* table, unsigned* out) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        if constexpr (How == method::contiguous) {
          p.load_all(in);
        } else if constexpr (How == method::pages) {
          load_pages(p, pages, table, static_cast<unsigned>(wl::tiles_of_block(in).size()));
        } else {
          for (auto at : wl::tiles_of_block(in)) {
            p.acquire().gather([&](int r) {
              const int64_t number = table[(at[0] + r) / page_rows];
              return data + (((number * page_rows) + (r % page_rows)) * columns);
            });
          }
        }
      },
      [&](ring::consumer& c) {
        unsigned sum = 0;
        for (auto& stage : c.stages()) {
          sum += bench::sum_share<keys::size / 2, 256>(
              reinterpret_cast<const unsigned*>(stage.tile().data()), c.team().thread_rank());
        }
        wl::atomic_add(c.team(), out, sum);
      });
}

void paged() {
  bench::skip_unless(wl::dynamic_shared_bytes<ring> <= wl::facts().shared_per_block,
                     "the stages do not fit in shared memory");
  const auto words = bench::random_words(bench::gib / 4);
  const auto* data = reinterpret_cast<const __nv_bfloat16*>(words.data());
  const auto rows = static_cast<int64_t>(words.size() * 2 / columns);
  std::vector<int> order(rows / page_rows);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(bench::seed()));
  const wl::buffer<int> table(order);
  const wl::buffer<unsigned> out(1);
  const auto by = [&](const char* name, auto kernel) {
    return bench::launching(name, wl::config().grid(wl::facts().sms).shared<ring>(), kernel,
                            wl::make_source<keys, wl::read_only>(data, rows, columns, columns),
                            wl::make_source<page, wl::read_only>(data, rows, columns, columns),
                            data, table.data(), out.data());
  };
  const unsigned want = bench::sum_of(words.data(), words.size());
  bench::measure(
      {{by("warpline", add_up<method::pages>), by("warpline_gather", add_up<method::gather>),
        by("contiguous", add_up<method::contiguous>)},
       bench::zeroing(out),
       [&] { return out.to_host()[0] == want; },
       bench::l2::cold,
       1,
       bench::bound::read,
       static_cast<double>(words.bytes())});
}

const bench::family family([] { bench::add("paged_stream/16_rows", paged); });

}  // namespace
