// Asynchronous copies beside ordinary accesses to the same global memory. On sm_90 they are TMA,
// which takes another path through the memory system.
#include "support/test.cuh"

namespace {

using AfterStores = gpu_test;
constexpr int words = 2048;
using tile = wl::tile<unsigned, words>;
using roles = wl::roles<wl::producer<1>, wl::consumer<7>>;

enum class way : unsigned char { copy, ring, loop, add, within_loop, within_ring, ring_after_flag };

struct arrays {
  wl::source<tile> in;
  wl::sink<tile> out;
  unsigned* data;
  unsigned* noise;
  unsigned rounds;
};

constexpr unsigned noise_words = 1U << 26;

/// Stores `round` to the block's tile, behind scattered stores that slow these down.
template <class Group>
__device__ void write(const Group& group, const arrays& a, unsigned round) {
  for (unsigned i = 0; i < 2; ++i)
    a.noise[mix((round * 2) + i + (mix(blockIdx.x) * threadIdx.x)) % noise_words] = round;
  wl::for_each(group, words,
               [&](int i) { a.data[(blockIdx.x * words) + (i * 33 % words)] = round; });
}

template <way Way>
__global__ void round_trips(const __grid_constant__ arrays a, unsigned* wrong) {
  __shared__ tile own;
  __shared__ wl::barrier bar;
  __shared__ wl::flag<wl::scope::block> written;
  __shared__ wl::pipeline<1, roles, tile> ring;
  __shared__ wl::multistage<1, tile> loop;
  const auto block = cg::this_thread_block();
  const int64_t at = blockIdx.x * words;
  unsigned stale = 0;
  const auto expect = [&](const auto& group, const unsigned* got, unsigned value) {
    wl::for_each(group, words, [&](int i) { stale += got[i] != value ? 1 : 0; });
  };
  const auto load = [&](auto& slot, unsigned) { slot.load(a.in, at); };
  wl::for_each(block, words, [&](int i) { own(i) = 1; });
  bar.init(block);
  written.init(block);

  if constexpr (Way <= way::add) {
    for (unsigned round = 10; round <= 10 * a.rounds; round += 10) {
      write(block, a, round);
      if (Way == way::copy) {
        block.sync();
        wl::copy_async(block, own.data(), a.data + at, words, bar);
        bar.arrive_and_wait();
        expect(block, own.data(), round);
      } else if (Way == way::ring) {
        ring.run([&](auto& p) { p.load(a.in, at); },
                 [&](auto& c) {
                   const auto stage = c.next();
                   expect(c.team(), stage->data(), round);
                 });
      } else if (Way == way::loop) {
        loop.run(block, 1U, load, [&](const tile& t, unsigned) { expect(block, t.data(), round); });
      } else {
        wl::add_async(block, a.out, at, own);
        wl::wait_stores(block);
        expect(block, a.data + at, round + 1);
      }
      block.sync();
    }
  } else if constexpr (Way == way::within_loop) {  // Each item writes what the next one loads.
    loop.run(block, a.rounds, load, [&](const tile& t, unsigned round) {
      expect(block, t.data(), round);
      write(block, a, round + 1);
    });
  } else {  // The same in a ring, where the release of the stage or a flag says so.
    ring.run(
        [&](auto& p) {
          for (unsigned round = 0; round < a.rounds; ++round) {
            if (Way == way::ring_after_flag) written.await(p.team(), round);
            p.load(a.in, at);
          }
        },
        [&](auto& c) {
          for (unsigned round = 0; round < a.rounds; ++round) {
            auto stage = c.next();
            expect(c.team(), stage->data(), round);
            if (Way == way::ring_after_flag) stage.release();
            write(c.team(), a, round + 1);
            if (Way == way::ring_after_flag) written.publish(c.team(), round + 1);
          }
        });
  }
  atomicAdd(wrong, stale);
}

template <way Way>
void expect_fresh() {
  const int grid = light() ? 2 : 4 * wl::facts().sms;
  const wl::buffer<unsigned> data(size_t{words} * grid);
  const wl::buffer<unsigned> noise(noise_words);
  const wl::buffer<unsigned> wrong(1);
  const int64_t count = int64_t{words} * grid;
  run(blocks(grid, roles::threads), round_trips<Way>,
      arrays{wl::make_source<tile>(data.data(), count), wl::make_sink<tile>(data.data(), count),
             data.data(), noise.data(), static_cast<unsigned>(repetitions(1000))},
      wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

TEST_F(AfterStores, ACopyOnABarrier) { expect_fresh<way::copy>(); }
TEST_F(AfterStores, ARing) { expect_fresh<way::ring>(); }
TEST_F(AfterStores, AMultiStageLoop) { expect_fresh<way::loop>(); }
TEST_F(AfterStores, AReducingStore) { expect_fresh<way::add>(); }
TEST_F(AfterStores, TheNextItemOfALoop) { expect_fresh<way::within_loop>(); }
TEST_F(AfterStores, TheNextStageOfARing) { expect_fresh<way::within_ring>(); }
TEST_F(AfterStores, ARingAfterAFlag) { expect_fresh<way::ring_after_flag>(); }

__global__ void teams_store_and_the_block_waits(const __grid_constant__ wl::sink<tile> out,
                                                const unsigned* data, unsigned* wrong) {
  __shared__ tile tiles[2];
  const auto block = cg::this_thread_block();
  for (unsigned round = 1; round <= 50; ++round) {
    wl::partition<4, 4>::run([&](auto team) {
      const unsigned half = threadIdx.x / 128;
      wl::for_each(team, words, [&](int i) { tiles[half](i) = round; });
      wl::store_async(team, out, ((2 * blockIdx.x) + half) * words, tiles[half]);
    });
    wl::wait_stores(block);
    wl::for_each(block, 2 * words, [&](int i) {
      if (data[((2 * blockIdx.x + 2) * words) - 1 - i] != round) atomicAdd(wrong, 1);
    });
    block.sync();
  }
}

TEST_F(AfterStores, ALargerGroupWaitsForTheStoresOfItsTeams) {
  const int grid = repetitions(500);
  const wl::buffer<unsigned> data(size_t{2} * words * grid);
  const wl::buffer<unsigned> wrong(1);
  run(blocks(grid, 256), teams_store_and_the_block_waits,
      wl::make_sink<tile>(data.data(), int64_t{2} * words * grid), data.data(), wrong.data());
  EXPECT_EQ(wrong.to_host()[0], 0);
}

}  // namespace
