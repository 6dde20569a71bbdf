// Half and bfloat16 without their operators and conversions, as PyTorch builds its extensions.
// The values are small integers, which both types hold exactly.
#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/transpose.cuh>
#include "support/test.cuh"

namespace {

namespace compact = wl::kernels::compact;
namespace row_norms = wl::kernels::row_norms;
namespace transpose = wl::kernels::transpose;

template <class T>
class PyTorchFlags : public gpu_test {};
using narrow_types = testing::Types<__half, __nv_bfloat16>;
TYPED_TEST_SUITE(PyTorchFlags, narrow_types, testing::internal::DefaultNameGenerator);

template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result;
  result.reserve(values.size());
  for (const From& x : values) result.push_back(wl::convert<To>(x));
  return result;
}

template <class T>
std::vector<int> ints_of(const wl::buffer<T>& values) {
  return converted<int>(values.to_host());
}

constexpr int threads = 96;

template <class T>
__global__ void collectives(const T* in, T* reduced, T* scanned, int* largest_at) {
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const int i = static_cast<int>(threadIdx.x);
  const T x = in[i];
  const T results[] = {
      wl::reduce(block, x, wl::plus{}),
      wl::reduce(block, x, wl::maximum{}),
      wl::reduce(block, x, wl::minimum_number{}),
      wl::reduce(warp, cuda::std::array<T, 2>{x, in[i + 1]}, wl::elementwise(wl::plus{}))[1],
      wl::broadcast(block, x, 70),
      wl::shuffle(warp, x, 5)};
  const auto best = wl::reduce(block, wl::indexed<T>{x, i}, wl::arg_maximum{});
  scanned[i] = wl::inclusive_scan(block, x, wl::plus{});
  scanned[threads + i] = wl::exclusive_scan(block, x, wl::convert<T>(-9), wl::maximum{});
  if (i != 0) return;
  for (const T& result : results) *reduced++ = result;
  *largest_at = best.index;
}

TYPED_TEST(PyTorchFlags, Collectives) {
  using T = TypeParam;
  std::vector<int> x = random_ints(threads + 1, -2, 2);
  x[41] = x[77] = 7;
  x[66] = -8;
  const wl::buffer<T> in(converted<T>(x));
  const wl::buffer<T> reduced(6);
  const wl::buffer<T> scanned(2 * threads);
  const wl::buffer<int> largest_at(1);
  run(blocks(1, threads), collectives<T>, in.data(), reduced.data(), scanned.data(),
      largest_at.data());

  const auto sum = [&](int from, int count) { return std::reduce(&x[from], &x[from] + count); };
  EXPECT_EQ(ints_of(reduced), (std::vector{sum(0, threads), 7, -8, sum(1, 32), x[70], x[5]}));
  EXPECT_EQ(largest_at.to_host()[0], 41);
  std::vector<int> want(2 * threads);
  int top = -9;
  for (int i = 0; i < threads; ++i) {
    want[i] = sum(0, i + 1);
    want[threads + i] = top;
    top = std::max(top, x[i]);
  }
  EXPECT_EQ(ints_of(scanned), want);
}

template <class T>
__global__ void atomics(const T* in, T* cells) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const T x = in[threadIdx.x];
  const T three[] = {x, x, x};
  wl::atomic_max(&cells[0], x);
  wl::atomic_min(warp, &cells[1], x);
  wl::atomic_add(warp, &cells[2], x);
  wl::atomic_add_packed(&cells[3], three, 3);
  wl::atomic_add_keyed(&cells[7], x);
  wl::atomic_update(&cells[8], [x](T old) { return wl::plus{}(old, x); });
}

TYPED_TEST(PyTorchFlags, Atomics) {
  using T = TypeParam;
  std::vector<int> x = random_ints(threads, -1, 2);
  x[41] = 7;
  x[66] = -8;
  const wl::buffer<T> in(converted<T>(x));
  const wl::buffer<T> cells(9);
  run(blocks(1, threads), atomics<T>, in.data(), cells.data());
  const int sum = std::reduce(x.begin(), x.end());
  EXPECT_EQ(ints_of(cells), (std::vector{7, -8, sum, sum, sum, sum, 0, sum, sum}));
}

template <class T>
__global__ void double_row(T* row, int length) {
  auto part = wl::load_row<2>(cg::this_thread_block(), row, length, wl::convert<T>(0));
  part.assign([&](int i) { return 2 * part.as_float(i); });
  wl::store_row(row, part);
}

