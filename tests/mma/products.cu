// Every shape and operand form of one product, and what a fragment does with the result.
#include "support/matrices.cuh"

namespace {

using Products = tensor_test;
using Fragments = tensor_test;
using bfloat = __nv_bfloat16;

enum class form : unsigned char { plain, transposed, registers };

/// A tile with room around an operand of `Rows` x `K`, which lies along its rows or across them.
template <class T, int Swizzle, int Rows, int K, bool Across>
struct holder {
  static constexpr int top = 8;
  static constexpr int left = Swizzle / 2;
  static constexpr int rows = Across ? K : Rows;
  static constexpr int columns = Across ? Rows : K;
  wl::swizzled_tile<T, Swizzle, top + rows, left * (1 + wl::ceil_div(columns, left))> tile;

  /// Returns the operand, with K along its rows.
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

template <class T, class Fragment, int K, int Swizzle, form A, bool BAcross, bool Carried>
struct product {
  struct shared {
    holder<T, Swizzle, Fragment::rows, K, A == form::transposed> a;
    holder<T, Swizzle, Fragment::columns, K, BAcross> b;
  };

  /// Twice A * B^T: a sum that `set` must forget, then `set`, then `add`.
  __device__ static void compute(const int* a, const int* b, float* c) {
    const auto team = wl::block_team<Fragment::warps>();
    auto& tiles = poisoned(wl::dynamic_shared<shared>());
    const auto in_tile = tiles.a.fill(a);
    const auto right = wl::transposed(tiles.b.fill(b));
    wl::sync_for_mma(team);
    const auto left = [&] {
      if constexpr (A == form::registers) {
        return wl::packed_fragment<T, wl::fragment<Fragment::warps, Fragment::rows, K>>(team,
                                                                                        in_tile);
      } else {
        return in_tile;
      }
    }();
    const auto write = [&](Fragment twice) {
      twice.each(
          [&](float x, wl::cell at) { c[(at.row * Fragment::columns) + at.column] = x / 2; });
    };
    if constexpr (Carried) {
      wl::carried_accumulator<Fragment, T> sum(team);
      sum.add(left, right);
      write(sum.wait());  // It must not be added again.
      sum.add(left, right);
      team.sync();
      poisoned(tiles);
      write(sum.wait());
    } else {
      wl::accumulator<Fragment> sum(team);
      sum = Fragment(team, 7);
      sum.set(left, right);
      sum.add(left, right, wl::no_stage{});
      write(sum.wait());
    }
  }
};

template <class Product>
__global__ void multiply(const int* a, const int* b, float* c) {
  Product::compute(a, b, c);
}

void expect_exact(void (*kernel)(const int*, const int*, float*), size_t shared, int warps, int m,
                  int n, int k) {
  const auto a = random_ints(static_cast<size_t>(m) * k, -9, 9, n);
  const auto b = random_ints(static_cast<size_t>(n) * k, -9, 9, n + 1);
  const wl::buffer<float> c(static_cast<size_t>(m) * n);
  run(blocks(1, 32 * warps).shared(shared), kernel, wl::buffer<int>(a).data(),
      wl::buffer<int>(b).data(), c.data());
  EXPECT_TRUE(same_elements(c.to_host(), exact_product(a, b, k))) << m << " x " << n << " x " << k;
}

template <class T, class Fragment, int K, int Swizzle, form A, bool BAcross, bool Carried = false>
void check() {
  using tested = product<T, Fragment, K, Swizzle, A, BAcross, Carried>;
  SCOPED_TRACE(testing::Message() << "swizzle " << Swizzle << ", A " << int(A) << ", B "
                                  << BAcross);
  expect_exact(multiply<tested>, wl::dynamic_shared_bytes<typename tested::shared>, Fragment::warps,
               Fragment::rows, Fragment::columns, K);
}

/// The widths take the types and operand forms in turn.
template <int... I>
void check_widths(std::integer_sequence<int, I...>) {
  (check<std::conditional_t<I / 2 % 2 == 0, bfloat, __half>,
         wl::warpgroup_fragment<64, 8 * (I + 1)>, 16, 128, static_cast<form>(I % 3), I % 2 == 1>(),
   ...);
}

TEST_F(Products, EveryWidthFrom8To256) { check_widths(std::make_integer_sequence<int, 32>{}); }

template <class T, class Fragment, int Swizzle>
void check_forms() {
  check<T, Fragment, 80, Swizzle, form::plain, false>();
  check<T, Fragment, 80, Swizzle, form::transposed, true>();
  check<T, Fragment, 80, Swizzle, form::registers, Swizzle == 64>();
}

TEST_F(Products, WarpgroupInEverySwizzleAndOrder) {
  check_forms<bfloat, wl::warpgroup_fragment<128, 72>, 128>();
  check_forms<__half, wl::warpgroup_fragment<128, 40>, 64>();
  check_forms<bfloat, wl::warpgroup_fragment<64, 40>, 32>();
}

TEST_F(Products, WarpInEverySwizzleAndOrder) {
  check_forms<__half, wl::warp_fragment<32, 72>, 128>();
  check_forms<bfloat, wl::warp_fragment<48, 8>, 64>();
  check_forms<__half, wl::warp_fragment<16, 32>, 32>();
}

TEST_F(Products, ACarriedSumHasReadItsOperandsAndMissesNoStep) {
  check<__half, wl::warp_fragment<32, 72>, 80, 128, form::plain, false, true>();
  check<bfloat, wl::warp_fragment<48, 8>, 16, 64, form::transposed, true, true>();
  check<bfloat, wl::warp_fragment<16, 32>, 32, 32, form::registers, false, true>();
}

constexpr int width = 48;

/// Out go the row sums, the row maxima, and the matrix by way of a tile, in two pieces.
template <int Warps>
__global__ void handle(const float* in, float* sums, float* tops, bfloat* out) {
  using matrix = wl::fragment<Warps, 32 * Warps, width>;
  __shared__ wl::swizzled_tile<bfloat, 128, matrix::rows, 128> tile;
  const auto team = wl::block_team<Warps>();
  matrix values(team);
  values.each([&](float& x, wl::cell at) { x = in[(at.row * width) + at.column]; });
  const auto sum = values.reduce_rows(wl::plus{});
  const auto top = values.reduce_rows(wl::maximum{});
  for (int r = 0; r < matrix::own_rows; ++r) {
    sums[(values.row(r) * 4) + (threadIdx.x % 4)] = sum[r];
    tops[(values.row(r) * 4) + (threadIdx.x % 4)] = top[r];
  }
  poisoned(tile);
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    wl::pack<bfloat>(wl::column_piece<24>(values, i))
        .store(wl::submatrix<matrix::rows, 24>(tile, 0, 16 + (32 * i)));
  }
  team.sync();
  wl::for_each(team, matrix::rows * width,
               [&](int i) { out[i] = tile(i / width, 16 + (i % width) + (i % width / 24 * 8)); });
}

TEST_F(Fragments, ReduceRowsAndStoreToATile) {
  for (const int warps : {1, 4}) {
    const size_t rows = size_t{32} * warps;
    const auto in = converted<float>(random_ints(rows * width, -1000, -1, warps));
    const wl::buffer<float> sums(rows * 4);
    const wl::buffer<float> tops(rows * 4);
    const wl::buffer<bfloat> out(in.size());
    run(blocks(1, 32 * warps), warps == 1 ? handle<1> : handle<4>, wl::buffer<float>(in).data(),
        sums.data(), tops.data(), out.data());
    std::vector<float> want_sums;
    std::vector<float> want_tops;
    for (auto row = in.begin(); row != in.end(); row += width) {
      want_sums.insert(want_sums.end(), 4, std::accumulate(row, row + width, 0.0F));
      want_tops.insert(want_tops.end(), 4, *std::max_element(row, row + width));
    }
    EXPECT_TRUE(same_elements(sums.to_host(), want_sums));
    EXPECT_TRUE(same_elements(tops.to_host(), want_tops));
    EXPECT_TRUE(same_elements(out.to_host(), converted<bfloat>(in)));
  }
}

__global__ void keep_a_triangle(float* out) {
  wl::warpgroup_fragment<128, 72> values(wl::block_team<4>(), 1);
  values.mask([](int row) { return row - 20; }, -1);
  values.each([&](float x, wl::cell at) { out[(at.row * 72) + at.column] = x; });
}

TEST_F(Fragments, MaskEachRowFromItsOwnColumn) {
  std::vector<float> want(size_t{128} * 72);
  for (int i = 0; i < 128 * 72; ++i) want[i] = i % 72 < (i / 72) - 20 ? 1 : -1;
  const wl::buffer<float> out(want.size());
  run(blocks(1, 128), keep_a_triangle, out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

constexpr int pitch = 72;
constexpr int breadth = 64;

__global__ void add_one(const __half* in, __half* whole, __half* cut, int rows, int columns) {
  using matrix = wl::warpgroup_fragment<64, breadth>;
  const auto team = wl::block_team<4>();
  const wl::packed_fragment<__half, matrix> loaded(team, in, rows, columns, pitch);
  const matrix ones(team, 1);
  matrix values(team);
  values.each([&](float& x, wl::cell at) { x = loaded[at] + ones[at]; });
  wl::pack<__half>(values).store(whole, 64, breadth, pitch);
  wl::pack<__half>(values).store(cut, rows, columns, pitch);
}

TEST_F(Fragments, LoadAndStoreWithinBounds) {
  const auto in = random_ints(size_t{64} * pitch, -99, 99);
  const std::vector<__half> guard = converted<__half>(std::vector<int>(in.size(), 777));
  for (const auto& [rows, columns] :
       {std::pair{64, 64}, {99, 99}, {33, 64}, {7, 63}, {64, 1}, {0, 8}, {5, -3}}) {
    const wl::buffer<__half> whole(guard);
    const wl::buffer<__half> cut(guard);
    run(blocks(1, 128), add_one, wl::buffer<__half>(converted<__half>(in)).data(), whole.data(),
        cut.data(), rows, columns);
    std::vector<int> want_whole;
    std::vector<int> want_cut;
    for (int i = 0; i < 64 * pitch; ++i) {
      const bool valid = i / pitch < rows && i % pitch < std::min(columns, breadth);
      want_cut.push_back(valid ? in[i] + 1 : 777);
      want_whole.push_back(!valid && i % pitch < breadth ? 1 : want_cut.back());
    }
    EXPECT_TRUE(same_elements(converted<int>(whole.to_host()), want_whole))
        << rows << " x " << columns;
    EXPECT_TRUE(same_elements(converted<int>(cut.to_host()), want_cut)) << rows << " x " << columns;
  }
}

}  // namespace
