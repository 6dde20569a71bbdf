// The top k of each row, against a sort on the host.
#include <cmath>
#include <limits>

#include <warpline/kernels/top_k.cuh>

#include "support/green_context.cuh"
#include "support/guarded.cuh"

namespace {

namespace top_k = wl::kernels::top_k;

class TopK : public gpu_test {};

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinite = std::numeric_limits<float>::infinity();

struct extents {
  int rows;
  int columns;
  int k;
  int gap = 0;     // The elements between rows.
  int offset = 0;  // Those before the first row in its 16 bytes.

  int64_t pitch() const { return columns + gap; }
  size_t elements() const { return ((rows - 1) * pitch()) + columns; }
};

std::ostream& operator<<(std::ostream& out, const extents& e) {
  return out << e.k << " of " << e.rows << " x " << e.columns << ", gap " << e.gap << ", offset "
             << e.offset;
}

/// Whether `a` is less than `b`, with NaN greatest and -0 below +0.
template <class T>
bool is_less(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a < b;
  } else {
    const auto x = wl::convert<double>(a);
    const auto y = wl::convert<double>(b);
    if (std::isnan(x) || std::isnan(y)) return !std::isnan(x);
    return x < y || (x == y && std::signbit(x) && !std::signbit(y));
  }
}

template <bool Largest, class T>
std::vector<int> best_columns(const T* row, int columns, int k) {
  std::vector<int> order(columns);
  std::iota(order.begin(), order.end(), 0);
  const auto comes_first = [row](int a, int b) {
    if (is_less(row[a], row[b])) return !Largest;
    return is_less(row[b], row[a]) ? Largest : a < b;
  };
  std::nth_element(order.begin(), order.begin() + k - 1, order.end(), comes_first);
  order.resize(k);
  std::sort(order.begin(), order.end(), comes_first);
  return order;
}

/// One problem on the GPU, between guards, and its result from the host.
template <bool Largest, class T, class Index = int>
class selection {
 public:
  selection(const extents& e, const std::vector<T>& x)
      : e_(e),
        in_(x, e.offset),
        values_(size_t{1} * e.rows * e.k, 1),
        indices_(size_t{1} * e.rows * e.k, 1) {
    for (int row = 0; row < e.rows; ++row) {
      const T* const first = x.data() + (row * e.pitch());
      for (const int column : best_columns<Largest>(first, e.columns, e.k)) {
        want_values_.push_back(first[column]);
        want_indices_.push_back(column);
      }
    }
  }

  size_t scratch_bytes() const { return top_k::scratch_bytes<T>(e_.rows, e_.columns, e_.k); }

  void enqueue(void* scratch, cudaStream_t s) const {
    const auto call = [&](auto select) {
      select(in_.data(), e_.rows, e_.columns, e_.pitch(), e_.k, values_.data(), indices_.data(),
             scratch, scratch_bytes(), s);
    };
    if constexpr (Largest) {
      call(top_k::largest<T, Index>);
    } else {
      call(top_k::smallest<T, Index>);
    }
  }

  /// The scratch starts as bytes of 0xff, which are the best keys.
  void check(cudaStream_t s = nullptr) const {
    const guarded<unsigned char> scratch(scratch_bytes(), 0);
    wl::synchronize();
    enqueue(scratch.data(), s);
    wl::synchronize(s);
    expect_result();
    scratch.to_host();
  }

  /// With a plan that the cost model may choose only for far more data, or on another GPU.
  void check(const top_k::detail::plan& chosen) const {
    const top_k::detail::tree_scratch<T> trees(chosen, e_.rows, e_.columns);
    const guarded<unsigned char> scratch(trees.layout.bytes(), 0);
    const top_k::detail::problem<T> p{in_.data(),
                                      static_cast<unsigned>(e_.rows),
                                      e_.columns,
                                      e_.pitch(),
                                      e_.k,
                                      values_.data(),
                                      indices_.data(),
                                      sizeof(Index) == 8};
    top_k::detail::launch<top_k::detail::order<T, Largest>>(p, chosen,
                                                            trees.over(p, scratch.data()), nullptr);
    expect_result();
    scratch.to_host();
  }

