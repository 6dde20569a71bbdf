// Group copies, cache hints and prefetch.
#include "support/test.cuh"

namespace {

using Copy = gpu_test;
using bytes = std::vector<unsigned char>;
constexpr int room = 4224;

/// Copies into the middle of a poisoned area, and writes the whole area out.
template <bool Barrier, class T, class... Options>
__global__ void copy_in(const T* from, int offset, int valid, int total, unsigned char* out) {
  __shared__ __align__(16) unsigned char area[room];
  __shared__ wl::barrier bar;
  const auto block = cg::this_thread_block();
  T* to = reinterpret_cast<T*>(poisoned(area) + offset);
  if constexpr (Barrier) {
    bar.init(block);
    jitter(valid);
    wl::copy_async<Options...>(block, to, from, {valid, total}, bar, wl::cache_hint::evict_first());
    bar.arrive_and_wait();
  } else {
    jitter(valid);
    wl::copy_async<Options...>(block, to, from, {valid, total});
    wl::wait_copies(block);
  }
  wl::for_each(block, room, [&](int i) { out[room - 1 - i] = area[room - 1 - i]; });
}

template <class T, class... Options>
void expect_copy(int from_offset, int to_offset, int valid, int total) {
  // No larger than needed, so that memcheck sees any read past the end.
  const bytes data = random_bits<unsigned char>(from_offset + (valid * sizeof(T)), valid);
  const wl::buffer<unsigned char> in(data);
  bytes want(room);
  for (int i = 0; i < room; ++i) want[i] = static_cast<unsigned char>(0xdeadbeef >> (i % 4 * 8));
  std::fill_n(want.begin() + to_offset, total * sizeof(T), 0);
  std::copy(data.begin() + from_offset, data.end(), want.begin() + to_offset);
  for (const auto kernel : {copy_in<false, T, Options...>, copy_in<true, T, Options...>}) {
    const wl::buffer<unsigned char> out(room);
    run(blocks(1, 100), kernel, reinterpret_cast<const T*>(in.data() + from_offset), to_offset,
        valid, total, out.data());
    ASSERT_TRUE(same_elements(out.to_host(), want))
        << "offsets " << from_offset << " and " << to_offset << ", " << valid << " of " << total;
  }
}

template <class... Options>
void expect_tails(int offset) {
  for (const auto& [valid, total] :
       {std::pair{1000, 1024}, {1024, 1024}, {0, 0}, {0, 9}, {1, 1}, {999, 999}, {997, 1023}}) {
    expect_copy<float, Options...>(offset, offset, valid, total);
  }
}

TEST_F(Copy, EveryWidthZeroFillsItsTail) {
  expect_tails<wl::width<4>>(4);
  expect_tails<wl::width<8>>(8);
  expect_tails<wl::width<16>>(16);
  expect_tails<wl::width<16>, wl::through_l1>(0);
  expect_tails<wl::via_cp_async>(32);
}

TEST_F(Copy, PicksAWidthForAnyAlignment) {
  for (const int from : {0, 1, 2, 4, 8}) {
    for (const int to : {0, 3, 4, 8}) {
      expect_copy<unsigned char>(from, to, 1001, 1040);
      expect_copy<unsigned char>(from, to, 37, 39);
    }
  }
  expect_copy<short>(2, 6, 700, 777);
}

__global__ void batches(const int* in, int* out) {
  __shared__ int area[3][64];
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  for (auto& part : poisoned(area)) {
    wl::copy_async(warp, part, in + (&part - area) * 64, 64);
    wl::commit_copies();
  }
  wl::wait_copies<2>(warp);
  out[threadIdx.x] = area[0][63 - threadIdx.x];
  wl::wait_copies(warp);
  out[32 + threadIdx.x] = area[2][63 - threadIdx.x];
}

TEST_F(Copy, WaitsForTheOldestBatches) {
  const auto data = random_ints(192, -99, 99);
  const wl::buffer<int> in(data);
  const wl::buffer<int> out(64);
  run(blocks(1, 32), batches, in.data(), out.data());
  std::vector<int> want(data.rbegin() + 128, data.rbegin() + 160);
  want.insert(want.end(), data.rbegin(), data.rbegin() + 32);
  EXPECT_EQ(out.to_host(), want);
}

template <class T>
__global__ void hinted_copy(const T* in, T* out) {
  const wl::cache_hint hints[] = {{},
                                  wl::cache_hint::evict_first(),
                                  wl::cache_hint::evict_last(0.5F),
                                  wl::cache_hint::evict_normal()};
  wl::prefetch(cg::this_thread_block(), in, blockDim.x);
  wl::prefetch(in + threadIdx.x);
  wl::store(out + threadIdx.x, wl::load(in + threadIdx.x, hints[threadIdx.x % 4]),
            hints[threadIdx.x / 4 % 4]);
}

template <class T>
void expect_hinted() {
  const auto data = random_bits<T>(100, 1);
  const wl::buffer<T> in(data);
  const wl::buffer<T> out(100);
  run(blocks(1, 100), hinted_copy<T>, in.data(), out.data());
  EXPECT_TRUE(same_elements(out.to_host(), data));
}

TEST_F(Copy, HintsNeverChangeTheData) {
  expect_hinted<signed char>();
  expect_hinted<__half>();
  expect_hinted<float3>();
  expect_hinted<double>();
  expect_hinted<wl::vec<float, 8>>();
}

}  // namespace
