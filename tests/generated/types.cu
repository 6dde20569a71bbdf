// Every operator over every type that has it, against plain loops on the host.
#include "generated/types.cuh"
#include "support/test.cuh"

namespace {

using Types = gpu_test;
using namespace types;

template <class T, class... Set>
constexpr bool is_among = (std::is_same_v<T, Set> || ...);
template <class T>
constexpr bool is_pair = is_among<T, __half2, __nv_bfloat162>;
template <class T>
constexpr bool is_real = is_among<T, __half, __nv_bfloat16, float, double>;

template <class T>
T draw(std::mt19937_64& engine) {
  if constexpr (is_pair<T>) {
    using half = decltype(T::x);
    const half first = draw<half>(engine);
    return T(first, draw<half>(engine));
  } else if constexpr (is_real<T>) {
    return wl::convert<T>(static_cast<float>(engine() % 201) - 100);  // Floats sum these exactly.
  } else if constexpr (std::is_same_v<T, bool>) {
    return engine() % 2 == 0;
  } else if constexpr (std::is_class_v<T>) {
    return T(static_cast<unsigned>(engine()));
  } else {
    const unsigned __int128 high = engine();
    return static_cast<T>((high << 64) | engine());
  }
}

template <class T>
bool equal(const T& a, const T& b) {
  if constexpr (is_pair<T> || is_real<T>) {
    return std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(&b), sizeof(T)) == 0;
  } else {
    return !(a < b) && !(b < a);
  }
}
template <class T>
bool equal(const wl::indexed<T>& a, const wl::indexed<T>& b) {
  return equal(a.value, b.value) && a.index == b.index;
}

/// For elements of a `std::vector<bool>` too.
template <class T>
bool same(const T& a, const T& b) {
  return equal(a, b);
}

template <class T>
bool is_below(const T& a, const T& b) {
  if constexpr (is_real<T>) {
    return wl::convert<double>(a) < wl::convert<double>(b);
  } else {
    return a < b;
  }
}

/// What `Op` means for the values from `first` up to `last`.
template <class Op, class T>
T reference(const std::vector<T>& x, size_t first, size_t last) {
  const auto begin = x.begin() + static_cast<int64_t>(first);
  const auto end = x.begin() + static_cast<int64_t>(last);
  const auto fold = [&](auto combine) {
    T total = *begin;
    for (auto at = begin + 1; at != end; ++at)
      total = static_cast<T>(combine(total, static_cast<T>(*at)));
    return total;
  };
  if constexpr (is_pair<T>) {
    std::vector<decltype(T::x)> low;
    std::vector<decltype(T::x)> high;
    for (const T& both : x) low.push_back(both.x), high.push_back(both.y);
    return T(reference<Op>(low, first, last), reference<Op>(high, first, last));
  } else if constexpr (is_among<Op, wl::arg_minimum, wl::arg_maximum>) {
    return fold([](const T& a, const T& b) {
      return (std::is_same_v<Op, wl::arg_minimum> ? is_below(b.value, a.value)
                                                  : is_below(a.value, b.value))
                 ? b
                 : a;
    });
  } else if constexpr (is_among<Op, wl::minimum, wl::minimum_number>) {
    return fold([](const T& a, const T& b) { return is_below(b, a) ? b : a; });
  } else if constexpr (is_among<Op, wl::maximum, wl::maximum_number>) {
    return fold([](const T& a, const T& b) { return is_below(a, b) ? b : a; });
  } else if constexpr (std::is_same_v<Op, wl::bit_and>) {
    return fold(std::bit_and<>{});
  } else if constexpr (std::is_same_v<Op, wl::bit_or>) {
    return fold(std::bit_or<>{});
  } else if constexpr (std::is_same_v<Op, wl::bit_xor>) {
    return fold(std::bit_xor<>{});
  } else if constexpr (is_real<T>) {
    return wl::convert<T>(std::accumulate(
        begin, end, 0.0, [](double sum, T v) { return sum + wl::convert<double>(v); }));
  } else if constexpr (std::is_class_v<T>) {
    return fold(std::plus<>{});
  } else {
    return fold([](T a, T b) {
      return static_cast<unsigned __int128>(a) + static_cast<unsigned __int128>(b);
    });
  }
}

constexpr unsigned with_data = 70;

template <class T, class Op>
__global__ void reduce_and_scan(const T* in, T* out) {
  const auto block = cg::this_thread_block();
  const T x = in[threadIdx.x];
  T* const own = out + (3 * threadIdx.x);
  own[0] = wl::reduce(wl::first_n(block, with_data), x, Op{});
  own[1] = wl::inclusive_scan(block, x, Op{});
  if (threadIdx.x < 64) own[2] = wl::reduce(cg::tiled_partition<32>(block), x, Op{});
}

template <class Op, class T>
void expect_operator(const std::vector<T>& x) {
  SCOPED_TRACE(__PRETTY_FUNCTION__);
  const wl::buffer<T> in(x);
  const wl::buffer<T> out(3 * x.size());
  for (const unsigned threads : {77U, 96U}) {
    run(blocks(1, threads), reduce_and_scan<T, Op>, in.data(), out.data());
    const std::vector<T> got = out.to_host();
    for (size_t t = 0; t < threads; ++t) {
      ASSERT_TRUE(same<T>(got[3 * t], reference<Op>(x, 0, with_data))) << "block, thread " << t;
      ASSERT_TRUE(same<T>(got[(3 * t) + 1], reference<Op>(x, 0, t + 1))) << "scan, thread " << t;
      ASSERT_TRUE(t >= 64 ||
                  same<T>(got[(3 * t) + 2], reference<Op>(x, t / 32 * 32, (t / 32 * 32) + 32)))
          << "warp, thread " << t;
    }
  }
}

