// Attention against its definition in double precision.
#include <warpline/kernels/attention.cuh>

#include "support/guarded.cuh"
#include "support/matrices.cuh"

namespace {

namespace attention = wl::kernels::attention;

using Attention = tensor_test;
using AttentionPlans = hopper_sized_test;
using bfloat = __nv_bfloat16;
using attention::problem;
using attention::tensor;

template <class T>
using forward = void (*)(tensor<const T>, tensor<const T>, tensor<const T>, tensor<T>, float*,
                         const problem&, cudaStream_t);

template <class T>
__host__ __device__ int64_t offset(tensor<T> t, int batch, int head, int row) {
  return (batch * t.batch_stride) + (head * t.head_stride) + (row * t.row_stride);
}

/// One thread for each query, which writes `head_size` outputs and then its log-sum-exp.
template <class T>
__global__ void reference(tensor<const T> q, tensor<const T> k, tensor<const T> v, problem p,
                          double* results) {
  wl::for_each(cg::this_grid(), p.batches * p.heads * p.queries, [&](int i) {
    const int query = i % p.queries;
    const int head = i / p.queries % p.heads;
    const int batch = i / p.queries / p.heads;
    const int kv_head = head * p.kv_heads / p.heads;
    const int keys = p.causal ? min(p.keys, query + 1) : p.keys;
    const auto score = [&](int key) {
      double sum = 0;
      for (int d = 0; d < p.head_size; ++d)
        sum += wl::convert<double>(q.data[offset(q, batch, head, query) + d]) *
               wl::convert<double>(k.data[offset(k, batch, kv_head, key) + d]);
      return sum * p.scale;
    };
    double top = -HUGE_VAL;
    for (int key = 0; key < keys; ++key) top = fmax(top, score(key));
    double sums[128] = {};
    double total = 0;
    for (int key = 0; key < keys; ++key) {
      const double weight = exp(score(key) - top);
      total += weight;
      for (int d = 0; d < p.head_size; ++d)
        sums[d] += weight * wl::convert<double>(v.data[offset(v, batch, kv_head, key) + d]);
    }
    double* const own = results + (int64_t{i} * (p.head_size + 1));
    for (int d = 0; d < p.head_size; ++d) own[d] = keys == 0 ? 0 : sums[d] / total;
    own[p.head_size] = top + log(total);
  });
}

/// Random rows with NaN beyond the last and beside each, as [batch, head, row] or [batch, row,
/// head].
template <class T>
struct array {
  tensor<T> view;
  guarded<T> memory;

  array(const problem& p, int heads, int rows, bool rows_first, unsigned seed)
      : view(strides(p.head_size + 8, heads, rows + 3, rows_first)),
        memory(values(p, heads, seed == 0 ? 0 : rows, seed), 0) {
    view.data = memory.data();
  }

  tensor<const T> input() const {
    return {view.data, view.batch_stride, view.head_stride, view.row_stride};
  }

  static tensor<T> strides(int64_t size, int heads, int rows, bool rows_first) {
    return {nullptr, size * heads * rows, rows_first ? size : size * rows,
            rows_first ? size * heads : size};
  }

