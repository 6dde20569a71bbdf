// The GEMM's layouts, batches, groups, gate and epilogues, several at a time.
#include "support/products.cuh"

namespace {

using bfloat = __nv_bfloat16;
namespace library = wl::kernels::gemm;
using library::kind;
using library::order;
using library::place;
using library::tile;
using GemmOptions = tensor_test;

// Every combination compiles its own kernels, so these two lists take turns. Between them they have
// each kind of tile: swapped or not, of one team or two, and with each swizzle.
using these = library::among<tile<kind::persistent, 128, 256>, tile<kind::split, 32, 64>,
                             tile<kind::multistage, 64, 64>>;
using those = library::among<tile<kind::persistent, 128, 160>, tile<kind::split, 128, 128>,
                             tile<kind::multistage, 16, 64>>;

/// Depends on all of its place, and counts its calls.
struct stamp {
  unsigned long long* calls;
  __device__ float operator()(float x, place at) const {
    atomicAdd(calls, 1ULL);
    return of(x, at);
  }
  template <class Number>
  __host__ __device__ static Number of(Number x, place at) {
    return (x / 2) + static_cast<Number>((at.row % 5) - (at.column % 11) + (3 * at.matrix));
  }
};

TEST_F(GemmOptions, BothOperandsTransposedIntoFloats) {
  for (const products::sizes& size : products::shapes(3, 2)) {
    products::trial<__half, float, order::mn_major, order::mn_major> t(size);
    t.expect();
    t.check_every_method(those{});
  }
}

TEST_F(GemmOptions, BatchesOfATransposedAWithBiasGeluAndAResidual) {
  for (products::sizes size : products::shapes(3, 3)) {
    size.batches = 3;
    products::trial<bfloat, __half, order::mn_major> t(size);
    const products::matrices<float> bias(3, 1, size.n, order::k_major, 5);
    const products::matrices<bfloat> more(3, size.m, size.n, order::k_major, 6);
    t.expect([&](double x, place at) {
      x += bias.values[(at.matrix * size.n) + at.column];
      return (x * (1 + std::erf(x / std::sqrt(2.0))) / 2) +
             more.values[(((at.matrix * size.m) + at.row) * size.n) + at.column];
    });
    t.check_every_method(these{}, t.batches(), library::bias{bias.data(), bias.stride},
                         library::gelu{}, library::residual{more.data(), more.pitch, more.stride});
  }
}

TEST_F(GemmOptions, GatedWithAResidualInPlace) {
  for (products::sizes size : products::shapes(3, 4)) {
    size.beta = 1;
    products::trial<bfloat> t(size);
    t.expect([&](double x, place at) { return x + t.old.values[(at.row * size.n) + at.column]; },
             [](double x, place) {
               return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + (0.044715 * x * x * x)))) / 2;
             });
    t.check_every_method(those{}, library::gated{t.up.data(), library::gelu_tanh{}},
                         library::residual{t.p.c, t.p.c_pitch});
  }
}

// The tiles at the edges overlap their neighbours, and whole blocks only fill up their clusters.
TEST_F(GemmOptions, RaggedTilesCallAnEpilogueOnceForEachElement) {
  using small = library::among<tile<kind::split, 32, 64>, tile<kind::multistage, 32, 32>>;
  for (const products::sizes& size : {products::sizes{75, 141, 200, 0.5F, 2}, {33, 65, 136}}) {
    products::trial<bfloat, float, order::mn_major> t(size);
    const wl::buffer<unsigned long long> calls(1);
    t.expect(stamp::of<double>);
    const auto ways = library::methods(t.p, nullptr, small{}, stamp{calls.data()});
    t.check(ways, nullptr, small{}, stamp{calls.data()});
    EXPECT_EQ(calls.to_host()[0], ways.size() * size.m * size.n);
  }
}

using experts = products::trial<bfloat, bfloat, order::k_major, order::mn_major>;

std::vector<std::vector<int>> group_ends(int rows) {
  std::vector<int> many = random_ints(70, 0, rows);
  std::sort(many.begin(), many.end());
  return {{0, 1, 1, 128, 257, 257, rows},   {0, 0, rows, rows}, {0, 0}, {3, 200}, {rows}, many,
          {50, 20, -4, 300, rows + 1000, 7}};
}

TEST_F(GemmOptions, GatedGroupsOfATransposedBCallAnEpilogueOnceForEachElement) {
  constexpr int rows = 530;
  for (const std::vector<int>& ends : group_ends(rows)) {
    experts t({rows, 141, 200, 0.5F, ends.size() % 2 == 0 ? 0 : 2.0F, 1, ends});
    const wl::buffer<unsigned long long> calls(1);
    t.expect(stamp::of<double>, products::silu);
    const auto with = [&](auto call) {
      return call(these{}, t.groups(), library::gated{t.up.data()}, stamp{calls.data()});
    };
    const auto ways =
        with([&](auto... options) { return library::methods(t.p, nullptr, options...); });
    with([&](auto... options) { t.check(ways, nullptr, options...); });
    const int covered = std::min(*std::max_element(ends.begin(), ends.end()), rows);
    EXPECT_EQ(calls.to_host()[0], ways.size() * covered * t.size.n);
    with([&](auto... options) { t.check_every_method(options...); });
  }
}

using grouped_tiles = library::among<tile<kind::persistent, 128, 256>, tile<kind::split, 32, 128>,
                                     tile<kind::multistage, 128, 128>>;