TYPED_TEST(PyTorchFlags, Rows) {
  using T = TypeParam;
  std::vector<int> x = random_ints(1000, -50, 50);
  const wl::buffer<T> row(converted<T>(x));
  run(blocks(1, threads), double_row<T>, row.data() + 3, 990);
  for (int i = 3; i < 993; ++i) x[i] *= 2;
  EXPECT_EQ(ints_of(row), x);
}

template <class T>
using tile = wl::swizzled_tile<T, 128, 16, 64>;
using roles = wl::roles<wl::producer<1>, wl::consumer<2>>;
template <class T>
using ring = wl::pipeline<2, roles, tile<T>>;

/// Stores each tile, then adds it to itself.
template <class T>
__global__ void __launch_bounds__(roles::threads)
    double_tiles(const __grid_constant__ wl::source<tile<T>> in,
                 const __grid_constant__ wl::sink<tile<T>> out) {
  wl::dynamic_shared<ring<T>>().run(
      [&](auto& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](auto& c) {
        for (auto at : wl::tiles_of_block(in)) {
          const auto stage = c.next();
          wl::store_async(c.team(), out, at, stage.tile());
          wl::wait_stores(c.team());
          wl::add_async(c.team(), out, at, stage.tile());
          wl::wait_stores(c.team());
        }
      });
}

TYPED_TEST(PyTorchFlags, Tiles) {
  using T = TypeParam;
  constexpr int rows = 50;
  constexpr int columns = 136;
  std::vector<int> x = random_ints(rows * columns, -50, 50);
  const wl::buffer<T> in(converted<T>(x));
  const wl::buffer<T> out(x.size());
  run(wl::config().grid(2).shared<ring<T>>(), double_tiles<T>,
      wl::make_source<tile<T>>(in.data(), rows, columns, columns),
      wl::make_sink<tile<T>>(out.data(), rows, columns, columns));
  for (int& value : x) value *= 2;
  EXPECT_EQ(ints_of(out), x);
}

TYPED_TEST(PyTorchFlags, RowNormsExample) {
  using T = TypeParam;
  for (const int columns :
       {46, 3584, 20'000}) {  // Held by lanes, by a block, and in shared memory.
    std::vector<int> x(columns);
    for (int i = 0; i < columns; ++i) x[i] = i % 2 == 0 ? 300 : -300;
    const wl::buffer<T> in(converted<T>(x));
    const wl::buffer<T> threes(std::vector<T>(columns, wl::convert<T>(3)));
    const wl::buffer<T> out(columns);
    const row_norms::matrices<T> m{in.data(), columns, out.data(), columns, 1, columns};
    const auto expect_alternating = [&](float even, float odd) {
      const std::vector<float> got = converted<float>(out.to_host());
      for (int i = 0; i < columns; ++i)
        ASSERT_NEAR(got[i], i % 2 == 0 ? even : odd, even / 128) << i << " of " << columns;
    };
    row_norms::softmax(m, nullptr);
    expect_alternating(2.0F / columns, 0);
    row_norms::rms_norm(m, threes.data(), 0, nullptr);
    expect_alternating(3, -3);
    row_norms::layer_norm(m, threes.data(), threes.data(), 0, nullptr);
    expect_alternating(6, 0);
  }
}

TYPED_TEST(PyTorchFlags, TransposeExample) {
  using T = TypeParam;
  constexpr int rows = 72;
  constexpr int columns = 136;
  const std::vector<int> x = random_ints(rows * columns, -100, 100);
  const wl::buffer<T> in(converted<T>(x));
  const wl::buffer<T> out(x.size());
  transpose::transpose(in.data(), columns, out.data(), rows, rows, columns, nullptr);
  std::vector<int> want(x.size());
  for (int i = 0; i < rows * columns; ++i) want[(i % columns * rows) + (i / columns)] = x[i];
  EXPECT_EQ(ints_of(out), want);
}

struct positive {
  template <class T>
  __device__ bool operator()(T x) const {
    return wl::convert<float>(x) > 0;
  }
};

TYPED_TEST(PyTorchFlags, CompactExample) {
  using T = TypeParam;
  constexpr int count = 100'003;
  std::vector<int> x = random_ints(count, -100, 100);
  const wl::buffer<T> in(converted<T>(x));
  const wl::buffer<T> out(count);
  const wl::buffer<int64_t> kept(1);
  const wl::buffer<char> scratch(compact::scratch_bytes<T>(count));
  compact::copy_if(in.data(), count, positive{}, out.data(), kept.data(), scratch.data(),
                   scratch.size(), nullptr);
  const auto end = std::remove_if(x.begin(), x.end(), [](int value) { return value <= 0; });
  EXPECT_EQ(kept.to_host()[0], end - x.begin());
  std::fill(end, x.end(), 0);
  EXPECT_EQ(ints_of(out), x);
}

}  // namespace