  /// It also spoils the result, for the next run.
  void expect_result() const {
    EXPECT_TRUE(same_elements(indices_.to_host(), want_indices_)) << e_;
    EXPECT_TRUE(same_elements(values_.to_host(), want_values_)) << e_;
    wl::check(cudaMemset(indices_.data(), 0xff, want_indices_.size() * sizeof(Index)));
    wl::check(cudaMemset(values_.data(), 0xff, want_values_.size() * sizeof(T)));
    wl::synchronize();
  }

 private:
  extents e_;
  guarded<T> in_;
  guarded<T> values_;
  guarded<Index> indices_;
  std::vector<T> want_values_;
  std::vector<Index> want_indices_;
};

template <class T>
T with_bits(uint64_t bits) {
  T x;
  std::memcpy(static_cast<void*>(&x), &bits, sizeof(T));
  return x;
}

enum class content : unsigned char {
  any_bits,  // NaNs of both signs and many payloads among them.
  normal,
  equal,
  last_bit,
  ascending,
  descending,
  extremes,  // Few values, with many ties: zeros, infinities, NaNs and the ends of the integers.
  clusters,  // Nested ones, each of which takes another round of bins.
  periodic,  // The best lie in few runs, which a sample would miss.
};

constexpr content every_content[] = {content::any_bits, content::normal,    content::equal,
                                     content::last_bit, content::ascending, content::descending,
                                     content::extremes, content::clusters,  content::periodic};

/// The gaps between rows hold values like the rows', so that reading one spoils the result.
template <class T>
std::vector<T> filled(const extents& e, content kind) {
  constexpr int width = 8 * sizeof(T);
  constexpr uint64_t sign = uint64_t{1} << (width - 1);
  constexpr uint64_t middle = sign / 4;
  const T far = std::is_integral_v<T> ? with_bits<T>(1) : wl::convert<T>(infinite);
  uint64_t far_bits = 0;
  std::memcpy(&far_bits, static_cast<const void*>(&far), sizeof(T));
  const uint64_t extremes[] = {0,       sign, sign - 1, ~uint64_t{0}, far_bits, far_bits | sign,
                               sign + 1};
  std::mt19937_64 engine(e.columns + e.k);
  std::normal_distribution<float> draw;
  std::vector<T> x(e.elements());
  for (size_t i = 0; i < x.size(); ++i) {
    const uint64_t bits = engine();
    const uint64_t step = i % e.pitch() / (width == 16 ? 1 + (e.columns / 8000) : 1);
    x[i] = [&] {
      switch (kind) {
        case content::any_bits:
          return with_bits<T>(bits);
        case content::normal:
          return wl::convert<T>((100 * draw(engine)) + (std::is_unsigned_v<T> ? 1000 : 0));
        case content::equal:
          return with_bits<T>(extremes[i / e.pitch() % 7]);
        case content::last_bit:
          return with_bits<T>(middle + (bits & 1));
        case content::ascending:
          return with_bits<T>(middle + step);
        case content::descending:
          return with_bits<T>(middle - step);
        case content::extremes:  // Some are rare, so that they are fewer than k.
          return with_bits<T>(extremes[(bits % 499 < 7 ? bits % 499 : i / e.pitch()) % 7]);
        case content::clusters:
          return with_bits<T>(middle +
                              (bits % 97 == 0 ? middle >> (bits % (width - 2)) : bits % 5));
        default:
          return with_bits<T>(middle + (i % 4099 < 64 ? 256 : 0) + (bits % 256));
      }
    }();
  }
  return x;
}