TEST_F(GemmOptions, GroupsChangeBetweenReplays) {
  constexpr int rows = 400;
  products::trial<bfloat> t({rows, 300, 130, 1, 0, 1, std::vector(6, 0)});
  for (const auto& way : library::methods(t.p, nullptr, grouped_tiles{}, t.groups())) {
    const graph step(
        [&](cudaStream_t s) { library::multiply(t.p, s, grouped_tiles{}, t.groups(), way); });
    for (const std::vector<int>& ends : {std::vector{0, 1, 128, 257, 257, rows},
                                         {0, 0, 0, rows, rows, rows},
                                         {9, 9, 9, 9, 9, 10}}) {
      t.size.ends = ends;
      wl::check(cudaMemcpy(t.ends.data(), ends.data(), t.ends.bytes(), cudaMemcpyDefault));
      t.expect();
      const wl::buffer<int> wrong(1);
      t.queue(nullptr, wrong.data(), [&] {
        wl::synchronize();
        step.replay();
      });
      EXPECT_EQ(wrong.to_host()[0], 0) << to_string(way);
    }
  }
}

TEST_F(GemmOptions, NanInOneGroupReachesNoOther) {
  const products::trial<bfloat> t({300, 136, 100, 1, 0, 1, {5, 132, 133, 300}});
  const auto poison = [](const bfloat* at, int64_t count) {
    wl::check(cudaMemset(const_cast<bfloat*>(at), 0xff, count * sizeof(bfloat)));
  };
  poison(t.p.a + (5 * t.a.pitch), 127 * t.a.pitch);
  poison(t.p.b + t.b.stride, t.b.stride);
  for (const auto& way : library::methods(t.p, nullptr, grouped_tiles{}, t.groups())) {
    library::multiply(t.p, nullptr, grouped_tiles{}, t.groups(), way);
    const std::vector<float> got = converted<float>(t.c.to_host());
    for (int row = 0; row < 300; ++row) {
      const auto first = got.begin() + (row * t.p.c_pitch);
      ASSERT_EQ(std::count_if(first, first + 136, [](float x) { return std::isnan(x); }),
                row >= 5 && row < 132 ? 136 : 0)
          << "row " << row << " by " << to_string(way);
    }
  }
}

TEST_F(GemmOptions, RefusesBadOptionsAndLeavesCAlone) {
  products::trial<bfloat, __half, order::mn_major> t({8, 16, 24, 1, 0, 2});
  const wl::buffer<float> values(64);
  const wl::buffer<bfloat> more(512);
  const auto with = [&](auto change) {
    return [&, change] {
      auto p = t.p;
      library::batches many = t.batches();
      library::bias bias{values.data()};
      library::residual residual{more.data(), 16};
      change(p, many, bias, residual);
      library::multiply(p, nullptr, these{}, many, bias, library::gelu{}, residual);
    };
  };
  const auto batches = [&](auto change) {
    return with([=](auto&, auto& m, auto&, auto&) { change(m); });
  };
  EXPECT_TRUE(refuses(batches([](auto& m) { m.count = -1; }), {"-1 batches"}));
  EXPECT_TRUE(
      refuses(batches([](auto& m) { m.a_stride = 100; }), {"a has a stride of 100", "16 bytes"}));
  EXPECT_TRUE(refuses(batches([](auto& m) { m.b_stride = -64; }), {"b has a stride of -64"}));
  EXPECT_TRUE(refuses(batches([](auto& m) { m.c_stride = 0; }), {"the matrices of c overlap"}));
  EXPECT_TRUE(refuses(batches([](auto& m) { m.c_stride = 48; }), {"the matrices of c overlap"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&, auto&, auto&) { p.a_pitch = 0; }),
                      {"a has a pitch of 0", "a row of 8"}));
  EXPECT_TRUE(
      refuses(with([](auto&, auto&, auto& b, auto&) { b.values = nullptr; }), {"bias is null"}));
  EXPECT_TRUE(refuses(with([](auto&, auto&, auto& b, auto&) { b.stride = -1; }),
                      {"bias has a stride of -1"}));
  EXPECT_TRUE(refuses(
      with([](auto& p, auto&, auto& b, auto&) { b.values = reinterpret_cast<float*>(p.c); }),
      {"c and bias overlap"}));
  EXPECT_TRUE(refuses(with([](auto&, auto&, auto&, auto& r) { r.pitch = 15; }),
                      {"residual has a pitch of 15"}));
  EXPECT_TRUE(refuses(
      with([](auto& p, auto&, auto&, auto& r) { r.values = reinterpret_cast<bfloat*>(p.c) + 8; }),
      {"c and residual overlap"}));
  batches([](auto& m) { m.count = 0; })();
  EXPECT_TRUE(same_elements(t.c.to_host(), t.before.to_host()));

  const experts e({8, 16, 24, 1, 0, 1, {3, 8}});
  const auto grouped = [&](library::groups many, const bfloat* up) {
    return [&, many, up] {
      library::multiply(e.p, nullptr, these{}, many, library::gated{up}, stamp{});
    };
  };
  EXPECT_TRUE(refuses(grouped({2, nullptr, e.b.stride}, e.up.data()), {"ends is null"}));
  EXPECT_TRUE(refuses(grouped({-2, e.ends.data(), e.b.stride}, e.up.data()), {"-2 groups"}));
  EXPECT_TRUE(refuses(grouped(e.groups(), nullptr), {"up is null"}));
  EXPECT_TRUE(refuses(grouped(e.groups(), e.up.data() + 1), {"up must be aligned"}));
  EXPECT_TRUE(same_elements(e.c.to_host(), e.before.to_host()));
}

}  // namespace
