// Every step of the GEMM ladder against sums in double precision.
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>

#include "support/products.cuh"

namespace {

using bfloat = __nv_bfloat16;
template <class T>
using step = void (*)(const gemm::problem<T>&, cudaStream_t);

template <class T>
void check(step<T> multiply, int m, int n, int k, float alpha, float beta) {
  products::trial<T> t({m, n, k, alpha, beta});
  t.expect();
  const wl::buffer<int> wrong(std::vector{0});
  t.queue(nullptr, wrong.data(), [&] { multiply(t.p, nullptr); });
  EXPECT_EQ(wrong.to_host()[0], 0) << m << " x " << n << " x " << k << ", beta " << beta;
  t.c.to_host();  // Looks at the guards.
}

template <class T>
void check_shapes(step<T> multiply) {
  // Ragged edges, an odd number of tiles, fewer k tiles than stages, and nothing to do.
  for (const auto& [m, n, k] : {std::array<int, 3>{1, 1, 1},
                                {128, 256, 64},
                                {129, 257, 65},
                                {300, 77, 1000},
                                {385, 520, 131},
                                {70, 9, 0},
                                {0, 5, 8},
                                {5, 0, 8}}) {
    check(multiply, m, n, k, 1, 0);
    check(multiply, m, n, k, -0.5F, 2);
  }
  if (light()) return;
  // Several tiles for each block.
  check(multiply, 4200, 2499, 128, 1, 0);
  check(multiply, 2300, 3000, 450, 0.25F, -1);
}

using GemmExample = tensor_test;

using GemmLadder = hopper_sized_test;

template <class T, int Teams, int Columns, int Blocks, bool Multicast>
void persistent(const gemm::problem<T>& p, cudaStream_t stream) {
  gemm::persistent::multiply<T, gemm::persistent::plan<T, Teams, Columns, Blocks>>(p, stream,
                                                                                   Multicast);
}

TEST_F(GemmExample, Multistage) {
  check_shapes<bfloat>(gemm::multistage::multiply<bfloat>);
  check_shapes<__half>(gemm::multistage::multiply<__half>);
}

TEST_F(GemmLadder, Specialized) { check_shapes<__half>(gemm::specialized::multiply<__half>); }

TEST_F(GemmLadder, Persistent) {
  check_shapes<bfloat>(persistent<bfloat, 2, 256, 2, true>);
  check_shapes<bfloat>(persistent<bfloat, 2, 256, 2, false>);
  check_shapes<__half>(persistent<__half, 2, 256, 2, true>);
}

TEST_F(GemmLadder, PersistentOnOtherTiles) {
  check_shapes<bfloat>(persistent<bfloat, 3, 192, 2, true>);
  check_shapes<bfloat>(persistent<bfloat, 2, 128, 1, true>);
  check_shapes<bfloat>(persistent<bfloat, 2, 64, 1, true>);
}

TEST_F(GemmLadder, PingPong) { check_shapes<bfloat>(gemm::ping_pong::multiply<bfloat>); }

TEST_F(GemmExample, TheLauncherOnAnyShape) { check_shapes<bfloat>(gemm::multiply<bfloat>); }

struct other_than_4096 {
  const bfloat* values;
  int* count;
  __device__ void operator()(int64_t i) const {
    if (wl::convert<float>(values[i]) != 4096) atomicAdd(count, 1);
  }
};

TEST_F(GemmExample, OnesGive4096InAGraphEveryTime) {
  const int side = light() ? 256 : 2560;
  constexpr int k = 4096;
  const wl::buffer<bfloat> ones(std::vector(static_cast<size_t>(side) * k, wl::convert<bfloat>(1)));
  const wl::buffer<bfloat> c(static_cast<size_t>(side) * side);
  const wl::buffer<int> wrong(std::vector{0});
  const graph once([&](cudaStream_t s) {
    wl::check(cudaMemsetAsync(c.data(), 0, c.bytes(), s));
    gemm::multiply<bfloat>({side, side, k, ones.data(), k, ones.data(), k, c.data(), side}, s);
    wl::launch(wl::config(s).block(256).fill_device(), each_index<other_than_4096>,
               int64_t{side} * side, other_than_4096{c.data(), wrong.data()});
  });
  once.replay(repetitions(1000));
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(GemmExample, RefusesBadArgumentsAndLeavesCAlone) {
  const guarded<bfloat> in(4096, 0);
  const guarded<bfloat> c(4096, 0);
  const auto with = [&](auto change) {
    return [&, change] {
      gemm::problem<bfloat> p{8, 8, 8, in.data(), 8, in.data(), 8, c.data(), 8};
      change(p);
      gemm::multiply(p, nullptr);
    };
  };
  EXPECT_TRUE(refuses(with([](auto& p) { p.a_pitch = 9; }), {"a has a pitch of 9", "16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.b_pitch = 12; }), {"b has a pitch of 12", "16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.c_pitch = 10; }), {"c has a pitch of 10", "16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto& p) { ++p.b; }), {"b must be aligned to 16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.k = 16; }), {"a has a pitch of 8", "less than a row"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.m = -1; }), {"-1 rows"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.a = nullptr; }), {"a is null"}));
  EXPECT_TRUE(refuses(with([](auto& p) { p.a = p.c; }), {"c and a overlap"}));
  EXPECT_TRUE(same_elements(c.to_host(), in.to_host()));
}

}  // namespace
