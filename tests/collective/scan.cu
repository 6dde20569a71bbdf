// Scans, broadcasts, votes, shuffles and matches at every level.
#include "support/scopes.cuh"

namespace {

using Scan = gpu_test;

template <class T>
using six = cuda::std::array<T, 6>;

template <class T, class Op>
struct call_scans {
  T init;
  int count;

  template <class Group>
  __device__ six<T> operator()(const Group& group, T x) const {
    const auto inclusive = wl::inclusive_scan_with_total(wl::first_n(group, count), x, Op{});
    const auto exclusive = wl::exclusive_scan_with_total(group, x, init, Op{});
    return {wl::inclusive_scan(group, x, Op{}),
            wl::exclusive_scan(wl::first_n(group, count), x, init, Op{}),
            inclusive.value,
            inclusive.total,
            exclusive.value,
            exclusive.total};
  }
};

template <class Op, class T, class Reference>
void expect_scans(const std::vector<T>& in, T init, Reference op) {
  for (const size_t count : {3, 70, 1024}) {
    expect_at_every_level(in, call_scans<T, Op>{init, static_cast<int>(count)},
                          [&](const std::vector<T>& v, size_t rank) {
                            const auto after_init = [&](size_t n) {
                              return n == 0 ? init : static_cast<T>(op(init, fold(v, n, op)));
                            };
                            return six<T>{fold(v, rank + 1, op),
                                          after_init(std::min(rank, count)),
                                          fold(v, std::min(rank + 1, count), op),
                                          fold(v, count, op),
                                          after_init(rank),
                                          fold(v, v.size(), op)};
                          });
  }
}

TEST_F(Scan, IntegerSums) {
  expect_scans<wl::plus>(random_ints(1024, -1000, 1000), 17, std::plus<>{});
  expect_scans<wl::plus>(random_bits<uint64_t>(1024, 2), uint64_t{5}, std::plus<>{});
}

TEST_F(Scan, FloatMaximum) {
  expect_scans<wl::maximum>(random_floats(1024, -50, -1), -20.0F,
                            [](float a, float b) { return std::max(a, b); });
}

TEST_F(Scan, KeepsRankOrder) {
  expect_scans<compose>(random_affines(1024), affine{3, 4}, compose{});
}

using big = cuda::std::array<unsigned short, 21>;

struct call_broadcast {
  template <class Group>
  __device__ big operator()(const Group& group, const big& x) const {
    big result = wl::broadcast(group, x, group.num_threads() * 2 / 3);
    result[0] = wl::broadcast(group, x)[0];
    return result;
  }
};

TEST_F(Scan, BroadcastsAnySize) {
  expect_at_every_level(random_bits<big>(1024, 3), call_broadcast{},
                        [](const std::vector<big>& values, size_t) {
                          big result = values[values.size() * 2 / 3];
                          result[0] = values[0][0];
                          return result;
                        });
}

struct call_votes {
  template <class Group>
  __device__ cuda::std::array<int, 5> operator()(const Group& group, int x) const {
    const auto rank = wl::rank_among_true(group, x != 0);
    return {wl::count(group, x != 0), wl::any(group, x != 0), wl::all(group, x != 0), rank.value,
            rank.total};
  }
};

TEST_F(Scan, Votes) {
  for (const auto& votes :
       {random_ints(1024, 0, 1), std::vector<int>(1024, 0), std::vector<int>(1024, 1)}) {
    expect_at_every_level(votes, call_votes{}, [](const std::vector<int>& v, size_t rank) {
      const int total = std::accumulate(v.begin(), v.end(), 0);
      return cuda::std::array<int, 5>{total, total > 0, total == static_cast<int>(v.size()),
                                      std::accumulate(v.data(), v.data() + rank, 0), total};
    });
  }
}

/// Each lane takes the value of the next lane whose key equals its own.
__global__ void rotate_among_equals(const big* keys, int* from) {
  const auto equals =
      wl::match(cg::tiled_partition<32>(cg::this_thread_block()), keys[threadIdx.x]);
  from[threadIdx.x] = wl::shuffle(equals, static_cast<int>(threadIdx.x),
                                  (equals.thread_rank() + 1) % equals.num_threads());
}

TEST_F(Scan, MatchAndShuffle) {
  std::vector<big> keys(32, big{});
  for (unsigned i = 0; i < 32; ++i) keys[i][mix(i) % 2 * 20] = mix(i + 99) % 3;
  const wl::buffer<big> device_keys(keys);
  const wl::buffer<int> from(32);
  run(blocks(1, 32), rotate_among_equals, device_keys.data(), from.data());
  std::vector<int> want(32);
  for (int i = 0; i < 32; ++i) {
    want[i] = (i + 1) % 32;
    while (!same_bits(keys[want[i]], keys[i])) want[i] = (want[i] + 1) % 32;
  }
  EXPECT_EQ(from.to_host(), want);
}

}  // namespace