  std::vector<T> values(const problem& p, int heads, int rows, unsigned seed) const {
    std::vector<T> all(p.batches * view.batch_stride, guarded<T>::pattern());
    const auto drawn = converted<T>(random_floats(all.size(), -1, 1, seed));
    for (int i = 0; i < p.batches * heads * rows; ++i) {
      const int64_t at = offset(view, i / rows / heads, i / rows % heads, i % rows);
      std::copy_n(drawn.begin() + at, p.head_size, all.begin() + at);
    }
    return all;
  }
};

template <class T>
void check(const problem& p, bool rows_first = false, forward<T> attend = attention::forward<T>) {
  SCOPED_TRACE(testing::Message() << p.queries << " queries, " << p.keys << " keys, size "
                                  << p.head_size << ", causal " << p.causal << ", scale "
                                  << p.scale);
  const array<T> q(p, p.heads, p.queries, rows_first, 1);
  const array<T> k(p, p.kv_heads, p.keys, rows_first, 2);
  const array<T> v(p, p.kv_heads, p.keys, !rows_first, 3);
  const array<T> out(p, p.heads, p.queries, rows_first, 0);
  const int rows = p.batches * p.heads * p.queries;
  const guarded<float> logarithms(rows, 1);
  const wl::buffer<double> exact(static_cast<size_t>(rows) * (p.head_size + 1));
  run(wl::config().block(32).fill_device(), reference<T>, q.input(), k.input(), v.input(), p,
      exact.data());
  attend(q.input(), k.input(), v.input(), out.view, logarithms.data(), p, nullptr);

  std::vector<T> got = out.memory.to_host();
  const std::vector<float> got_logarithms = logarithms.to_host();
  const std::vector<double> want = exact.to_host();
  // The weights and the output are each rounded once, and no value exceeds 1.
  const double tolerance = std::is_same_v<T, bfloat> ? 0x1p-7 : 0x1p-10;
  for (int i = 0; i < rows; ++i) {
    T* const row =
        &got[offset(out.view, i / p.queries / p.heads, i / p.queries % p.heads, i % p.queries)];
    const double* const right = &want[static_cast<size_t>(i) * (p.head_size + 1)];
    for (int d = 0; d < p.head_size; ++d) {
      ASSERT_NEAR(wl::convert<double>(row[d]), right[d], tolerance)
          << "row " << i << ", element " << d;
      row[d] = guarded<T>::pattern();
    }
    if (p.keys == 0) {
      ASSERT_EQ(got_logarithms[i], -INFINITY);
    } else {
      ASSERT_NEAR(got_logarithms[i], right[p.head_size], 1e-4 * (1 + p.scale)) << "row " << i;
    }
  }
  EXPECT_TRUE(same_elements(got, std::vector<T>(got.size(), guarded<T>::pattern())))
      << "written between the rows";
}

template <class T>
void check_lengths(int size) {
  for (const int length : {1, 63, 65, 191, 193, 1024}) {
    if (light() && length != 193) continue;
    for (const bool causal : {false, true})
      check<T>({2, 2, 2, length, length, size, causal, 0.5F}, causal);
  }
}

TEST_F(Attention, RaggedLengthsWithNanBeyond) {
  for (const int size : {64, 128}) {
    check_lengths<bfloat>(size);
    check_lengths<__half>(size);
  }
}

TEST_F(Attention, GroupedHeadsAndUnequalLengths) {
  for (const int size : {64, 128}) {
    for (const bool causal : {false, true}) {
      check<bfloat>({2, 6, 2, 5, 300, size, causal, 0.125F});
      check<__half>({1, 3, 1, 600, 130, size, causal, 0.125F}, true);
      check<__half>({1, 1, 1, 70, 0, size, causal, 1});
      check<__half>({1, 1, 1, 0, 70, size, causal, 1});
    }
  }
}

TEST_F(Attention, ScoresThatKeepRising) {
  for (const int size : {64, 128}) {
    for (const float scale : {2.0F, 50.0F})
      check<__half>({1, 1, 1, 200, light() ? 400 : 1500, size, false, scale});
  }
}

TEST_F(Attention, ManyTilesForEachBlock) {
  if (light()) GTEST_SKIP() << "too slow under a sanitizer";
  for (const int size : {64, 128}) {
    for (const bool causal : {false, true}) check<bfloat>({7, 24, 8, 390, 390, size, causal, 0.3F});
  }
}

TEST_F(Attention, WithinTheSharedMemoryOfAmpereChips) {
  if (wl::has_wgmma()) GTEST_SKIP() << "a build for sm_90a has only Hopper's kernel";
  for (const char* chip : {"A100", "sm_86"}) {
    SCOPED_TRACE(chip);
    const wl::shared_limit limit(wl::facts(chip).shared_per_block);
    check_lengths<bfloat>(128);
    for (const int size : {64, 128}) {
      check<__half>({2, 6, 2, 130, 300, size, true, 50}, true);
      check<__half>({1, 3, 1, 300, 33, size, false, 0.125F});
      check<__half>({1, 1, 1, 70, 0, size, true, 1});
    }
  }
}

TEST_F(Attention, CompiledForOneHeadSize) {
  check<bfloat>({1, 2, 1, 100, 200, 64, false, 0.5F}, false, attention::forward<bfloat, 64>);
  const problem other{1, 1, 1, 8, 8, 128, false, 1};
  EXPECT_TRUE(
      refuses([&] { attention::forward<bfloat, 64>({}, {}, {}, {}, nullptr, other, nullptr); },
              {"head_size is 128", "64"}));
}

TEST_F(AttentionPlans, WithTheOtherOverlaps) {
  check<bfloat>({2, 2, 1, 500, 500, 128, true, 0.5F}, false,
                attention::forward_by<attention::plan<bfloat, 128, true, false>, bfloat>);
}

TEST_F(Attention, RefusesBadArgumentsAndLeavesTheOutputAlone) {
  const problem good{1, 4, 2, 8, 8, 64, false, 1};
  const array<__half> in(good, 4, 8, false, 1);
  const array<__half> out(good, 4, 8, false, 0);
  const auto with = [&](auto change) {
    return [&, change] {
      problem p = good;
      tensor<const __half> k = in.input();
      change(p, k);
      attention::forward(in.input(), k, in.input(), out.view, nullptr, p, nullptr);
    };
  };
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.head_size = 60; }),
                      {"head_size is 60", "multiple of 8"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.kv_heads = 3; }), {"kv_heads is 3", "4 heads"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.keys = -1; }), {"-1 keys"}));
  EXPECT_TRUE(refuses(with([](auto& p, auto&) { p.scale = 0; }), {"scale is 0"}));
  EXPECT_TRUE(refuses(with([](auto&, auto& k) { k.row_stride = 68; }),
                      {"k has a row stride of 68", "16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto&, auto& k) { ++k.data; }), {"k must be aligned to 16 bytes"}));
  EXPECT_TRUE(refuses(with([](auto&, auto& k) { k.data = nullptr; }), {"k is null"}));
  const std::vector<__half> left = out.memory.to_host();
  EXPECT_TRUE(same_elements(left, std::vector(left.size(), guarded<__half>::pattern())));
}

}  // namespace
