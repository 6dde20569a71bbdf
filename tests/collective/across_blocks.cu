// Collectives over a cluster and over a grid, and the last-block reduction.
#include "support/scopes.cuh"

namespace {

using AcrossBlocks = gpu_test;

template <class T>
using results = cuda::std::array<T, 6>;

/// Repeats every collective with delays, and counts the rounds that differ from the first.
template <class Op, class Group, class T, class Opened>
__device__ results<T> exercise(const Group& group, T x, int valid, int rounds, Opened& opened,
                               int* unsteady) {
  results<T> first;
  for (int round = 0; round < rounds; ++round) {
    jitter(round);
    const auto scan =
        wl::exclusive_scan_with_total(group, x, wl::broadcast(group, x, 0, opened), Op{}, opened);
    const results<T> now = {wl::reduce(group, x, Op{}, opened),
                            wl::reduce(wl::first_n(group, valid), x, Op{}, opened),
                            wl::inclusive_scan(group, x, Op{}, opened),
                            scan.value,
                            scan.total,
                            wl::broadcast(group, x, valid - 1, opened)};
    if (round == 0) first = now;
    for (size_t i = 0; i < sizeof(now) / 4; ++i) {
      if (reinterpret_cast<const int*>(&now)[i] != reinterpret_cast<const int*>(&first)[i])
        atomicAdd(unsteady, 1);
    }
  }
  return first;
}

template <class T, class Op>
__global__ void over_cluster(const T* in, results<T>* out, int valid, int rounds, int* unsteady) {
  __shared__ wl::cluster_scratch<T> scratch;
  auto opened = poisoned(scratch).open(wl::this_cluster());
  const size_t t = cg::this_grid().thread_rank();
  out[t] = exercise<Op>(wl::this_cluster(), in[t], valid, rounds, opened, unsteady);
}

template <class T, class Op>
__global__ void over_grid(const T* in, results<T>* out, int valid, int rounds, int* unsteady,
                          wl::grid_scratch<T>* scratch) {
  const auto grid = cg::this_grid();
  auto opened = scratch->open(grid);
  out[grid.thread_rank()] =
      exercise<Op>(grid, in[grid.thread_rank()], valid, rounds, opened, unsteady);
}

template <class T, class Reference, class Kernel, class... Extra>
void expect_results(const wl::config& how, size_t members, const std::vector<T>& in, Reference op,
                    Kernel kernel, Extra... extra) {
  const size_t valid = (members * 2 / 3) + 1;
  const wl::buffer<T> device_in(in);
  const wl::buffer<results<T>> out(in.size());
  const wl::buffer<int> unsteady(1);
  run(how, kernel, device_in.data(), out.data(), static_cast<int>(valid), repetitions(50),
      unsteady.data(), extra...);
  std::vector<results<T>> want;
  for (const T* first = in.data(); first != in.data() + in.size(); first += members) {
    std::vector<T> prefix(members);
    std::partial_sum(first, first + members, prefix.begin(), op);
    for (size_t rank = 0; rank < members; ++rank) {
      const T exclusive = rank == 0 ? *first : op(*first, prefix[rank - 1]);
      want.push_back({prefix.back(), prefix[valid - 1], prefix[rank], exclusive, prefix.back(),
                      first[valid - 1]});
    }
  }
  EXPECT_TRUE(same_elements(out.to_host(), want)) << members << " members";
  EXPECT_EQ(unsteady.to_host()[0], 0);
}

std::vector<float> whole_numbers(size_t count) {
  const auto numbers = random_ints(count, 1, 9);
  return {numbers.begin(), numbers.end()};
}

void expect_cluster(int size, int threads) {
  const auto how = blocks(2 * size, threads).cluster(size).large_cluster();
  const size_t members = static_cast<size_t>(size) * threads;
  expect_results(how, members, whole_numbers(2 * members), std::plus<>{},
                 over_cluster<float, wl::plus>);
  expect_results(how, members, random_affines(2 * members), compose{},
                 over_cluster<affine, compose>);
}

TEST_F(AcrossBlocks, ClusterOfOneBlock) { expect_cluster(1, 96); }

TEST_F(AcrossBlocks, Clusters) {
  if (compiled_arch() < 90) GTEST_SKIP() << "clusters need sm_90";
  expect_cluster(2, 45);
  expect_cluster(3, 1);
  expect_cluster(7, 64);
  expect_cluster(8, 128);
  expect_cluster(16, 64);
}

TEST_F(AcrossBlocks, GridsOfSeveralSizesShareAWorkspace) {
  const wl::workspace<wl::grid_scratch<float>> floats;
  const wl::workspace<wl::grid_scratch<affine>> maps;
  for (const auto& [count, threads] : {std::pair{1, 64},
                                       {7, 45},
                                       {51, 64},
                                       {wl::facts().sms + 1, 200},
                                       {wl::facts().sms + 3, 32},
                                       {12, 256}}) {
    const auto how = blocks(count, threads).cooperative();
    const size_t members = static_cast<size_t>(count) * threads;
    expect_results(how, members, whole_numbers(members), std::plus<>{}, over_grid<float, wl::plus>,
                   floats.get());
    expect_results(how, members, random_affines(members), compose{}, over_grid<affine, compose>,
                   maps.get());
  }
}

/// Each round a thread writes a word, and after the collective alone reads that of a thread in
/// another block, which it also read two rounds before. Two scratches take turns irregularly.
template <size_t N>
__global__ void __launch_bounds__(512)
    passes_words_on(wl::grid_scratch<cuda::std::array<unsigned, N>>* first,
                    wl::grid_scratch<cuda::std::array<unsigned, N>>* second, unsigned* words,
                    unsigned rounds, int* wrong) {
  const auto grid = cg::this_grid();
  auto opened_first = first->open(grid);
  auto opened_second = second->open(grid);
  const auto rank = static_cast<unsigned>(grid.thread_rank());
  const auto size = static_cast<unsigned>(grid.num_threads());
  const unsigned other = (rank + (size / 2)) % size;
  for (unsigned round = 0; round < rounds; ++round) {
    auto& opened = mix(round) % 3 == 0 ? opened_second : opened_first;
    unsigned* const side = words + (round % 2 == 0 ? 0 : size);
    jitter(round);
    side[rank] = mix(round + rank);
    bool right = true;
    if (mix(round) % 4 == 0) {  // A smaller word than the scratch's own.
      right = wl::exclusive_scan(grid, round, 0U, wl::plus{}, opened) == round * rank;
    } else {
      cuda::std::array<unsigned, N> x;
      for (unsigned i = 0; i < N; ++i) x[i] = round + i;
      x = wl::reduce(grid, x, wl::elementwise(wl::plus{}), opened);
      for (unsigned i = 0; i < N; ++i) right &= x[i] == (round + i) * size;
    }
    if (!right || side[other] != mix(round + other)) atomicAdd(wrong, 1);
    if (round % 7 == 0) opened.sync();
  }
}

template <size_t N>
void expect_barriers() {
  using workspace = wl::workspace<wl::grid_scratch<cuda::std::array<unsigned, N>>>;
  const workspace first;
  const workspace second;
  const wl::buffer<unsigned> words(size_t{2} * wl::facts().sms * wl::facts().threads_per_sm);
  const wl::buffer<int> wrong(1);
  // On both sides of each limit of the exchange by mail, and larger grids before smaller ones.
  const std::pair<int, int> shapes[] = {{400, 256}, {401, 256}, {3, 1},    {257, 320}, {64, 33},
                                        {65, 33},   {132, 128}, {1, 64},   {40, 512},  {64, 32},
                                        {225, 256}, {9000, 64}, {127, 200}};
  const graph all([&](cudaStream_t queue) {
    for (const auto& [count, threads] : shapes) {
      wl::launch(
          wl::config(queue).block(threads).fill_device(light() ? count % 7 : count).cooperative(),
          passes_words_on<N>, first.get(), second.get(), words.data(), repetitions(101),
          wrong.data());
    }
  });
  all.replay(2);
  EXPECT_EQ(wrong.to_host()[0], 0) << N << " numbers";
}

TEST_F(AcrossBlocks, AGridCollectiveIsABarrier) {
  expect_barriers<2>();
  expect_barriers<3>();
  expect_barriers<17>();
}

template <class T, class Op>
__global__ void to_last_block(const T* in, wl::grid_scratch<T>* scratch, T* out) {
  const auto total = scratch->reduce_to_last_block(in[cg::this_grid().thread_rank()], Op{});
  if (total && threadIdx.x == 0) *out = *total;
}

TEST_F(AcrossBlocks, LastBlockKeepsRankOrderAndItsBits) {
  constexpr int count = 777;
  const auto maps = random_affines(size_t{count} * 50);
  const wl::buffer<affine> in(maps);
  const wl::buffer<affine> out(1);
  const wl::workspace<wl::grid_scratch<affine>> scratch(count);
  run(blocks(count, 50), to_last_block<affine, compose>, in.data(), scratch.get(), out.data());
  EXPECT_TRUE(same_bits(out.to_host()[0], fold(maps, maps.size(), compose{})));

  const wl::buffer<float> numbers(random_floats(size_t{count} * 64, -1, 1));
  const wl::buffer<float> sums(8);
  const wl::workspace<wl::grid_scratch<float>> partials(count);
  for (int i = 0; i < 8; ++i)
    run(blocks(count, 64), to_last_block<float, wl::plus>, numbers.data(), partials.get(),
        sums.data() + i);
  EXPECT_EQ(sums.to_host(), std::vector<float>(8, sums.to_host()[0]));
}

__global__ void sum_launch_number(unsigned number, wl::grid_scratch<unsigned>* scratch,
                                  int* right) {
  jitter(number);
  const auto total = scratch->reduce_to_last_block(threadIdx.x == 0 ? number : 0, wl::plus{});
  if (total && threadIdx.x == 0 && *total == number * gridDim.x) atomicAdd(right, 1);
}

TEST_F(AcrossBlocks, LastBlockNeverSeesAStalePartial) {
  const wl::workspace<wl::grid_scratch<unsigned>> scratch(300);
  const wl::buffer<int> right(1);
  const int launches = repetitions(10'000);
  for (int i = 1; i <= launches; ++i)
    wl::launch(blocks(100 + (i % 200), 64), sum_launch_number, i, scratch.get(), right.data());
  EXPECT_EQ(right.to_host()[0], launches);
}

TEST(Workspace, RefusesAnImpossibleSize) {
  EXPECT_TRUE(
      refuses([] { const wl::workspace<wl::grid_scratch<int>> none(0); }, {"max_blocks is 0"}));
}

}  // namespace
