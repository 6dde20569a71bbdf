// Kernels that each misuse a pipeline in one way. Being a second source file, it also shows that
// reports need no -rdc.
#include "checked/mistake.cuh"

namespace {

using tile = wl::tile<float, 8, 32>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<2>>>;
using ring = wl::pipeline<2, roles, tile>;
using source = wl::source<tile>;

/// Gives the kernel an array of five tiles.
auto with_source(void (*kernel)(int*, source),
                 const wl::config& how = wl::config().shared<ring>()) {
  return [=](int* line) {
    const wl::buffer<float> data(size_t{5} * tile::size);
    run(how, kernel, line, wl::make_source<tile>(data.data(), 40, 32, 32));
  };
}

__device__ void load_all(ring::producer& p, const source& in) {
  for (auto at : wl::tiles_of_block(in)) p.load(in, at);
}

__global__ void reads_one_too_many(int* line, const __grid_constant__ source in) {
  wl::dynamic_shared<ring>().run([&](ring::producer& p) { load_all(p, in); },
                                 [&](ring::consumer& c) {
                                   c.drop(5);
                                   BLAMED, c.next().release();
                                 });
}

TEST_F(Mistake, AConsumerReadsOneStageTooMany) {
  expect_report(with_source(reads_one_too_many),
                "stage 1, pass 2, but the producer returned after filling 5 stages.*role consumer");
}

__global__ void one_warp_holds_on(int* line, const __grid_constant__ source in) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) BLAMED, p.load(in, at);
      },
      [&](ring::consumer& c) {
        ring::stage first = c.next();
        if (c.team().index() != 0 || c.team().warp_rank() != 0) first.release();
        c.drop(4);
      });
}

TEST_F(Mistake, OneWarpNeverReleases) {
  expect_report(with_source(one_warp_holds_on),
                "role producer, stage 0, pass 1: 7 of 8 warps released the stage");
}

__global__ void fills_rows_past_the_tile(int* line, const __grid_constant__ source in) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) { BLAMED, p.acquire().load(wl::rows<8>(4), in, {0, 0}); },
      [](ring::consumer&) {});
}

TEST_F(Mistake, RowsThatLiePastTheirTile) {
  expect_report(with_source(fills_rows_past_the_tile),
                "8 rows from row 4 do not lie in a tile of 8");
}

__global__ void fills_another_tile(int* line, const __grid_constant__ source in) {
  __shared__ tile other;
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) { BLAMED, p.acquire().load(other, in, {0, 0}); },
      [](ring::consumer&) {});
}

TEST_F(Mistake, ASlotFillsATileOutsideItsStage) {
  expect_report(with_source(fills_another_tile), "a tile outside its stage");
}

__device__ wl::on_device<source> described;

template <int Offset, int Rows, int Pitch>
__global__ void describes(int* line) {
  BLAMED, described.set(reinterpret_cast<const float*>(&described) + Offset, Rows, 32, Pitch);
}

TEST_F(Mistake, TheDeviceDescribesAnArrayThatBreaksARule) {
  expect_report(launching(wl::config(), describes<1, 2, 32>), "multiples of 16 bytes");
  expect_report(launching(wl::config(), describes<0, -2, 32>), "extent 0 is -2");
  expect_report(launching(wl::config(), describes<0, 2, 28>), "stride 0 is 28 elements");
}

__global__ void acquires_too_many(int* line) {
  wl::dynamic_shared<wl::pipeline<1, roles, tile>>().run(
      [&](auto& p) {
        auto first = p.acquire();
        auto second = p.acquire();
      },
      [&](auto& c) {
        for ([[maybe_unused]] auto& stage : (BLAMED, c.stages())) delay(1);
      });
}

TEST_F(Mistake, AProducerNeverCommits) {
  expect_report(launching(wl::config().shared<ring>(), acquires_too_many),
                "role consumer, stage 0, pass 0: 0 of 1 warps committed the stage");
}

__global__ void forgets_to_pass(int* line) {
  __shared__ wl::turns<roles> order;
  __shared__ wl::barrier both;
  both.init(cg::this_thread_block(), 256);
  wl::together(order).run([](roles::team<0>) {},
                          [&](wl::turns<roles>::member& turn) {
                            BLAMED, turn.take();
                            both.arrive_and_wait();
                            turn.pass();
                          });
}

TEST_F(Mistake, ATeamWaitsForTheOtherWhileHoldingTheTurn) {
  expect_report(launching(wl::config().roles<roles>(), forgets_to_pass),
                "turn wait timed out.*team 1: 0 of 4 warps");
}

__global__ void reads_out_of_turn(int* line) {
  wl::dynamic_shared<wl::pipeline<2, roles, tile, wl::in_turns>>().run(
      [](auto& p) { auto slot = p.acquire(); }, [&](auto& c) { BLAMED, c.drop(); });
}

TEST_F(Mistake, AReadWithoutTheTurn) {
  expect_report(launching(wl::config().shared<ring>(), reads_out_of_turn),
                "without holding the turn");
}

__global__ void reduces_over_the_block(int* line) {
  const auto block = cg::this_thread_block();
  wl::dynamic_shared<ring>().run([](auto&) {},
                                 [&](auto&) { BLAMED, wl::reduce(block, 1, wl::plus{}); });
}

TEST_F(Mistake, ABlockCollectiveInsideARole) {
  expect_report(launching(wl::config().shared<ring>(), reduces_over_the_block),
                "whole block was called inside a role");
}

__global__ void lacks_grid_constant(int* line, source in) {
  wl::dynamic_shared<ring>().run([&](ring::producer& p) { BLAMED, p.load(in, {0, 0}); },
                                 [](auto&) {});
}

TEST_F(Mistake, AMissingGridConstant) {
  expect_report(with_source(lacks_grid_constant), "const __grid_constant__");
}

__global__ void starts_one_element_in(int* line, const __grid_constant__ source in) {
  wl::dynamic_shared<ring>().run([&](ring::producer& p) { BLAMED, p.load(in, {0, 1}); },
                                 [](auto&) {});
}

TEST_F(Mistake, AnInnerOffsetOfOneElement) {
  expect_report(
      with_source(starts_one_element_in),
      "inner coordinate 1 is not a multiple of 16 bytes; use a halo tile or any_alignment");
}

TEST_F(Mistake, TooLittleSharedMemory) {
  expect_report(with_source(reads_one_too_many, wl::config().roles<roles>().shared(1024)),
                "bytes of dynamic shared memory but was launched with 1024");
}

TEST_F(Mistake, ABlockSmallerThanItsRoles) {
  expect_report(with_source(reads_one_too_many, wl::config().block(256).shared(sizeof(ring) + 128)),
                "256 threads but its roles have 288");
}

__global__ void reads_after_release(int* line, const __grid_constant__ source in) {
  wl::dynamic_shared<ring>().run([&](ring::producer& p) { load_all(p, in); },
                                 [&](ring::consumer& c) {
                                   ring::stage stage = c.next();
                                   stage.release();
                                   BLAMED, stage.tile()(0, 0) = 1;
                                 });
}

TEST_F(Mistake, AStageUsedAfterItsRelease) {
  expect_report(with_source(reads_after_release), "used after its release");
}

}  // namespace
