// Several rings, turns, register budgets, multicast and schedules.
#include "support/test.cuh"

namespace {

using Roles = gpu_test;

struct number {
  int value;
};

template <class Producer>
__device__ void send(Producer& p, int value) {
  auto slot = p.acquire();
  if (p.team().thread_rank() == 0) slot->value = value;
}

TEST(RolePlacement, WarpgroupsComeFirstAndOneWarpTakesNoBarrier) {
  using roles = wl::roles<wl::producer<1>, wl::consumer<2>, wl::consumer<4, wl::teams<2>>>;
  EXPECT_EQ(roles::threads, 11 * 32);
  EXPECT_EQ(roles::next_barrier, 4);
  for (unsigned warp = 0; warp < 11; ++warp) {
    EXPECT_EQ(roles::team<2>::holds(warp), warp < 8);
    EXPECT_EQ(roles::team<0>::holds(warp), warp == 8);
    EXPECT_EQ(roles::team<1>::holds(warp), warp > 8);
  }
}

/// A chain: role 0 counts, role 1 squares and also takes a deeper second ring, role 2 stores, and
/// role 3 has no ring. Role 1 stops after `kept` numbers.
__global__ void chain(int count, int kept, int* out) {
  using roles = wl::roles<wl::producer<1>, wl::consumer<2>, wl::consumer<1>, wl::consumer<1>>;
  __shared__ wl::pipeline<1, roles, number> first;
  __shared__ wl::pipeline<3, roles, number> second;
  __shared__ wl::pipeline<2, roles, number, wl::filled_by<1>, wl::read_by<2>> results;
  wl::together(poisoned(first), poisoned(second), poisoned(results))
      .run(
          [&](auto& a, auto& b) {
            for (int i = 0; i < count; ++i) {
              send(a, i);
              send(b, i + 1);
            }
          },
          [&](auto& a, auto& b, auto& squares) {
            for (int i = 0; i < kept; ++i) {
              jitter(i);
              send(squares, a.next()->value * b.next()->value);
            }
          },
          [&](auto& squares) {
            int* to = out;
            for (auto& stage : squares.stages()) *to++ = stage->value;
          },
          [&](roles::team<3> team) { out[count] = wl::count(team, true); });
}

TEST_F(Roles, RingsOfDifferentDepthsFormAChainAndDrainTogether) {
  for (const int kept : {40, 5}) {
    const wl::buffer<int> out(41);
    run(blocks(1, 160), chain, 40, kept, out.data());
    std::vector<int> want(41);
    for (int i = 0; i < kept; ++i) want[i] = i * (i + 1);
    want[40] = 32;
    EXPECT_EQ(out.to_host(), want);
  }
}

/// A turn takes 1 to 7 stages, more than a lap of the ring. Team t takes at most `quota << t`
/// turns.
template <int Teams, int Stages>
__global__ void ping_pong(int count, int quota, int* reader) {
  using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<Teams>>>;
  __shared__ wl::pipeline<Stages, roles, number, wl::in_turns> ring;
  poisoned(ring).run(
      [&](auto& p) {
        for (int i = 0; i < count; ++i) send(p, i);
      },
      [&](auto& c) {
        for (int turn = 0; turn < quota << c.team().index(); ++turn) {
          c.take_turn();
          for (int i = 0; i <= (turn * 3) % 7; ++i) {
            if (!c.more()) return;
            const auto stage = c.next();
            jitter(turn + i);
            atomicAdd(&reader[stage->value], 1 + c.team().index());
          }
          c.pass_turn();
          jitter(turn + 500);
        }
      });
}

template <int Teams, int Stages = 3>
void expect_ping_pong(int count, int quota) {
  const wl::buffer<int> reader(count);
  run(blocks(1, 32 + (64 * Teams)), ping_pong<Teams, Stages>, count, quota, reader.data());
  std::vector<int> want;
  for (int turn = 0; turn < quota << Teams; ++turn) {
    for (int team = 0; team < Teams; ++team) {
      if (turn < quota << team) want.insert(want.end(), (turn * 3 % 7) + 1, 64 * (team + 1));
    }
  }
  want.resize(count);
  EXPECT_EQ(reader.to_host(), want) << Teams << " teams, quota " << quota;
}

TEST_F(Roles, TeamsTakeStagesInTurnAndLeaveWhenTheyLike) {
  for (const int quota : {1000, 3, 0}) {
    expect_ping_pong<1>(200, quota);
    expect_ping_pong<2>(200, quota);
    expect_ping_pong<3>(200, quota);
    expect_ping_pong<2, 12>(200, quota);
  }
}

/// As in attention: all teams read the ring, and take turns beside it. Team 0 stops early.
__global__ void turns_beside_a_ring(int* log) {
  using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;
  __shared__ wl::pipeline<2, roles, number> ring;
  __shared__ wl::turns<roles> order;
  wl::together(poisoned(ring), poisoned(order))
      .run(
          [&](auto& p) {
            for (int i = 0; i < 8; ++i) send(p, i);
          },
          [&](auto& c, wl::turns<roles>::member& turn) {
            const int team = turn.team().index();
            for (auto& stage : c.stages(team == 0 ? 3 : 8)) {
              turn.take();
              jitter(stage->value);
              if (turn.team().thread_rank() == 63) log[++log[0]] = (10 * team) + stage->value;
              turn.pass();
            }
            turn.leave();
          });
}

TEST_F(Roles, ATeamThatStopsEarlyLeavesTheTurnOrder) {
  const wl::buffer<int> log(12);
  run(blocks(1, 160), turns_beside_a_ring, log.data());
  EXPECT_EQ(log.to_host(), (std::vector<int>{11, 0, 10, 1, 11, 2, 12, 13, 14, 15, 16, 17}));
}

using budgeted = wl::roles<wl::producer<4, wl::registers<24>>,
                           wl::consumer<4, wl::teams<2>, wl::registers<240>>>;
using budgeted_ring = wl::pipeline<2, budgeted, number>;

/// Keeps 190 values in registers, more than the 168 that the kernel starts with.
__device__ __forceinline__ void use_many_registers(int count, unsigned* out) {
  wl::dynamic_shared<budgeted_ring>().run(
      [&](budgeted_ring::producer& p) {
        for (int i = 0; i < count; ++i) send(p, i);
      },
      [&](budgeted_ring::consumer& c) {
        unsigned kept[190] = {};
        for (auto& stage : c.stages()) {
#pragma unroll
          for (int i = 0; i < 190; ++i) kept[i] = (kept[i] * 3) + (stage->value ^ i);
        }
        unsigned sum = 0;
#pragma unroll
        for (const unsigned k : kept) sum ^= k;
        out[(c.team().index() * 128) + c.team().thread_rank()] = sum;
      });
}

__global__ void __launch_bounds__(budgeted::threads, 1) with_budgets(int count, unsigned* out) {
  use_many_registers(count, out);
}

TEST_F(Roles, RegisterBudgets) {
  const wl::buffer<unsigned> out(256);
  run(wl::config().shared<budgeted_ring>(), with_budgets, 9, out.data());
  unsigned want = 0;
  for (unsigned i = 0; i < 190; ++i) {
    unsigned k = 0;
    for (unsigned value = 0; value < 9; ++value) k = (k * 3) + (value ^ i);
    want ^= k;
  }
  EXPECT_EQ(out.to_host(), std::vector<unsigned>(256, want));
  EXPECT_TRUE(refuses(
      [&] { run(wl::config().shared<budgeted_ring>().block(256), with_budgets, 9, out.data()); },
      {"256 threads", "roles have 384"}));
}

/// What ptxas makes of a kernel whose setmaxnreg it drops: one with few registers.
__global__ void without_budgets() {}

TEST_F(Roles, AKernelWithoutItsBudgetsIsRefused) {
  if (compiled_arch() < 90) GTEST_SKIP() << "budgets need sm_90a";
  EXPECT_TRUE(refuses([] { run(wl::config().shared<budgeted_ring>(), without_budgets); },
                      {"setmaxnreg", "__launch_bounds__(384, 1)"}));
}

using own_tile = wl::tile<int, 4, 32>;
using common_tile = wl::swizzled_tile<int, 64, 32, 32>;

struct both {
  common_tile common;
  own_tile own;
};

template <int Blocks>
using shared_ring =
    wl::pipeline<2, wl::roles<wl::producer<1>, wl::consumer<2>>, both, wl::multicast<Blocks>>;

/// out(r, c) = own(r, c) + the sum of column c of `common`, which a cluster loads once.
template <int Blocks>
__global__ void add_column_sums(
    const __grid_constant__ wl::source<own_tile> own,
    const __grid_constant__ wl::source<common_tile, wl::multicast<Blocks>> common, int* out) {
  poisoned(wl::dynamic_shared<shared_ring<Blocks>>())
      .run(
          [&](auto& p) {
            for (auto at : wl::tiles_of_cluster(own, 0)) {
              jitter(at[1]);
              auto slot = p.acquire();
              slot.load(&both::own, own, at);
              slot.load(&both::common, common, {0, at[1]});
            }
          },
          [&](auto& c) {
            for (auto at : wl::tiles_of_cluster(own, 0)) {
              const auto stage = c.next();
              jitter(at[0] + at[1]);
              wl::for_each(c.team(), own_tile::size, [&](int i) {
                int sum = stage->own(i / 32, i % 32);
                for (int r = 0; r < 32; ++r) sum += stage->common(r, i % 32);
                const int row = at[0] + (i / 32);
                if (row < own.extent(0)) out[(row * own.extent(1)) + at[1] + (i % 32)] = sum;
              });
            }
          });
}

template <int Blocks>
void expect_multicast(int cluster) {
  constexpr int rows = 35;  // 9 tiles: an odd edge for every cluster size.
  constexpr int columns = 640;
  const auto data = random_ints(size_t{rows} * columns, -99, 99);
  const wl::buffer<int> in(data);
  const wl::buffer<int> out(data.size());
  run(wl::config().grid(3 * cluster).cluster(cluster).shared<shared_ring<Blocks>>(),
      add_column_sums<Blocks>, wl::make_source<own_tile>(in.data(), rows, columns, columns),
      wl::make_source<common_tile, wl::multicast<Blocks>>(in.data(), 27, columns, columns),
      out.data());
  auto want = data;
  for (size_t i = 0; i < want.size(); ++i) {
    for (size_t r = 0; r < 27; ++r) want[i] += data[(r * columns) + (i % columns)];
  }
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

TEST_F(Roles, MulticastWithoutAClusterLoadsEverySlice) { expect_multicast<2>(1); }

TEST_F(Roles, MulticastSurvivesAnOddEdge) {
  if (compiled_arch() < 90) GTEST_SKIP() << "clusters need sm_90";
  expect_multicast<2>(2);
  expect_multicast<4>(4);
}

using brick = wl::tile<int, 2, 3, 4>;

/// Marks the first element of every tile, once by the static schedule and once from the queue.
__global__ void visit(const __grid_constant__ wl::source<brick> in, wl::work_queue* queue,
                      int* marks, int* sizes) {
  const auto mark = [&](wl::coord<3> at, int weight) {
    if (threadIdx.x == blockDim.x - 1)
      atomicAdd(&marks[(((at[0] * in.extent(1)) + at[1]) * in.extent(2)) + at[2]], weight);
  };
  for (auto at : wl::tiles_of_block(in)) mark(at, 1);
  if (threadIdx.x == 0) atomicAdd(sizes, static_cast<int>(wl::tiles_of_block(in).size()));
  for (const unsigned item :
       queue->items(cg::this_thread_block(), static_cast<unsigned>(in.tiles()))) {
    jitter(item);
    mark(wl::tile_at(in, item), 10);
  }
}

TEST_F(Roles, SchedulesVisitEveryTileOnceAndTheQueueResetsItself) {
  const wl::workspace<wl::work_queue> queue;
  for (const int grid : {1, 7, 12, 59, 200}) {
    const wl::buffer<int> marks(size_t{9} * 10 * 12);
    const wl::buffer<int> sizes(1);
    run(blocks(grid, 64), visit,
        wl::make_source<brick>(marks.data(), wl::shape<3>::packed({9, 10, 12})), queue.get(),
        marks.data(), sizes.data());
    std::vector<int> want(marks.size());
    for (size_t i = 0; i < want.size(); ++i)
      want[i] = i / 120 % 2 == 0 && i / 12 % 10 % 3 == 0 && i % 4 == 0 ? 11 : 0;
    EXPECT_EQ(marks.to_host(), want) << grid << " blocks";
    EXPECT_EQ(sizes.to_host()[0], 60);
  }
}

}  // namespace
