// The formats together with rings: operands that arrive by TMA and by cp.async, patterns that end
// within a tile, and scales that are read from a stage which the product then releases.
#include <warpline/kernels/sparsity.cuh>

#include "support/formats.cuh"
#include "support/guarded.cuh"

namespace {

using FormatsInRings = tensor_test;

constexpr int rows = 128;
constexpr int columns = 144;
using roles = wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<2>>>;

template <class T, bool Sparse>
struct plan {
  static constexpr int depth = 128 / sizeof(T);
  using Sum = typename wl::mma_traits<T>::sum;
  using a_tile = wl::swizzled_tile<T, Sparse ? 64 : 128, rows, Sparse ? depth / 2 : depth>;
  using b_tile = wl::swizzled_tile<T, 128, columns, depth>;
  using places = wl::pattern_tile<rows, Sparse ? depth : 64>;
  struct stage {
    a_tile a;
    b_tile b;
    places pattern;
    float scale;
  };
  using ring = wl::pipeline<2, roles, stage>;
  struct sources {
    wl::source<a_tile, wl::any_alignment> a;
    wl::source<b_tile, wl::any_alignment> b;
    wl::source<places> pattern;
  };
};

/// Step i counts 1 + i % 3 times.
template <class T, bool Sparse>
__global__ void __launch_bounds__(roles::threads)
    multiply(const __grid_constant__ typename plan<T, Sparse>::sources in, float* c, int m) {
  using P = plan<T, Sparse>;
  using stage = typename P::stage;
  poisoned(wl::dynamic_shared<typename P::ring>())
      .run(
          [&](auto& producer) {
            for (int i = 0; i < in.b.tiles(1); ++i) {
              auto slot = producer.acquire();
              slot.load(&stage::a, in.a, {0, i * P::a_tile::extent(1)});
              slot.load(&stage::b, in.b, {0, i * P::depth});
              if (Sparse) slot.load(&stage::pattern, in.pattern, {0, i * P::depth / 2});
              if (producer.team().thread_rank() == 0) slot->scale = static_cast<float>(1 + (i % 3));
            }
          },
          [&](auto& consumer) {
            const auto team = consumer.team();
            const int own = 64 * team.index();
            wl::promoting_accumulator<wl::warpgroup_fragment<64, columns>, typename P::ring::stage,
                                      64, typename P::Sum>
                sum(team);
            for (auto& s : consumer.stages()) {
              jitter(static_cast<unsigned>(clock()) >> 10);
              const stage& held = s.tile();
              const auto scale = [&](wl::cell) { return held.scale; };
              const auto values = wl::submatrix<64, P::a_tile::extent(1)>(held.a, own);
              if constexpr (Sparse) {
                sum.add(wl::sparse(team, values, held.pattern, own), wl::transposed(held.b), scale,
                        std::move(s));
              } else {
                sum.add(values, wl::transposed(held.b), scale, std::move(s));
              }
            }
            wl::store_fragment(c + (((int64_t{blockIdx.x} * m) + own) * columns), m - own, columns,
                               columns, sum.wait());
          });
}

template <class T, bool Sparse>
void check() {
  using P = plan<T, Sparse>;
  constexpr int m = 99;
  constexpr int k = 1056;
  const int copies = repetitions(300);
  auto a = random_ints(size_t{m} * k, -4, 4, 1);
  auto b = random_ints(size_t{columns} * k, -4, 4, 2);
  if (Sparse) prune(a, k, 3);
  std::vector<int> scaled = b;
  for (size_t i = 0; i < b.size(); ++i) scaled[i] *= 1 + static_cast<int>(i % k / P::depth % 3);
  const auto once = exact_product(a, scaled, k);
  std::vector<float> want;
  for (int i = 0; i < copies; ++i) want.insert(want.end(), once.begin(), once.end());

  for (const int offset : {0, 4 / int{sizeof(T)}}) {  // By TMA, and then by cp.async.
    const guarded<T> dense(converted<T>(a), offset);
    const guarded<T> values(a.size() / 2, offset);
    const guarded<T> right(converted<T>(b), offset);
    const wl::buffer<unsigned> pattern(wl::pattern_words(m, k));
    if constexpr (Sparse)
      wl::kernels::sparsity::compress_and_wait<T>(
          {m, k, dense.data(), k, values.data(), k / 2, pattern.data()}, nullptr);
    const int stored = Sparse ? k / 2 : k;
    const int64_t words = wl::pattern_words(1, k);
    const typename P::sources in{
        wl::make_source<typename P::a_tile, wl::any_alignment>(
            Sparse ? values.data() : dense.data(), m, stored, stored),
        wl::make_source<typename P::b_tile, wl::any_alignment>(right.data(), columns, k, k),
        wl::make_source<typename P::places>(pattern.data(), wl::ceil_div(m, 16), words, words)};
    const guarded<float> c(want.size(), 0);
    run(blocks(copies, roles::threads).shared(wl::dynamic_shared_bytes<typename P::ring>),
        multiply<T, Sparse>, in, c.data(), m);
    EXPECT_TRUE(same_elements(c.to_host(), want)) << "offset " << offset;
  }
}

TEST_F(FormatsInRings, Tf32) { check<wl::tf32, false>(); }
TEST_F(FormatsInRings, Fp8) { check<e4m3, false>(); }
TEST_F(FormatsInRings, SparseIntegers) { check<int8_t, true>(); }

}  // namespace
