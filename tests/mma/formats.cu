// One product in each format, on whole numbers, so that every bit of the result is known.
#include "support/formats.cuh"

namespace {

using Formats = tensor_test;

enum class form : unsigned char { plain, across, registers, registers_across };
enum class summed : unsigned char { plainly, carried, promoted };

/// A tile with room around an operand of `Rows` x `K`, which lies along its rows or across them.
template <class T, int Swizzle, int Rows, int K, bool Across>
struct holder {
  static constexpr int top = 8;
  static constexpr int left = std::max<int>(Swizzle / sizeof(T), 8);
  static constexpr int rows = Across ? K : Rows;
  static constexpr int columns = Across ? Rows : K;
  wl::swizzled_tile<T, Swizzle, top + rows, left * (1 + wl::ceil_div(columns, left))> tile;

  __device__ auto fill(const int* from) {
    wl::for_each(cg::this_thread_block(), Rows * K, [&](int i) {
      tile(top + (Across ? i % K : i / K), left + (Across ? i / K : i % K)) =
          wl::convert<T>(from[i]);
    });
    const auto part = wl::submatrix<rows, columns>(tile, top, left);
    if constexpr (Across) {
      return wl::transposed(part);
    } else {
      return part;
    }
  }
};

template <class T, class U, int Warps, int M, int N, int K, int Swizzle, form A = form::plain,
          bool BAcross = false, summed How = summed::plainly, bool Sparse = false>
struct product {
  using Sum = std::conditional_t<How == summed::promoted, float, typename wl::mma_traits<T>::sum>;
  using fragment = wl::fragment<Warps, M, N, Sum>;
  static constexpr int stored = Sparse ? K / 2 : K;

  struct shared {
    holder<T, Swizzle, M, stored, A == form::across || A == form::registers_across> a;
    holder<U, Swizzle, N, K, BAcross> b;
    wl::pattern_tile<16 + M, 64 + (64 * wl::ceil_div(K, 64))> pattern;
  };

  __host__ __device__ static float scale(int row, int column) {
    return How == summed::promoted ? static_cast<float>(1 << ((row + (column / 24)) % 2)) : 1;
  }

  /// The product once as it is, and once times `scale`.
  __device__ static void compute(const int* a, const int* b, const unsigned* pattern, double* c) {
    const auto team = wl::block_team<Warps>();
    auto& tiles = poisoned(wl::dynamic_shared<shared>());
    const auto in_tile = tiles.a.fill(a);
    const auto right = wl::transposed(tiles.b.fill(b));
    wl::for_each(team, Sparse ? M * K / 32 : 0,
                 [&](int i) { tiles.pattern(1 + (i / (K / 2)), 32 + (i % (K / 2))) = pattern[i]; });
    wl::sync_for_mma(team);
    auto values = [&] {
      if constexpr (A == form::registers || A == form::registers_across) {
        return wl::packed_fragment<T, wl::fragment<Warps, M, stored>>(team, in_tile);
      } else {
        return in_tile;
      }
    }();
    const auto left = [&] {
      if constexpr (Sparse) {
        return wl::sparse(team, values, tiles.pattern, 16, 64);
      } else {
        return values;
      }
    }();
    if constexpr (How == summed::carried) {
      wl::carried_accumulator<fragment, T, U> sum(team);
      sum.add(left, right);
      sum.add(left, right);
      wl::store_fragment(c, M, N, N, sum.wait());
    } else if constexpr (How == summed::promoted) {
      wl::promoting_accumulator<fragment, wl::no_stage, 128, typename wl::mma_traits<T>::sum> sum(
          team);
      sum.add(left, right, [](wl::cell at) { return scale(at.row, at.column); }, wl::no_stage{});
      sum.add(left, right);
      wl::store_fragment(c, M, N, N, sum.wait());
    } else {
      wl::accumulator<fragment> sum(team);
      sum = fragment(team, 7);
      sum.set(left, right);
      sum.add(left, right, wl::no_stage{});
      wl::store_fragment(c, M, N, N, sum.wait());
    }
  }

