// Queues, budgets and turns when more of them meet than the simplest kernel has.
#include "support/test.cuh"

namespace {

using InARow = gpu_test;
using pair = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;

__global__ void draw_items(int kind, wl::work_queue* queue, unsigned count, int* visits) {
  const auto draw = [&](const auto& group) {
    for (const unsigned item : queue->items_per_group(group, count)) {
      if (group.thread_rank() == 0) atomicAdd(visits + item, 1);
    }
  };
  __shared__ wl::turns<pair> order;
  if (kind == 0) draw(cg::tiled_partition<32>(cg::this_thread_block()));
  if (kind == 1) draw(cg::tiled_partition<1>(cg::this_thread_block()));
  if (kind == 2) draw(cg::this_thread_block());
  if (kind == 3) wl::together(order).run([](auto) {}, [&](auto& turn) { draw(turn.team()); });
}

TEST_F(InARow, SeveralGroupsOfEachBlockShareAQueue) {
  const wl::workspace<wl::work_queue> queue;
  for (const unsigned count : {0U, 1U, 50U, light() ? 300U : 10'000U}) {
    const wl::buffer<int> visits(count);
    for (int kind = 0; kind < 4; ++kind)
      run(blocks(7, pair::threads), draw_items, kind, queue.get(), count, visits.data());
    EXPECT_TRUE(same_elements(visits.to_host(), std::vector(count, 4))) << count << " items";
  }
}

template <int Producer, int Consumer>
using budgets = wl::roles<wl::producer<1, wl::registers<Producer>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<Consumer>>>;

template <class Roles>
__device__ __forceinline__ void add_up(unsigned* out) {
  __shared__ wl::pipeline<2, Roles, unsigned> ring;
  ring.run(
      [&](auto& p) {
        for (unsigned i = 0; i < 4; ++i) {
          auto slot = p.acquire();
          if (p.team().thread_rank() == 0) slot.tile() = i;
        }
      },
      [&](auto& c) {
        for (auto& stage : c.stages()) wl::atomic_add(c.team(), out, stage.tile());
      });
}

__global__ void __launch_bounds__(384, 1) runs_with_budgets(int rounds, unsigned* out) {
  for (int round = 0; round < rounds; ++round) {
    jitter(round);
    add_up<budgets<24, 240>>(out);
    add_up<budgets<56, 224>>(out);
    add_up<budgets<168, 168>>(out);
  }
}

TEST_F(InARow, RunsWithDifferentBudgets) {
  const wl::buffer<unsigned> out(1);
  const auto how = wl::config()
                       .grid(4)
                       .roles<budgets<24, 240>>()
                       .roles<budgets<56, 224>>()
                       .roles<budgets<168, 168>>();
  run(how, runs_with_budgets, 5, out.data());
  EXPECT_EQ(out.to_host()[0], 4 * 5 * 3 * 256 * 6);
}

/// Each turn reads what the one before wrote, late, and team 1 leaves early.
template <bool Ring>
__global__ void outlast_the_other_team(int early_turns, int* wrong) {
  __shared__ wl::turns<pair> order;
  __shared__ wl::pipeline<2, pair, int, wl::in_turns> ring;
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  wl::together(order, ring)
      .run([](auto&) {},
           [&](auto& turn, auto& stages) {
             const auto& team = turn.team();
             for (int i = 0; i < (team.index() == 0 ? 30 : early_turns); ++i) {
               Ring ? stages.take_turn() : turn.take();
               const int seen = count;
               if (seen != i + min(i, early_turns) + team.index()) atomicAdd(wrong, 1);
               team.sync();
               if (team.thread_rank() == 0) {
                 delay(500);
                 count = seen + 1;
               }
               Ring ? stages.pass_turn() : turn.pass();
             }
           });
}

TEST_F(InARow, TheLastTeamStillSeesItsOwnTurns) {
  const wl::buffer<int> wrong(1);
  for (const int early_turns : {0, 10, 30}) {
    run(blocks(repetitions(300), pair::threads), outlast_the_other_team<false>, early_turns,
        wrong.data());
    run(blocks(repetitions(300), pair::threads), outlast_the_other_team<true>, early_turns,
        wrong.data());
  }
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
