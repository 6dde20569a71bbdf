// Kernels with a planted limit each, and the verdicts on them.
//
// The delays dwarf the library's own time, and a shaken build's. Each block has its own pace, so
// that another process, which stops all blocks at once, does not catch them all in the same wait.
#include "traced/traces.cuh"

namespace {

using wl::waiting_for;

constexpr int grid = 8;
constexpr int steps = 48;
constexpr wl::trace_options all_blocks{0, grid, 1024};

using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;

/// In units of about 30,000 cycles a step.
struct costs {
  int producer;
  int teams[2];
};

__device__ void spend(int units) { delay(units * 2500 * static_cast<int>(8 + blockIdx.x)); }

constexpr int first_line = __LINE__;
template <int Stages>
__global__ void __launch_bounds__(roles::threads) relay(costs cost, int* sums) {
  __shared__ wl::pipeline<Stages, roles, int> ring;
  ring.run(
      [&](auto& p) {
        for (int i = 0; i < steps; ++i) {
          auto slot = p.acquire();
          spend(cost.producer);
          if (p.team().thread_rank() == 0) slot.tile() = i;
        }
      },
      [&](auto& c) {
        int sum = 0;
        for (auto& stage : c.stages(steps)) {
          wl::traced("use", [&] { spend(c.team().index() == 0 ? cost.teams[0] : cost.teams[1]); });
          sum += stage.tile();
        }
        if (c.team().thread_rank() == 0) atomicAdd(sums, sum);
      });
}

template <int Stages>
wl::trace relayed(costs cost, const wl::trace_options& options = all_blocks) {
  const wl::buffer<int> sums(1);
  wl::trace t = trace_of(
      options, [&] { run(blocks(grid, roles::threads), relay<Stages>, cost, sums.data()); });
  EXPECT_EQ(sums.to_host()[0], grid * steps * (steps - 1));
  return t;
}

class Planted : public gpu_test {};

TEST_F(Planted, TooFewStages) {
  const wl::trace t = relayed<1>({4, {4, 4}});
  EXPECT_EQ(t.limit(), wl::bottleneck::stages);
  ASSERT_EQ(t.roles().size(), 2);
  EXPECT_NEAR(waits_of(t.roles()[0], waiting_for::free_stage).share, 0.5, 0.25);
  EXPECT_NEAR(waits_of(t.roles()[1], waiting_for::loads).share, 0.5, 0.25);
}

TEST_F(Planted, EnoughStages) { EXPECT_EQ(relayed<4>({8, {8, 8}}).limit(), wl::bottleneck::none); }

TEST_F(Planted, SlowProducer) {
  EXPECT_EQ(relayed<4>({8, {1, 1}}).limit(), wl::bottleneck::producer);
}

TEST_F(Planted, SlowConsumer) {
  const wl::trace t = relayed<4>({1, {8, 8}});
  EXPECT_EQ(t.limit(), wl::bottleneck::consumer);
  EXPECT_GT(t.roles().at(1).spans.at(0).share, 0.7);
}

TEST_F(Planted, UnequalTeams) {
  const wl::trace t = relayed<4>({0, {1, 8}});
  EXPECT_EQ(t.limit(), wl::bottleneck::teams);
  EXPECT_EQ(t.verdict().find("team 1 of the consumer"), 0);
}

TEST_F(Planted, EveryWaitAndHoldIsCountedAtItsLine) {
  const wl::trace t = relayed<4>({0, {0, 0}});
  ASSERT_EQ(t.roles().size(), 2);
  EXPECT_EQ(t.roles()[0].name, "producer");
  const wl::wait_times acquires = waits_of(t.roles()[0], waiting_for::free_stage);
  EXPECT_EQ(acquires.count, grid * steps);
  EXPECT_EQ(acquires.ring, 0);
  EXPECT_EQ(acquires.line, first_line + 7);
  EXPECT_EQ(acquires.file, __FILE__);
  const wl::wait_times reads = waits_of(t.roles()[1], waiting_for::loads);
  EXPECT_EQ(reads.count, 2 * grid * steps);
  EXPECT_EQ(reads.line, first_line + 14);
  EXPECT_EQ(t.roles()[1].spans.at(0).line, first_line + 15);
  EXPECT_EQ(holds_of(t, "stage of ring 0"), 3 * grid * steps);
  EXPECT_EQ(occurrences(t.json(), "thread_name"), 3 * grid);
  EXPECT_EQ(t.dropped(), 0);
}

TEST_F(Planted, AFullBufferCountsWhatItDropsAndKeepsTheVerdict) {
  const wl::trace whole = relayed<4>({8, {1, 1}});
  for (const int room : {1, 2, 61}) {
    const wl::trace cut = relayed<4>({8, {1, 1}}, {0, grid, room});
    EXPECT_EQ(cut.events(), 3 * grid * room);
    EXPECT_EQ(cut.events() + cut.dropped(), whole.events());
    EXPECT_EQ(cut.limit(), room > 2 ? wl::bottleneck::producer : wl::bottleneck::unknown);
  }
}

TEST_F(Planted, AnyLaunchRecordsUntilTheTracerEnds) {
  const wl::buffer<int> sums(1);
  cudaStream_t stream = nullptr;
  wl::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const auto launch = [&] { relay<4><<<grid, roles::threads, 0, stream>>>({}, sums.data()); };
  // The graph is older than the tracer, and outlives it.
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  wl::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  wl::check(cudaStreamEndCapture(stream, &graph));
  wl::check(cudaGraphInstantiate(&replay, graph));
  wl::check(cudaGraphLaunch(replay, stream));
  {
    wl::tracer tracer(all_blocks);
    EXPECT_THROW(wl::tracer{all_blocks}, wl::error);
    EXPECT_EQ(tracer.read().events(), 0);
    launch();
    const int64_t each = tracer.read().events();
    EXPECT_GT(each, 0);
    tracer.clear(stream);
    for (int i = 0; i < 3; ++i) wl::check(cudaGraphLaunch(replay, stream));
    const wl::trace t = tracer.read();
    EXPECT_EQ(t.events(), 3 * each);
    ASSERT_EQ(t.roles().size(), 2);
    EXPECT_EQ(waits_of(t.roles()[0], waiting_for::free_stage).count, 3 * grid * steps);
  }
  wl::check(cudaGraphLaunch(replay, stream));
  EXPECT_EQ(sums.to_host()[0], 6 * grid * steps * (steps - 1));
  wl::check(cudaGraphExecDestroy(replay));
  wl::check(cudaGraphDestroy(graph));
  wl::check(cudaStreamDestroy(stream));
}

TEST_F(Planted, KernelsAtTheSameTimeLoseNoEventUncounted) {
  const int64_t each = relayed<4>({}).events();
  const wl::buffer<int> sums(1);
  cudaStream_t streams[2];
  for (cudaStream_t& s : streams) wl::check(cudaStreamCreate(&s));
  const wl::trace t = trace_of(all_blocks, [&] {
    for (cudaStream_t s : streams)
      wl::launch(blocks(grid, roles::threads).stream(s), relay<4>, costs{1, {1, 1}}, sums.data());
  });
  EXPECT_EQ(t.events() + t.dropped(), 2 * each);
  for (cudaStream_t s : streams) wl::check(cudaStreamDestroy(s));
}

template <class Order>
__global__ void __launch_bounds__(roles::threads) take_turns() {
  __shared__ Order order;
  wl::together(order).run([](auto) {},
                          [](auto& turn) {
                            for (int i = 0; i < steps; ++i) {
                              turn.take();
                              spend(4);
                              turn.pass();
                            }
                          });
}

TEST_F(Planted, AllTheWorkWithinATurn) {
  for (const auto kernel : {take_turns<wl::turns<roles>>, take_turns<wl::rotation<roles>>}) {
    const wl::trace t = trace_of(all_blocks, [&] { run(blocks(grid, roles::threads), kernel); });
    EXPECT_EQ(t.limit(), wl::bottleneck::turns);
    const wl::wait_times waits = waits_of(t.roles().at(1), waiting_for::turn);
    EXPECT_EQ(waits.count, 2 * grid * steps);
    EXPECT_NEAR(waits.share, 0.5, 0.25);
    EXPECT_EQ(holds_of(t, "turn"), 2 * grid * steps);
  }
}

__global__ void __launch_bounds__(roles::threads) leave_within_a_turn() {
  __shared__ wl::turns<roles> order;
  wl::together(order).run([](auto) {},
                          [](auto& turn) {
                            turn.take();
                            if (turn.team().index() == 0) {
                              turn.leave();
                            } else {
                              turn.pass();
                            }
                          });
}

TEST_F(Planted, LeavingEndsTheTurn) {
  const wl::trace t =
      trace_of(all_blocks, [] { run(blocks(grid, roles::threads), leave_within_a_turn); });
  EXPECT_EQ(waits_of(t.roles().at(1), waiting_for::turn).count, 3 * grid);
  EXPECT_EQ(holds_of(t, "turn"), 2 * grid);
}

TEST_F(Planted, TwoKernelsAreTwoRuns) {
  const wl::trace t = trace_of(all_blocks, [] {
    run(blocks(grid, roles::threads), take_turns<wl::turns<roles>>);
    run(blocks(grid, roles::threads), take_turns<wl::rotation<roles>>);
  });
  ASSERT_EQ(t.roles().size(), 4);
  EXPECT_EQ(t.roles()[1].run, 0);
  EXPECT_EQ(t.roles()[2].run, 1);
}

using tile = wl::tile<int, 256>;

/// The first warp, which is the one that records, spends `first` a step, and the other `second`.
__global__ void __launch_bounds__(64)
    loop(const __grid_constant__ wl::source<tile> in, int first, int second) {
  wl::dynamic_shared<wl::multistage<3, tile>>().run(
      cg::this_thread_block(), in,
      [&](const tile&, wl::coord<1>) { spend(threadIdx.x < 32 ? first : second); });
}

TEST_F(Planted, AMultistageLoop) {
  const wl::buffer<int> in(size_t{grid} * steps * tile::size);
  const auto looped = [&](int first, int second) {
    return trace_of(all_blocks, [&] {
      run(blocks(grid, 64).shared<wl::multistage<3, tile>>(), loop,
          wl::make_source<tile>(in.data(), static_cast<int64_t>(in.size())), first, second);
    });
  };
  const wl::trace slow = looped(8, 1);
  EXPECT_EQ(slow.limit(), wl::bottleneck::consumer);
  ASSERT_EQ(slow.roles().size(), 1);
  EXPECT_EQ(waits_of(slow.roles()[0], waiting_for::loads).count, grid * steps);
  EXPECT_EQ(holds_of(slow, "stage"), grid * steps);
  EXPECT_EQ(looped(1, 8).limit(), wl::bottleneck::teams);
}

__global__ void __launch_bounds__(64) stores(const __grid_constant__ wl::sink<tile> out) {
  __shared__ wl::store_ring<2, tile> ring;
  wl::traced("all", [&] {
    auto writer = ring.open(cg::this_thread_block());
    for (const auto at : wl::tiles_of_block(out)) {
      tile& t = writer.acquire();
      for (unsigned i = threadIdx.x; i < tile::size; i += 64) t.data()[i] = 1;
      writer.store(out, at);
    }
  });
}

TEST_F(Planted, AStoreRingWaitsAtEachTileAndAtItsEnd) {
  const wl::buffer<int> out(size_t{grid} * steps * tile::size);
  const wl::trace t = trace_of(all_blocks, [&] {
    run(blocks(grid, 64), stores,
        wl::make_sink<tile>(out.data(), static_cast<int64_t>(out.size())));
  });
  EXPECT_EQ(out.to_host(), std::vector<int>(out.size(), 1));
  ASSERT_EQ(t.roles().size(), 1);
  EXPECT_EQ(waits_of(t.roles()[0], waiting_for::stores).count, 2 * grid * (steps + 1));
}

__global__ void spans(int* out) {
  __shared__ char not_a_literal[2];
  const unsigned block = blockIdx.x + (gridDim.x * blockIdx.y);
  const int result = wl::traced(block == 4 ? "\"four\"\\\n</script>" : "other", [&] {
    wl::traced(not_a_literal, [] {});
    return wl::traced("inner", [] { return 7; });
  });
  atomicAdd(out, result);
}

TEST_F(Planted, OnlyChosenBlocksRecordAndNamesStayText) {
  const wl::buffer<int> out(1);
  const wl::trace t =
      trace_of({4, 1, 64}, [&] { spans<<<dim3(3, 2), dim3(8, 4, 3)>>>(out.data()); });
  EXPECT_EQ(out.to_host()[0], 6 * 96 * 7);
  ASSERT_EQ(t.roles().size(), 1);
  EXPECT_EQ(t.roles()[0].name, "\"four\"\\\n</script>");
  EXPECT_EQ(t.roles()[0].busy.size(), 3);
  ASSERT_EQ(t.roles()[0].spans.size(), 2);
  EXPECT_EQ(t.roles()[0].spans[0].name + t.roles()[0].spans[1].name, "inner");
  EXPECT_EQ(t.roles()[0].spans[0].count, 3);
  EXPECT_EQ(occurrences(t.json(), "block 4"), 3);
  EXPECT_EQ(occurrences(t.json(), "</script>"), 0);
}

}  // namespace