  static void check();
};

template <class Product>
__global__ void multiply(const int* a, const int* b, const unsigned* pattern, double* c) {
  Product::compute(a, b, pattern, c);
}

template <class T, class U, int Warps, int M, int N, int K, int Swizzle, form A, bool BAcross,
          summed How, bool Sparse>
void product<T, U, Warps, M, N, K, Swizzle, A, BAcross, How, Sparse>::check() {
  if (Sparse && !has_sparse<T>()) return;
  auto a = whole_numbers<T>(size_t{M} * K, N);
  const auto b = whole_numbers<U>(size_t{N} * K, N + 1);
  if (Sparse) prune(a, K, N);
  auto want = converted<double>(exact_product(a, b, K));
  for (int i = 0; i < M * N; ++i) want[i] *= 1 + scale(i / N, i % N);
  std::vector<unsigned> pattern;
  if constexpr (Sparse) {
    const compressed<T> halved(a, M, K);
    a = halved.values;
    pattern = halved.pattern;
  }
  const wl::buffer<double> c(want.size());
  run(blocks(1, 32 * Warps).shared(wl::dynamic_shared_bytes<shared>), multiply<product>,
      wl::buffer<int>(a).data(), wl::buffer<int>(b).data(), wl::buffer<unsigned>(pattern).data(),
      c.data());
  EXPECT_TRUE(same_elements(c.to_host(), want)) << __PRETTY_FUNCTION__;
}

template <class T, class U = T>
void check_pair() {
  constexpr int depth = wl::mma_traits<T>::depth;
  product<T, U, 4, 64, 48, 4 * depth, 128>::check();
  product<T, U, 4, 128, 24, 2 * depth, 64, form::registers>::check();
  product<T, U, 1, 32, 24, 3 * depth, 32>::check();
}

template <class T, class U = T>
void check_other_forms() {
  constexpr int depth = wl::mma_traits<T>::depth;
  product<T, U, 4, 64, 8, depth, 32, form::registers_across>::check();
  product<T, U, 1, 16, 40, 2 * depth, 128, form::registers>::check();
  product<T, U, 1, 32, 24, 2 * depth, 64, form::plain, false, summed::carried>::check();
}

TEST_F(Formats, Tf32) {
  check_pair<wl::tf32>();
  check_other_forms<wl::tf32>();
  product<wl::tf32, wl::tf32, 4, 64, 256, 16, 64>::check();
}

TEST_F(Formats, Integers) {
  check_pair<int8_t>();
  check_pair<uint8_t>();
  check_pair<int8_t, uint8_t>();
  check_pair<uint8_t, int8_t>();
  check_other_forms<uint8_t, int8_t>();
}

TEST_F(Formats, IntegerWidthsThatWgmmaLacks) {
  product<int8_t, int8_t, 4, 128, 40, 64, 64>::check();
  product<int8_t, uint8_t, 4, 64, 248, 64, 32, form::registers>::check();
}

TEST_F(Formats, Fp8) {
  check_pair<e4m3>();
  check_pair<e5m2>();
  check_pair<e4m3, e5m2>();
  check_pair<e5m2, e4m3>();
  check_other_forms<e4m3, e5m2>();
}

TEST_F(Formats, Doubles) {
  check_pair<double>();
  check_other_forms<double>();
  product<double, double, 1, 32, 24, 32, 128, form::across>::check();
  product<double, double, 4, 64, 16, 16, 128, form::plain, true>::check();
  product<double, double, 1, 16, 8, 8, 64, form::across, true>::check();
}

template <class T, class U, int Warps, int M, int N, int K, int Swizzle, form A = form::plain,
          bool BAcross = false, summed How = summed::plainly>
using sparse = product<T, U, Warps, M, N, K, Swizzle, A, BAcross, How, true>;

template <class T, class U = T>
void check_sparse() {
  sparse<T, U, 4, 128, 40, 128, 128>::check();
  sparse<T, U, 4, 64, 16, 64, 64, form::registers>::check();
  sparse<T, U, 1, 32, 24, 128, 64>::check();
}

TEST_F(Formats, SparseHalves) {
  check_sparse<__half>();
  check_sparse<bfloat>();
  sparse<bfloat, bfloat, 4, 64, 64, 64, 128, form::across, true>::check();
  sparse<__half, __half, 4, 64, 32, 128, 32, form::plain, true>::check();
  sparse<__half, __half, 1, 16, 16, 64, 64, form::across, true>::check();
}

TEST_F(Formats, SparseIntegers) {
  check_sparse<int8_t>();
  check_sparse<uint8_t, int8_t>();
}

TEST_F(Formats, SparseFp8) {
  if (!has_sparse<e4m3>()) GTEST_SKIP() << "needs sm_89";
  check_sparse<e4m3>();
  check_sparse<e5m2, e4m3>();
  sparse<e4m3, e4m3, 4, 128, 16, 256, 128, form::registers, false, summed::promoted>::check();
}

TEST_F(Formats, PromotedSumsInPieces) {
  constexpr summed how = summed::promoted;
  product<e4m3, e4m3, 4, 64, 200, 160, 32, form::plain, false, how>::check();
  product<e5m2, e4m3, 4, 128, 40, 256, 128, form::registers, false, how>::check();
  product<e4m3, e5m2, 1, 48, 56, 64, 64, form::plain, false, how>::check();
  product<int8_t, int8_t, 4, 64, 40, 128, 128, form::plain, false, how>::check();
  product<bfloat, bfloat, 4, 64, 192, 32, 128, form::across, false, how>::check();
}

/// Row i of A has the value with code i in its first column, and B's first column is ones.
template <class T>
__global__ void times_one(float* c) {
  __shared__ wl::swizzled_tile<T, 32, 256, 32> a;
  __shared__ wl::swizzled_tile<T, 32, 8, 32> b;
  const auto team = wl::block_team<4>();
  wl::for_each(team, a.size, [&](int i) { a(i / 32, i % 32).__x = i % 32 == 0 ? i / 32 : 0; });
  wl::for_each(team, b.size, [&](int i) { b(i / 32, i % 32) = T(i % 32 == 0 ? 1 : 0); });
  wl::sync_for_mma(team);
  wl::accumulator<wl::warpgroup_fragment<256, 8>> sum(team);
  sum.add(a, wl::transposed(b));
  wl::store_fragment(c, 256, 1, 1, sum.wait());
}

template <class T>
void check_every_code() {
  const wl::buffer<float> c(256);
  run(blocks(1, 128), times_one<T>, c.data());
  const auto got = c.to_host();
  for (int i = 0; i < 256; ++i) {
    const auto want = static_cast<float>(cuda::std::bit_cast<T>(static_cast<uint8_t>(i)));
    EXPECT_TRUE(got[i] == want || (std::isnan(got[i]) && std::isnan(want))) << i << ' ' << got[i];
  }
}

TEST_F(Formats, EveryFp8ValueIsReadAsItself) {
  check_every_code<e4m3>();
  check_every_code<e5m2>();
}

}  // namespace
