// Several reductions in one pass, and the softmax that carries a vector.
#include "support/scopes.cuh"

namespace {

using Several = gpu_test;
using AttentionState = gpu_test;

/// Fields of every method: redux, float keys, two sums in float, and an operator in rank order.
/// There is no padding, so the bits can be compared.
using mixed = wl::several<affine, int, float, float, __half, short>;
using mixed_op = wl::several<compose, wl::plus, wl::maximum, wl::plus, wl::plus, wl::minimum>;

std::vector<mixed> mixed_values(size_t count) {
  const auto maps = random_affines(count);
  const auto bits = random_bits<int>(count, 2);
  const auto negative = random_floats(count, -9, -1);
  const auto whole = random_ints(count, -40, 50);
  std::vector<mixed> values(count);
  for (size_t i = 0; i < count; ++i) {
    values[i] = {maps[i],
                 bits[i],
                 negative[i],
                 static_cast<float>(whole[i]),
                 wl::convert<__half>(whole[count - 1 - i] + 7),
                 static_cast<short>(bits[i] >> 8)};
  }
  return values;
}

/// The first `count` values combined by plain loops. The halves are rounded once.
mixed combined(const mixed* values, size_t count) {
  auto [map, wrapped, top, sum, first_half, least] = values[0];
  auto halves = wl::convert<float>(first_half);
  for (size_t i = 1; i < count; ++i) {
    const auto& [a, b, c, d, e, f] = values[i];
    map = compose{}(map, a);
    wrapped = static_cast<int>(static_cast<unsigned>(wrapped) + b);
    top = std::max(top, c);
    sum += d;
    halves += wl::convert<float>(e);
    least = std::min(least, f);
  }
  return {map, wrapped, top, sum, wl::convert<__half>(halves), least};
}

using four = cuda::std::array<mixed, 4>;

template <class Group, class... Scratch>
__device__ four every_call(const Group& group, const mixed& x, int count, Scratch&... scratch) {
  const auto scan = wl::inclusive_scan_with_total(group, x, mixed_op{}, scratch...);
  return {wl::reduce(group, x, mixed_op{}, scratch...), scan.value, scan.total,
          wl::reduce(wl::first_n(group, count), x, mixed_op{}, scratch...)};
}

four expected_of_every_call(const mixed* values, size_t size, size_t rank, size_t count) {
  const mixed total = combined(values, size);
  return {total, combined(values, rank + 1), total, combined(values, std::min(count, size))};
}

struct call_mixed {
  template <class Group>
  __device__ four operator()(const Group& group, const mixed& x) const {
    return every_call(group, x, 70);
  }
};

TEST_F(Several, EachFieldKeepsItsRules) {
  expect_at_every_level(mixed_values(1024), call_mixed{},
                        [](const std::vector<mixed>& values, size_t rank) {
                          return expected_of_every_call(values.data(), values.size(), rank, 70);
                        });
}

using bounds = wl::several<float, wl::several<unsigned, float>>;

/// All fields take redux, and one is itself a `several`.
struct call_bounds {
  template <class Group>
  __device__ cuda::std::array<bounds, 3> operator()(const Group& group, float x) const {
    const wl::several op{wl::minimum{}, wl::several{cuda::std::plus<>{}, wl::maximum_number{}}};
    const wl::several own{x, wl::several{1U, x}};
    return {wl::reduce(group, own, op), wl::exclusive_scan(group, own, {5, {10, -5}}, op),
            wl::reduce(wl::first_n(group, 0), wl::several{x, wl::several{1U, x}},
                       wl::several{wl::minimum{}, wl::several{wl::plus{}, wl::maximum{}}})};
  }
};

TEST_F(Several, NestedAndWithAnInitialValue) {
  expect_at_every_level(
      random_floats(1024, -9, 9), call_bounds{}, [](const std::vector<float>& values, size_t rank) {
        const auto [low, high] = std::minmax_element(values.begin(), values.end());
        bounds before{5, {10 + static_cast<unsigned>(rank), -5}};
        for (size_t i = 0; i < rank; ++i) {
          wl::get<0>(before) = std::min(wl::get<0>(before), values[i]);
          wl::get<1>(wl::get<1>(before)) = std::max(wl::get<1>(wl::get<1>(before)), values[i]);
        }
        return cuda::std::array<bounds, 3>{
            bounds{*low, {static_cast<unsigned>(values.size()), *high}}, before,
            bounds{INFINITY, {0, -INFINITY}}};
      });
}

constexpr size_t threads = 96;

__global__ void with_scratch(const mixed* in, four* out, wl::grid_scratch<mixed>* global) {
  __shared__ wl::scratch<mixed> placed;
  __shared__ wl::cluster_scratch<mixed> for_cluster;
  const auto grid = cg::this_grid();
  const mixed x = in[grid.thread_rank()];
  four* const own = out + (3 * grid.thread_rank());
  own[0] = every_call(wl::block_team<threads / 32>(), x, 70, poisoned(placed));
  auto in_cluster = for_cluster.open(wl::this_cluster());
  own[1] = every_call(wl::this_cluster(), x, 70, in_cluster);
  auto in_grid = global->open(grid);
  own[2] = every_call(grid, x, 70, in_grid);
}

TEST_F(Several, InEveryKindOfScratch) {
  if (runs_under("racecheck") && compiled_arch() < 80)
    GTEST_SKIP() << "a cluster_scratch waits on the sm_75 barrier, which racecheck cannot see";
  const unsigned cluster = compiled_arch() >= 90 ? 2 : 1;
  const auto values = mixed_values(4 * threads);
  const wl::buffer<mixed> in(values);
  const wl::buffer<four> out(3 * values.size());
  const wl::workspace<wl::grid_scratch<mixed>> scratch;
  run(blocks(4, threads).cluster(cluster).cooperative(), with_scratch, in.data(), out.data(),
      scratch.get());
  std::vector<four> want;
  for (size_t t = 0; t < values.size(); ++t) {
    for (const size_t size : {threads, cluster * threads, 4 * threads})
      want.push_back(expected_of_every_call(&values[t / size * size], size, t % size, 70));
  }
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

constexpr int width = 3;
using state = wl::attention_state<width>;

struct key {
  float score;
  float values[width];
};

/// The output, and then the log-sum-exp.
using merged = cuda::std::array<float, width + 1>;

__host__ __device__ merged result_of(const state& s) {
  const auto mean = s.output();
  return {mean[0], mean[1], mean[2], s.log_sum_exp()};
}

struct call_merge {
  template <class Group>
  __device__ cuda::std::array<merged, 2> operator()(const Group& group, const key& k) const {
    // Built by hand, so that an empty state holds its NaNs.
    const state own{k.score, 1, {k.values[0], k.values[1], k.values[2]}};
    return {
        result_of(wl::reduce(group, own, wl::online_softmax{})),
        result_of(wl::inclusive_scan(group, state::of(k.score, k.values), wl::online_softmax{}))};
  }
};

testing::AssertionResult attends(const merged& got, const key* keys, size_t count) {
  double top = -INFINITY;
  for (size_t i = 0; i < count; ++i) top = std::max<double>(top, keys[i].score);
  if (std::isinf(top))
    return testing::AssertionResult(same_bits(got, merged{0, 0, 0, -INFINITY})) << "not empty";
  double sums[width + 1] = {};
  for (size_t i = 0; i < count; ++i) {
    if (std::isinf(keys[i].score)) continue;
    const double weight = std::exp(keys[i].score - top);
    for (int d = 0; d <= width; ++d) sums[d] += weight * (d < width ? keys[i].values[d] : 1);
  }
  for (int d = 0; d <= width; ++d) {
    const double want = d < width ? sums[d] / sums[width] : top + std::log(sums[width]);
    if (!(std::abs(got[d] - want) <= 1e-5 * (1 + std::abs(want))))
      return testing::AssertionFailure() << "number " << d << " is " << got[d] << ", not " << want;
  }
  return testing::AssertionSuccess();
}

/// Scores whose exponentials overflow. All but one key in `one_in` are masked and hold NaN.
std::vector<key> random_keys(unsigned one_in) {
  const auto numbers = random_floats(4096, -3, 3);
  std::vector<key> keys(1024, {-INFINITY, {NAN, NAN, NAN}});
  for (size_t i = 0; i < keys.size(); ++i) {
    const float* const n = &numbers[4 * i];
    if (mix(i + 1) % one_in == 0) keys[i] = {200 + n[0], {n[1], n[2], n[3]}};
  }
  return keys;
}

TEST_F(AttentionState, MergesSomeFewOrNoKeys) {
  using results = cuda::std::array<merged, 2>;
  for (const unsigned one_in : {1U, 2U, 60U, ~0U}) {
    const auto keys = random_keys(one_in);
    const wl::buffer<key> in(keys);
    const wl::buffer<results> out(keys.size());
    for (const layout& l : layouts()) {
      run(blocks(1, l.block), at_level<key, results, call_merge>, l.kind, in.data(), out.data(),
          call_merge{});
      const auto got = out.to_host();
      for (const auto& [id, members] : l.groups()) {
        std::vector<key> own;
        for (const unsigned t : members) own.push_back(keys[t]);
        ASSERT_TRUE(attends(got[members[0]][0], own.data(), own.size())) << l;
        for (size_t rank = 0; rank < members.size(); ++rank) {
          ASSERT_TRUE(same_bits(got[members[rank]][0], got[members[0]][0])) << l;
          ASSERT_TRUE(attends(got[members[rank]][1], own.data(), rank + 1)) << l << ", " << rank;
        }
      }
    }
  }
}

TEST(AttentionStateOnTheHost, PartialOutputsMergeByTheirLogSumExp) {
  const auto keys = random_keys(9);
  state all;
  for (size_t first = 0; first < keys.size(); first += 8) {
    state part;
    for (size_t i = first; i < first + 8; ++i)
      part = wl::online_softmax{}(part, state::of(keys[i].score, keys[i].values));
    all = wl::online_softmax{}(all, state::of(part.log_sum_exp(), part.output()));
  }
  EXPECT_TRUE(attends(result_of(all), keys.data(), keys.size()));
  const __half halves[width] = {};
  EXPECT_TRUE(std::isnan(wl::online_softmax{}(state{}, state::of(NAN, halves)).output()[0]));
  EXPECT_TRUE(std::isnan(wl::online_softmax{}(all, state::of(NAN, halves)).output()[0]));
}

}  // namespace