/// They take every method: a few lanes, a warp, a block, and trees of one and of several levels.
template <bool Largest, class T, class Index>
void check_type() {
  for (const extents e : {extents{37, 7, 7, 2, 1}, extents{19, 100, 9, 1, 1}, extents{9, 256, 40},
                          extents{9, 701, 5, 0, 1}, extents{7, 3001, 700, 2, 1},
                          extents{3, 40'003, 33, 4, 1}, extents{1, 300'001, 2048, 0, 1}}) {
    for (const content kind : every_content) {
      SCOPED_TRACE(static_cast<int>(kind));
      if (e.columns < 100'000 || (!light() && kind <= content::normal))
        selection<Largest, T, Index>(e, filled<T>(e, kind)).check();
    }
  }
}

TEST_F(TopK, LargestFloats) { check_type<true, float, int>(); }
TEST_F(TopK, SmallestFloats) { check_type<false, float, int64_t>(); }
TEST_F(TopK, LargestBfloat16) { check_type<true, __nv_bfloat16, int64_t>(); }
TEST_F(TopK, SmallestHalves) { check_type<false, __half, int>(); }
TEST_F(TopK, SmallestDoubles) { check_type<false, double, unsigned>(); }
TEST_F(TopK, LargestInt64) { check_type<true, int64_t, int64_t>(); }
TEST_F(TopK, LargestInt32) { check_type<true, int, int>(); }
TEST_F(TopK, SmallestUnsigned) { check_type<false, unsigned, uint64_t>(); }

/// The indices that one row gives. At `stride` above 1, `filler` lies between its elements.
template <bool Largest>
std::vector<int> indices_of(const std::vector<float>& row, int k, int stride, float filler) {
  std::vector<float> spread(row.size() * stride, filler);
  for (size_t i = 0; i < row.size(); ++i) spread[i * stride] = row[i];
  const auto columns = static_cast<int64_t>(spread.size());
  const wl::buffer<float> in(spread);
  const wl::buffer<float> values(k);
  const wl::buffer<int> indices(k);
  const wl::buffer<char> scratch(top_k::scratch_bytes<float>(1, columns, k));
  (Largest ? top_k::largest<float, int>
           : top_k::smallest<float, int>)(in.data(), 1, columns, columns, k, values.data(),
                                          indices.data(), scratch.data(), scratch.size(), nullptr);
  auto got = indices.to_host();
  const auto got_values = values.to_host();
  for (int i = 0; i < k; ++i) {
    EXPECT_TRUE(same_bits(got_values[i], spread.at(got[i])));
    got[i] = got[i] % stride == 0 ? got[i] / stride : -1;
  }
  return got;
}

TEST_F(TopK, TiesAndOrder) {
  const auto other_nan = with_bits<float>(0xffc01234);
  for (const int stride : {1, 301, 70'001}) {
    SCOPED_TRACE(stride);
    EXPECT_EQ(indices_of<true>({5, 7, 7, not_a_number, 7}, 3, stride, -9), (std::vector{3, 1, 2}));
    EXPECT_EQ(indices_of<true>({-0.0F, other_nan, 0, infinite, not_a_number}, 5, stride, -9),
              (std::vector{1, 4, 3, 2, 0}));
    EXPECT_EQ(indices_of<false>({other_nan, 0, infinite, -0.0F, 0}, 4, stride, not_a_number),
              (std::vector{3, 1, 4, 2}));
    EXPECT_EQ(indices_of<false>({other_nan, 1}, 2, stride, not_a_number), (std::vector{1, 0}));
  }
}

TEST_F(TopK, PaddingIsNeverChosen) {
  for (const extents e : {extents{5, 33, 33, 0, 1}, extents{5, 259, 259, 0, 3},
                          extents{5, 2047, 2047, 2, 1}, extents{5, 90'001, 100, 0, 3}}) {
    selection<true, float>(e, std::vector(e.elements(), -infinite)).check();
    selection<false, float>(e, std::vector(e.elements(), not_a_number)).check();
    selection<true, int>(e, std::vector(e.elements(), std::numeric_limits<int>::min())).check();
    selection<true, int>(e, std::vector(e.elements(), std::numeric_limits<int>::max())).check();
    selection<false, unsigned>(e, std::vector(e.elements(), ~0U)).check();
  }
}

TEST_F(TopK, SizesAroundEveryLimit) {
  unsigned draw = 0;
  for (int size = 1; size <= (light() ? 2048 : 65'536); size *= 2) {
    for (const int columns : {std::max(size - 1, 1), size, size + 1, size + (size / 2)}) {
      const int most = std::min(columns, top_k::max_k);
      for (const int k : {1, 1 + static_cast<int>(mix(++draw) % most), most}) {
        const extents e{size < 512 ? 35 : 2, columns, k, static_cast<int>(mix(++draw) % 3),
                        static_cast<int>(mix(++draw) % 4)};
        selection<true, float>(e, filled<float>(e, every_content[mix(++draw) % 9])).check();
      }
    }
  }
}

template <bool Largest, class T>
void check_every_plan(const extents& e) {
  int deepest = 0;
  for (const content kind : {content::any_bits, content::ascending, content::extremes}) {
    const selection<Largest, T> problem(e, filled<T>(e, kind));
    for (const int threads : {32, 96, 1024}) {
      for (int bits = sizeof(T) == 8 ? 2 : 3; bits <= 8; bits += light() ? 3 : 1) {
        for (const bool fused : {false, true}) {
          const auto chosen = top_k::detail::plan_with<T>(e.columns, e.k, threads, bits, fused);
          SCOPED_TRACE(testing::Message() << threads << " threads, " << bits << " bits, " << fused);
          if (chosen.threads > 0) problem.check(chosen);
          deepest = std::max(deepest, chosen.top);
        }
      }
    }
  }
  EXPECT_GE(deepest, 3);
}

TEST_F(TopK, EveryPlanGivesTheSameResult) {
  check_every_plan<true, float>({2, 100'003, 2, 2, 3});
  check_every_plan<true, __nv_bfloat16>({2, 80'001, 70, 2, 7});
  check_every_plan<false, double>({2, 40'001, 20, 0, 1});
}

TEST_F(TopK, WorstCasesAreExactInEveryRun) {
  const extents e{1, light() ? 100'003 : 1'000'003, 1024};
  for (const content kind : every_content) {
    SCOPED_TRACE(static_cast<int>(kind));
    const selection<true, float> problem(e, filled<float>(e, kind));
    for (int i = 0; i < 3; ++i) problem.check();
  }
}

TEST_F(TopK, ManyRows) {
  for (const extents e : {extents{light() ? 999 : 1 << 20, 3, 2},
                          extents{repetitions(3000), 600, 9}, extents{repetitions(600), 5001, 12}})
    selection<true, float>(e, filled<float>(e, content::normal)).check();
}

TEST_F(TopK, CallsShareAScratchInAGraph) {
  const extents e{3, 200'001, 300};
  const selection<true, float> first(e, filled<float>(e, content::normal));
  const selection<false, float> second(e, filled<float>(e, content::any_bits));
  const wl::buffer<char> scratch(first.scratch_bytes());
  const graph both([&](cudaStream_t s) {
    first.enqueue(scratch.data(), s);
    second.enqueue(scratch.data(), s);
  });
  wl::synchronize();
  both.replay(repetitions(20));
  first.expect_result();
  second.expect_result();
}

TEST_F(TopK, RunsInAGreenContext) {
  const green_context part(16);
  const extents e{40, light() ? 40'000 : 70'000, 1500};
  selection<true, float>(e, filled<float>(e, content::normal)).check(part.stream());
}

/// The last of every `Step` columns is positive, and grows along the row. No other is.
template <int64_t Pitch, int64_t Step>
struct planted {
  int* x;
  __device__ void operator()(int64_t i) const {
    const int64_t column = i % Pitch;
    x[i] = column % Step == Step - 1 ? static_cast<int>((column / Step) + (i / Pitch) + 1)
                                     : -static_cast<int>(mix(static_cast<unsigned>(i)) / 2);
  }
};

/// A row has 2^32 bytes, and the last starts past element 2^31.
TEST_F(TopK, HugeRows) {
  constexpr int64_t rows = 3;
  constexpr int64_t columns = 1 << 30;
  constexpr int64_t pitch = columns + 1;
  constexpr int64_t k = top_k::max_k;
  constexpr int64_t step = columns / k;
  if (!has_room_for(16)) GTEST_SKIP() << "needs 16 GiB";
  const wl::buffer<int> in(rows * pitch);
  on_gpu(rows * pitch, planted<pitch, step>{in.data()});
  const guarded<int> values(rows * k, 0);
  const guarded<int64_t> indices(rows * k, 0);
  const wl::buffer<char> scratch(top_k::scratch_bytes<int>(rows, columns, k));
  top_k::largest(in.data(), rows, columns, pitch, k, values.data(), indices.data(), scratch.data(),
                 scratch.size(), nullptr);
  std::vector<int> want_values;
  std::vector<int64_t> want_indices;
  for (int64_t i = 0; i < rows * k; ++i) {
    want_values.push_back(static_cast<int>(k - (i % k) + (i / k)));
    want_indices.push_back(columns - 1 - (i % k * step));
  }
  EXPECT_TRUE(same_elements(values.to_host(), want_values));
  EXPECT_TRUE(same_elements(indices.to_host(), want_indices));
}

template <class T>
void check_scratch_sizes() {
  for (const int64_t rows : {1, 200, 1 << 20}) {
    for (int64_t columns = 1 << 30; columns > 0; columns = columns * 5 / 7) {
      for (const int64_t k : {1, 20, 300, 1024, 1700, 2048}) {
        if (k > columns || rows * columns > int64_t{1} << 38) continue;
        EXPECT_LE(top_k::scratch_bytes<T>(rows, columns, k), rows * columns * sizeof(T) / 2)
            << k << " of " << rows << " x " << columns;
        EXPECT_EQ(top_k::detail::checked_plan<T>(rows, columns, k).threads > 0, columns > 256);
      }
    }
  }
}

TEST_F(TopK, EveryShapeHasAPlanWithASmallScratch) {
  check_scratch_sizes<__half>();
  check_scratch_sizes<float>();
  check_scratch_sizes<double>();
}

TEST_F(TopK, RefusesBeforeWriting) {
  constexpr int64_t n = 100'000;
  const wl::buffer<float> in(n);
  const guarded<float> values(8, 0);
  const guarded<int> indices(8, 0);
  const wl::buffer<char> scratch(top_k::scratch_bytes<float>(1, n, 8));
  const auto with_shape = [&](int64_t rows, int64_t columns, int64_t pitch, int64_t k) {
    return [&, rows, columns, pitch, k] {
      top_k::largest(in.data(), rows, columns, pitch, k, values.data(), indices.data(),
                     scratch.data(), scratch.size(), nullptr);
    };
  };
  const auto with_memory = [&](float* to, int* to_indices, size_t bytes) {
    return [&, to, to_indices, bytes] {
      top_k::smallest(in.data(), 1, n, n, 8, to, to_indices, scratch.data(), bytes, nullptr);
    };
  };
  EXPECT_TRUE(refuses(with_shape(1, 5, 5, 6), {"k is 6", "5 columns"}));
  EXPECT_TRUE(refuses(with_shape(1, 5, 5, -1), {"k is -1"}));
  EXPECT_TRUE(refuses(with_shape(1, n, n, 2049), {"k is 2049", "2048"}));
  EXPECT_TRUE(refuses(with_shape(1, n, n, (int64_t{1} << 32) + 1), {"k is 4294967297"}));
  EXPECT_TRUE(refuses(with_shape(-1, 5, 5, 1), {"rows is -1"}));
  EXPECT_TRUE(refuses(with_shape(1, (1 << 30) + 1, 1 << 30, 1), {"columns is", "2^30"}));
  EXPECT_TRUE(refuses(with_shape(2, 5, 4, 1), {"pitch of 4"}));
  EXPECT_TRUE(refuses(with_memory(values.data(), indices.data(), scratch.size() - 1), {"scratch"}));
  EXPECT_TRUE(refuses(with_memory(values.data(), nullptr, scratch.size()), {"indices is null"}));
  EXPECT_TRUE(refuses(with_memory(in.data(), indices.data(), scratch.size()), {"in and values"}));
  with_shape(1, n, n, 0)();
  with_shape(0, n, n, 8)();
  with_shape(3, 0, 0, 0)();
  EXPECT_TRUE(same_elements(values.to_host(), std::vector(8, guarded<float>::pattern())));
  EXPECT_TRUE(same_elements(indices.to_host(), std::vector(8, -1)));
}

}  // namespace
