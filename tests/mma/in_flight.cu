// Products that read the stages of a ring.
#include "support/matrices.cuh"

namespace {

using InFlight = tensor_test;
using bfloat = __nv_bfloat16;

constexpr int m = 64;
constexpr int n = 128;
using a_tile = wl::swizzled_tile<bfloat, 128, m, 64>;
using b_tile = wl::swizzled_tile<bfloat, 128, n, 64>;
struct stage {
  a_tile a;
  b_tile b;
};
using roles = wl::roles<wl::producer<1, wl::registers<56>>,
                        wl::consumer<4, wl::teams<2>, wl::registers<224>>>;
using ring = wl::pipeline<2, roles, stage>;
using result = wl::warpgroup_fragment<m, n>;

/// Both teams compute all of A * B^T, taking the rows of B from `limit` on as zeros. Team 0 keeps
/// one sum. Team 1 keeps two, and reads the first while the second is in flight.
__global__ void __launch_bounds__(roles::threads, 1)
    multiply(const __grid_constant__ wl::source<a_tile> a,
             const __grid_constant__ wl::source<b_tile> b, int limit, bool slow, float* c) {
  const int steps = static_cast<int>(a.tiles(1));
  poisoned(wl::dynamic_shared<ring>())
      .run(
          [&](ring::producer& p) {
            for (int i = 0; i < steps; ++i) {
              auto slot = p.acquire();
              slot.load(&stage::a, a, {0, 64 * i});
              slot.load(&stage::b, b, {0, 64 * i}, wl::row_limit{limit});
            }
          },
          [&](ring::consumer& consumer) {
            const auto team = consumer.team();
            float* const own = c + (static_cast<size_t>((2 * blockIdx.x) + team.index()) * m * n);
            if (team.index() == 0) {
              wl::accumulator<result, ring::stage> sum(team);
              for (auto& s : consumer.stages()) {
                if (slow) jitter(static_cast<unsigned>(clock()) >> 12);
                sum.add(s->a, wl::transposed(s->b), std::move(s));
              }
              sum.wait().each([&](float x, wl::cell at) { own[(at.row * n) + at.column] = x; });
              return;
            }
            using half = wl::warpgroup_fragment<m, n / 2>;
            wl::mma_order order;
            wl::accumulator<half> first(team, order);
            wl::accumulator<half, ring::stage> second(team, order);
            half total(team);
            for (int i = 0; i < steps; ++i) {
              auto s = consumer.next();
              first.set(s->a, wl::transposed(wl::submatrix<n / 2, 64>(s->b, 0)), wl::no_stage{});
              second.add(s->a, wl::transposed(wl::submatrix<n / 2, 64>(s->b, n / 2)), std::move(s));
              const half part = first.wait();
              total.each([&](float& x, wl::cell at) { x += part[at]; });
              second = second.wait();
            }
            total.each([&](float x, wl::cell at) { own[(at.row * n) + at.column] = x; });
            second.wait().each(
                [&](float x, wl::cell at) { own[(at.row * n) + (n / 2) + at.column] = x; });
          });
}

/// B holds NaN from row `limit` on.
void expect_exact(const std::vector<int>& a, std::vector<int> b, int k, int limit, bool slow,
                  int runs) {
  constexpr int grid = 4;
  auto b_values = converted<bfloat>(b);
  std::fill(b_values.begin() + (int64_t{limit} * k), b_values.end(), wl::convert<bfloat>(NAN));
  std::fill(b.begin() + (int64_t{limit} * k), b.end(), 0);
  const std::vector<float> once = exact_product(a, b, k);
  std::vector<float> want;
  for (int i = 0; i < 2 * grid; ++i) want.insert(want.end(), once.begin(), once.end());
  const wl::buffer<bfloat> left(converted<bfloat>(a));
  const wl::buffer<bfloat> right(b_values);
  const wl::buffer<float> c(want.size());
  for (int i = 0; i < repetitions(runs); ++i) {
    wl::check(cudaMemset(c.data(), 0xff, c.bytes()));
    run(wl::config().grid(grid).shared<ring>(), multiply,
        wl::make_source<a_tile>(left.data(), m, k, k),
        wl::make_source<b_tile>(right.data(), n, k, k), limit, slow, c.data());
    ASSERT_TRUE(same_elements(c.to_host(), want))
        << "k " << k << ", limit " << limit << ", run " << i;
  }
}

void expect_exact_on_random(int k, int limit, bool slow, int runs) {
  expect_exact(random_ints(size_t{m} * k, -9, 9, k), random_ints(size_t{n} * k, -9, 9, k + 1), k,
               limit, slow, runs);
}

TEST_F(InFlight, OnesGive4096EverywhereEveryTime) {
  constexpr size_t k = 4096;
  expect_exact(std::vector<int>(m * k, 1), std::vector<int>(n * k, 1), k, n, false, 1000);
}

TEST_F(InFlight, AStageIsNotRefilledUnderAProduct) {
  for (const int k : {64, 128, 192, 8192}) {
    for (const bool slow : {false, true}) expect_exact_on_random(k, n, slow, 20);
  }
}

TEST_F(InFlight, ProductsSeeWhatCpAsyncFilled) {
  for (const int limit : {0, 1, 63, 127}) expect_exact_on_random(1024, limit, false, 20);
}

constexpr int rounds = 4;

/// Writes the same function of a running sum after each product, with no loop left between them.
template <int Columns>
__global__ void running_sums(float* out, float factor) {
  __shared__ a_tile ones;
  const auto team = wl::block_team<4>();
  wl::for_each(team, ones.size, [&](int i) { ones.data()[i] = wl::convert<bfloat>(1); });
  wl::sync_for_mma(team);
  wl::accumulator<wl::warpgroup_fragment<m, Columns>> sum(team);
#pragma unroll
  for (int i = 0; i < rounds; ++i) {
    sum.add(wl::submatrix<m, 16>(ones, 0), wl::transposed(wl::submatrix<Columns, 16>(ones, 0)));
    sum.wait().each([&](float x, wl::cell at) {
      out[(((i * m) + at.row) * Columns) + at.column] = x * factor;
    });
  }
}

TEST_F(InFlight, ASumReadAfterEachProductIsNeverStale) {
  for (const int columns : {8, 64}) {
    std::vector<float> want;
    for (int i = 1; i <= rounds; ++i)
      want.insert(want.end(), size_t{m} * columns, 48.0F * static_cast<float>(i));
    const wl::buffer<float> out(want.size());
    run(blocks(1, 128), columns == 8 ? running_sums<8> : running_sums<64>, out.data(), 3.0F);
    EXPECT_TRUE(same_elements(out.to_host(), want));
  }
}

/// Reads a sum after products that started from it, and in a loop each sum after the next product.
__global__ void earlier_sums(float* out, int turns) {
  __shared__ a_tile tile;
  using sums = wl::warpgroup_fragment<m, 16>;
  const auto team = wl::block_team<4>();
  wl::accumulator<sums> sum(team);
  const auto add = [&](int value) {
    team.sync();
    wl::for_each(cg::this_thread_block(), tile.size,
                 [&](int i) { tile.data()[i] = wl::convert<bfloat>(value); });
    wl::sync_for_mma(team);
    sum.add(tile, wl::transposed(wl::submatrix<16, 64>(tile, 0)));
  };
  const auto show = [&](const sums& f) {
    f.each([&](float x, wl::cell at) { out[(at.row * 16) + at.column] = (x / 64) + 1; });
    out += m * 16;
  };
  add(1);
  const sums first = sum.wait();
  show(first);
  add(2);
  show(sum.wait());
  sum = first;
  add(3);
  sums last = sum.wait();
  show(first);
#pragma unroll 1
  for (int i = 0; i < turns; ++i) {
    add(1);
    const sums next = sum.wait();
    show(last);
    show(next);
    last = next;
  }
}

TEST_F(InFlight, ASumKeepsItsValuesAfterLaterProducts) {
  std::vector<float> want;
  for (const float x : {1, 5, 1, 10, 11, 11, 12, 12, 13})
    want.insert(want.end(), size_t{m} * 16, x + 1);
  const wl::buffer<float> out(want.size());
  run(blocks(1, 128), earlier_sums, out.data(), 3);
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

}  // namespace