template <class T>
std::vector<T> draw_many(size_t count) {
  std::mt19937_64 engine(sizeof(T));
  std::vector<T> x;
  while (x.size() < count) x.push_back(draw<T>(engine));
  return x;
}

constexpr auto plain = [](auto type, auto op) {
  expect_operator<decltype(op)>(draw_many<typename decltype(type)::type>(96));
};

constexpr auto with_index = [](auto type, auto op) {
  using T = typename decltype(type)::type;
  std::vector<wl::indexed<T>> x;
  for (const auto& value : draw_many<T>(96)) x.emplace_back(value, static_cast<int>(x.size()));
  expect_operator<decltype(op)>(x);
};

template <class Some>
void expect_every_operator(Some some) {
  each_combination(some, sums{}, plain);
  each_combination(some, extremes{}, plain);
  each_combination(some, bitwise{}, plain);
  each_combination(some, arg_extremes{}, with_index);
}

TEST_F(Types, EveryOperatorOnEveryInteger) { expect_every_operator(integers{}); }
TEST_F(Types, EveryOperatorOnOddAndOverAlignedTypes) { expect_every_operator(users{}); }

TEST_F(Types, EveryOperatorOnEveryFloat) {
  each_combination(floats{}, sums{}, plain);
  each_combination(floats{}, extremes{}, plain);
  each_combination(floats{}, arg_extremes{}, with_index);
}

TEST_F(Types, PairsGoHalfByHalf) {
  each_combination(pairs{}, sums{}, plain);
  each_combination(pairs{}, extremes{}, plain);
}

constexpr size_t results = 8;

/// Four blocks of 96 threads.
template <class T, class Op>
__global__ void on_other_groups(const T* in, T* out, wl::grid_scratch<T>* global) {
  __shared__ wl::scratch<T> placed;
  __shared__ wl::cluster_scratch<T> for_cluster;
  const auto grid = cg::this_grid();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const T x = in[grid.thread_rank()];
  T* const own = out + (results * grid.thread_rank());
  own[0] = wl::reduce(wl::block_team<3>(), x, Op{}, placed);
  own[1] = wl::reduce(cg::binary_partition(warp, warp.thread_rank() < 11), x, Op{});
  own[2] = wl::reduce(warp, cuda::std::array<T, 3>{in[0], in[1], x}, wl::elementwise(Op{}))[2];
  own[3] = wl::broadcast(cg::this_thread_block(), x, 95);
  auto in_cluster = for_cluster.open(wl::this_cluster());
  own[4] = wl::reduce(wl::this_cluster(), x, Op{}, in_cluster);
  auto in_grid = global->open(grid);
  own[5] = wl::exclusive_scan(grid, x, in[0], Op{}, in_grid);
  if (const auto total = global->reduce_to_last_block(x, Op{})) out[6] = *total;
  own[7] = wl::shuffle(warp, x, 31 - warp.thread_rank());
}

TEST_F(Types, AwkwardTypesOnEveryOtherGroup) {
  if (runs_under("racecheck") && compiled_arch() < 80)
    GTEST_SKIP() << "a cluster_scratch waits on the sm_75 barrier, which racecheck cannot see";
  using awkward = list<bool, signed char, __int128, __half, double, __nv_bfloat162, number<3, 1>,
                       number<5, 32>>;
  each_combination(awkward{}, sums{}, [](auto type, auto op) {
    using T = typename decltype(type)::type;
    using Op = decltype(op);
    SCOPED_TRACE(__PRETTY_FUNCTION__);
    const auto x = draw_many<T>(384);
    auto after_init = x;
    after_init.insert(after_init.begin(), x[0]);
    const wl::buffer<T> in(x);
    const wl::buffer<T> out(results * x.size());
    const wl::workspace<wl::grid_scratch<T>> scratch;
    const size_t cluster = compiled_arch() >= 90 ? 192 : 96;
    run(blocks(4, 96).cluster(static_cast<unsigned>(cluster / 96)).cooperative(),
        on_other_groups<T, Op>, in.data(), out.data(), scratch.get());
    const std::vector<T> got = out.to_host();
    ASSERT_TRUE(same<T>(got[6], reference<Op>(x, 0, 384))) << "last block";
    for (size_t t = 0; t < x.size(); ++t) {
      const auto over = [&](size_t size) {
        return reference<Op>(x, t / size * size, (t / size * size) + size);
      };
      const size_t lane_0 = t / 32 * 32;
      const T want[] = {over(96),
                        t % 32 < 11 ? reference<Op>(x, lane_0, lane_0 + 11)
                                    : reference<Op>(x, lane_0 + 11, lane_0 + 32),
                        over(32),
                        x[(t / 96 * 96) + 95],
                        over(cluster),
                        reference<Op>(after_init, 0, t + 1),
                        got[(results * t) + 6],
                        x[t ^ 31]};
      for (size_t i = 0; i < results; ++i)
        ASSERT_TRUE(same<T>(got[(results * t) + i], want[i])) << "result " << i << ", thread " << t;
    }
  });
}

}  // namespace
