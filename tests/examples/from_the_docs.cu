// Three kernels that use only what the manual describes.
#include <cmath>
#include <vector>

#include "support/test.cuh"

namespace {

using FromTheDocs = gpu_test;

// One block for each row: the log of the sum of exponentials, less the label's logit.
__global__ void cross_entropy(const float* logits, int columns, const int* labels, float* losses) {
  const auto block = cg::this_thread_block();
  const float* row = logits + (size_t{blockIdx.x} * columns);
  wl::softmax_state mine{};
  wl::for_each(block, columns,
               [&](int i) { mine = wl::online_softmax{}(mine, wl::softmax_state::of(row[i])); });
  const auto all = wl::reduce(block, mine, wl::online_softmax{});
  if (block.thread_rank() == 0)
    losses[blockIdx.x] = logf(all.sum) + (all.max - row[labels[blockIdx.x]]);
}

TEST_F(FromTheDocs, CrossEntropy) {
  constexpr int rows = 19;
  for (const int columns : {1, 2, 31, 257, 1000, 50257}) {
    auto logits = random_floats(size_t{rows} * columns, -30, 100, columns);
    const auto labels = random_ints(rows, 0, columns - 1, columns);
    for (int i = 0; i < rows * columns; i += 7)  // masked classes
      if (i % columns != labels[i / columns]) logits[i] = -INFINITY;
    const wl::buffer<float> in(logits);
    const wl::buffer<int> classes(labels);
    for (const int threads : {32, 100, 256}) {
      const wl::buffer<float> out(rows);
      run(blocks(rows, threads), cross_entropy, in.data(), columns, classes.data(), out.data());
      const auto losses = out.to_host();
      for (int r = 0; r < rows; ++r) {
        const float* row = &logits[static_cast<size_t>(r) * columns];
        double sum = 0;
        for (int c = 0; c < columns; ++c) sum += std::exp(double{row[c]});
        ASSERT_NEAR(losses[r], std::log(sum) - row[labels[r]], 2e-4)
            << columns << " columns, " << threads << " threads, row " << r;
      }
    }
  }
}

struct run_sum {
  int segment, sum;
};

// Associative over sorted segments, and not commutative.
struct add_within_segment {
  __device__ run_sum operator()(run_sum a, run_sum b) const {
    return {b.segment, a.segment == b.segment ? a.sum + b.sum : b.sum};
  }
};

// `segments` is sorted. Each block makes one atomic for each segment that it sees.
__global__ void segmented_sum(const int* segments, const int* values, int count, int* sums) {
  const auto block = cg::this_thread_block();
  const int first = static_cast<int>(blockIdx.x * blockDim.x);
  const int i = first + static_cast<int>(threadIdx.x);
  const int here = min(count - first, static_cast<int>(blockDim.x));
  const run_sum mine = i < count ? run_sum{segments[i], values[i]} : run_sum{};
  const run_sum so_far = wl::inclusive_scan(wl::first_n(block, here), mine, add_within_segment{});
  if (i < count && (i + 1 == first + here || segments[i + 1] != mine.segment))
    atomicAdd(&sums[mine.segment], so_far.sum);
}

TEST_F(FromTheDocs, SegmentedSum) {
  for (const int count : {1, 33, 256, 1001, 70001}) {
    for (const int kinds : {1, 7, 5000}) {
      auto segments = random_ints(count, 0, kinds - 1, count);
      std::sort(segments.begin(), segments.end());
      const auto values = random_ints(count, -1000, 1000, kinds);
      std::vector<int> want(kinds);
      for (int i = 0; i < count; ++i) want[segments[i]] += values[i];
      const wl::buffer<int> keys(segments), in(values);
      for (const int threads : {100, 256}) {
        const wl::buffer<int> sums(kinds);
        run(blocks((count + threads - 1) / threads, threads), segmented_sum, keys.data(), in.data(),
            count, sums.data());
        ASSERT_TRUE(same_elements(sums.to_host(), want))
            << count << " values, " << kinds << " segments, " << threads << " threads";
      }
    }
  }
}

constexpr int radius = 3;
using window = wl::halo_tile<float, radius, 1024>;
using result = wl::tile<float, 1024>;
using taps = cuda::std::array<float, (2 * radius) + 1>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using ring = wl::pipeline<3, roles, window>;
struct storage {
  ring in;
  wl::store_ring<2, result> out;
};

__global__ void __launch_bounds__(roles::threads, 1)
    convolve(const __grid_constant__ wl::source<window> in, taps weights,
             const __grid_constant__ wl::sink<result> out) {
  storage& s = wl::dynamic_shared<storage>();
  s.in.run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        auto stores = s.out.open(c.team());
        for (auto at : wl::tiles_of_block(in)) {
          const auto stage = c.next();
          result& y = stores.acquire();
          wl::for_each(c.team(), result::size, [&](int i) {
            float sum = 0;
            for (int k = -radius; k <= radius; ++k)
              sum += weights[k + radius] * stage.tile()(i + k);
            y(i) = sum;
          });
          stores.store(out, at);
        }
      });
}

TEST_F(FromTheDocs, Convolution) {
  const taps weights{1, -2, 3, 5, -7, 11, 13};
  constexpr int spare = 8;  // past the end: neither read nor written
  for (const int count : {1, 3, 1023, 1024, 1025, 4098, 100003}) {
    const auto numbers = random_ints(count + spare, -100, 100, count);  // so the sums are exact
    const std::vector<float> x(numbers.begin(), numbers.end());
    std::vector<float> want = x;
    for (int i = 0; i < count; ++i) {
      want[i] = 0;
      for (int j = std::max(i - radius, 0); j <= std::min(i + radius, count - 1); ++j)
        want[i] += weights[j - i + radius] * x[j];
    }
    const wl::buffer<float> in(x);
    for (const int grid : {1, 5}) {
      const wl::buffer<float> out(x);
      run(wl::config().grid(grid).shared<storage>().roles<roles>(), convolve,
          wl::make_source<window>(in.data(), count), weights,
          wl::make_sink<result>(out.data(), count));
      ASSERT_TRUE(same_elements(out.to_host(), want)) << count << " values, " << grid << " blocks";
    }
  }
}

}  // namespace
