// Segmented sums within a warp or a block, and by offsets over an array, beside CUB.
#include <cub/block/block_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include <warpline/kernels/segmented.cuh>
#include "support/chain.cuh"

namespace {

namespace segmented = wl::kernels::segmented;

__host__ __device__ bool starts_at(unsigned lane) { return lane == 0 || bench::mix(lane) % 6 == 0; }

/// Every lane gets the sum of its own segment.
struct warp_segments : bench::float_sum<32> {
  static std::vector<float> reference(std::vector<float> x) {
    for (unsigned i = 1; i < 32; ++i) x[i] += starts_at(i) ? 0 : x[i - 1];
    for (unsigned i = 31; i > 0; --i) x[i - 1] = starts_at(i) ? x[i - 1] : x[i];
    return x;
  }
};

struct our_warp {
  static constexpr const char* name = "warpline";
  __device__ float operator()(float x) const {
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    return wl::segmented_reduce(warp, x, starts_at(threadIdx.x % 32), wl::plus{});
  }
};

/// CUB leaves each sum in the segment's first lane alone, so it is shuffled from there.
template <bool ByHeads>
struct cub_warp {
  static constexpr const char* name = ByHeads ? "cub" : "cub_by_tails";
  __device__ float operator()(float x) const {
    __shared__ cub::WarpReduce<float>::TempStorage storage[8];
    cub::WarpReduce<float> reducer(storage[threadIdx.x / 32]);
    const unsigned lane = threadIdx.x % 32;
    const bool flag = starts_at(ByHeads ? lane : lane + 1);
    const unsigned flags = __ballot_sync(~0U, flag);
    const unsigned heads = ByHeads ? flags : (2 * flags) + 1;
    x = ByHeads ? reducer.HeadSegmentedSum(x, flag) : reducer.TailSegmentedSum(x, flag);
    return __shfl_sync(~0U, x, 31 - __clz(static_cast<int>(heads & ~(~1U << lane))));
  }
};

using eight = cuda::std::array<unsigned, 8>;

/// A block's inclusive scan, in which a segment starts at one number in 16.
struct block_segments {
  using value = eight;
  static constexpr int threads = 256;
  __host__ __device__ static bool starts(unsigned x) { return x < 1U << 28; }
  __host__ __device__ static eight start(unsigned rank) {
    eight x;
    for (unsigned i = 0; i < 8; ++i) x[i] = bench::mix((rank * 8) + i);
    return x;
  }
  __host__ __device__ static eight feed(eight result, const eight& own) {
    for (int i = 0; i < 8; ++i) result[i] += own[i];
    return result;
  }
  static std::vector<eight> reference(std::vector<eight> all) {
    unsigned sum = 0;
    for (eight& own : all) {
      for (unsigned& x : own) x = sum = starts(x) ? x : sum + x;
    }
    return all;
  }
  static bool close(const eight& a, const eight& b) { return a == b; }
};

struct our_block {
  static constexpr const char* name = "warpline";
  __device__ eight operator()(eight x) const {
    wl::items<unsigned, 8> own;
    for (int i = 0; i < 8; ++i) own[i] = x[i];
    own = wl::segmented_inclusive_scan(
        cg::this_thread_block(), own, own.map([](unsigned e) { return block_segments::starts(e); }),
        wl::plus{});
    for (int i = 0; i < 8; ++i) x[i] = own[i];
    return x;
  }
};

/// A scan of flagged values, as in CUB's own scan by key.
struct cub_block {
  static constexpr const char* name = "cub";
  struct flagged {
    unsigned sum;
    int starts;
  };
  __device__ eight operator()(eight x) const {
    using scanner = cub::BlockScan<flagged, 256, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ scanner::TempStorage storage;
    flagged own[8];
    for (int i = 0; i < 8; ++i) own[i] = {x[i], block_segments::starts(x[i]) ? 1 : 0};
    scanner(storage).InclusiveScan(own, own, [](flagged a, flagged b) {
      return flagged{b.starts != 0 ? b.sum : a.sum + b.sum, a.starts | b.starts};
    });
    __syncthreads();
    for (int i = 0; i < 8; ++i) x[i] = own[i].sum;
    return x;
  }
};

/// Whole numbers about zero. Their sums are exact in any order, so CUB's can be the oracle.
__global__ void fill(float* x, int64_t count) {
  wl::for_each(cg::this_grid(), count,
               [&](int64_t i) { x[i] = static_cast<float>(bench::mix(i) % 201) - 100; });
}

/// Lengths are uniform from 0 to twice the `mean`. With `one_holds_half`, one more segment of half
/// the elements lies in their middle.
template <class Offset>
std::vector<Offset> drawn_offsets(int64_t count, int mean, bool one_holds_half) {
  std::vector<Offset> offsets{0};
  for (int64_t at = 0; at < count; offsets.push_back(static_cast<Offset>(std::min(at, count)))) {
    if (one_holds_half && at >= count / 4 && at < count / 2) {
      at += count / 2;
    } else {
      at += bench::mix(count + offsets.size()) % ((2 * int64_t{mean}) + 1);
    }
  }
  return offsets;
}

template <class Offset>
void sum_by_offsets(int64_t count, int mean, bool one_holds_half = false) {
  const wl::buffer<float> in(count);
  wl::launch(wl::config().block(256).fill_device(), fill, in.data(), count);
  const wl::buffer<Offset> offsets(drawn_offsets<Offset>(count, mean, one_holds_half));
  const int segments = static_cast<int>(offsets.size() - 1);
  const wl::buffer<float> out(segments);
  const wl::buffer<float> want(segments);
  const wl::buffer<char> scratch(segmented::scratch_bytes<float>(count, segments));

  size_t bytes = 0;
  const auto by_cub = [&](void* temporary, float* to, cudaStream_t s) {
    wl::check(cub::DeviceSegmentedReduce::Sum(temporary, bytes, in.data(), to, segments,
                                              offsets.data(), offsets.data() + 1, s));
  };
  by_cub(nullptr, want.data(), nullptr);
  const wl::buffer<char> temporary(bytes);
  by_cub(temporary.data(), want.data(), nullptr);
  wl::synchronize();

  const auto ours = [&](cudaStream_t s) {
    segmented::sum(in.data(), count, offsets.data(), segments, out.data(), scratch.data(),
                   scratch.size(), s);
  };
  bench::measure({{{"warpline", ours},
                   {"cub", [&](cudaStream_t s) { by_cub(temporary.data(), out.data(), s); }}},
                  bench::zeroing(out),
                  [&] { return bench::equal_words(out.data(), want.data(), out.size()); },
                  bench::l2::cold,
                  1,
                  bench::bound::read,
                  static_cast<double>(in.bytes() + offsets.bytes() + out.bytes())});
}

template <class Problem, class... Implementations>
void add_both(const std::string& name) {
  bench::add(name + "/latency", bench::latency<Problem, Implementations...>);
  bench::add(name + "/throughput", bench::throughput<Problem, Implementations...>);
}

const bench::family family([] {
  add_both<warp_segments, our_warp, cub_warp<true>, cub_warp<false>>("warp_segmented_sum_f32");
  add_both<block_segments, our_block, cub_block>("block256_segmented_scan_i32x8");

  constexpr int64_t count = int64_t{1} << 28;
  for (const int mean : {8, 100, 5000}) {
    bench::add("segmented_sum_f32/mean_" + std::to_string(mean),
               [=] { sum_by_offsets<int>(count, mean); });
  }
  bench::add("segmented_sum_f32/one_holds_half", [=] { sum_by_offsets<int>(count, 100, true); });
  bench::add("segmented_sum_f32/10GiB_mean_1000",
             [=] { sum_by_offsets<int64_t>(10 * count, 1000); });
  for (const int size : {1'000, 20'000, 400'000, 8'000'000}) {
    for (const int mean : {8, 200, 5000}) {
      bench::add(bench::name_of("segmented_sweep", {size, mean}),
                 [=] { sum_by_offsets<int>(size, mean); });
    }
  }
  bench::add_shapes("segmented_sum_f32", "COUNTxMEAN",
                    [](const bench::shape& s) -> bench::case_body {
                      return [s] { sum_by_offsets<int>(s[0], s[1]); };
                    });
});

}  // namespace
