// Kernels with one race each, of the kind that a user writes. `Racy = false` is the mended kernel.
//
// The side that should come second has a little work to do first, as in a real kernel. That is what
// lets such a race pass for months.
#pragma once

#include "support/test.cuh"

namespace races {

constexpr unsigned threads = 160;
constexpr unsigned rounds = 8;
constexpr unsigned grid = 8;
using tile = wl::tile<unsigned, 128>;
using roles = wl::roles<wl::producer<1>, wl::consumer<2, wl::teams<2>>>;

struct state {
  wl::grid_barrier barrier;
  wl::mutex<wl::scope::device> lock;
  wl::flag<wl::scope::device> ready[grid];
  unsigned cells[grid][threads];
  unsigned count;
  unsigned wrong;
};

/// `in` holds 0, 1, 2 and so on.
struct arguments {
  wl::source<tile> in;
  const unsigned* numbers;
  state* shared;
};

__device__ inline void work() { delay(1500); }

__device__ inline void expect(const arguments& a, unsigned got, unsigned want) {
  if (got != want) atomicAdd(&a.shared->wrong, 1);
}

template <bool Racy>
__global__ void reads_a_stage_after_its_release(const __grid_constant__ arguments a) {
  __shared__ wl::pipeline<2, roles, tile> ring;
  ring.run(
      [&](auto& p) {
        for (unsigned i = 0; i < rounds; ++i) p.load(a.in, 128 * i);
      },
      [&](auto& c) {
        for (unsigned i = 0; i < rounds; ++i) {
          auto stage = c.next();
          const tile& t = stage.tile();
          work();
          if (Racy) stage.release();
          expect(a, t(c.team().thread_rank()), (128 * i) + c.team().thread_rank());
        }
      });
}

template <bool Racy>
__global__ void looks_back_at_the_last_tile(const __grid_constant__ arguments a) {
  __shared__ wl::multistage<3, tile> loop;
  const tile* before = nullptr;
  unsigned kept = 0;
  loop.run(
      cg::this_thread_block(), rounds, [&](auto& slot, unsigned i) { slot.load(a.in, 128 * i); },
      [&](const tile& t, unsigned i) {
        if (i > 0) expect(a, Racy ? (*before)(127) : kept, (128 * i) - 1);
        before = &t;
        kept = t(127);
      });
}

template <bool Racy>
__global__ void lacks_a_team_sync(const __grid_constant__ arguments a) {
  __shared__ unsigned exchanged[128];
  wl::partition<4, 1>::run(
      [&](auto team) {
        for (unsigned i = 0; i < rounds; ++i) {
          const unsigned sum = wl::reduce(team, i, wl::plus{});
          exchanged[threadIdx.x] = sum + threadIdx.x;
          work();
          if (!Racy) team.sync();
          expect(a, exchanged[127 - threadIdx.x], (128 * i) + 127 - threadIdx.x);
        }
      },
      [](auto) {});
}

template <bool Racy>
__global__ void publishes_for_the_block_alone(const __grid_constant__ arguments a) {
  const auto block = cg::this_thread_block();
  const unsigned next = (blockIdx.x + 1) % grid;
  a.shared->cells[blockIdx.x][threadIdx.x] = wl::reduce(block, 1U, wl::plus{});
  if (!Racy) a.shared->ready[blockIdx.x].publish(block, 1);
  if (Racy && threadIdx.x == 0) a.shared->ready[blockIdx.x].publish(1);
  a.shared->ready[next].await(1);
  expect(a, a.shared->cells[next][threads - 1 - threadIdx.x], threads);
}

template <bool Racy>
__global__ void refills_a_buffer_that_is_being_read(const __grid_constant__ arguments a) {
  __shared__ __align__(16) unsigned buffer[threads];
  const auto block = cg::this_thread_block();
  for (unsigned i = 0; i < rounds; ++i) {
    wl::copy_async(block, buffer, a.numbers + (threads * i), threads);
    wl::wait_copies(block);
    expect(a, buffer[threadIdx.x], (threads * i) + threadIdx.x);
    work();
    if (!Racy) block.sync();
  }
}

template <bool Racy>
__global__ void arrives_before_it_has_read(const __grid_constant__ arguments a) {
  __shared__ wl::barrier read;
  __shared__ unsigned cells[threads];
  const auto block = cg::this_thread_block();
  read.init(block);
  for (unsigned i = 0; i < rounds; ++i) {
    cells[threadIdx.x] = i;
    block.sync();
    if (!Racy) expect(a, cells[threads - 1 - threadIdx.x], i);
    const auto token = read.arrive();
    if (Racy) expect(a, cells[threads - 1 - threadIdx.x], i);
    read.wait(token);
    work();
  }
}

template <bool Racy>
__global__ void passes_the_turn_before_it_writes(const __grid_constant__ arguments a) {
  __shared__ wl::turns<roles> order;
  __shared__ unsigned last;
  if (threadIdx.x == 0) last = 0;
  wl::together(order).run([](auto) {},
                          [&](auto& turn) {
                            for (unsigned own = turn.team().index(); own < rounds; own += 2) {
                              turn.take();
                              work();
                              if (turn.team().thread_rank() == 0) expect(a, last, own);
                              if (Racy) turn.pass();
                              if (turn.team().thread_rank() == 0) last = own + 1;
                              if (!Racy) turn.pass();
                            }
                          });
}

template <bool Racy>
__global__ void unlocks_before_it_writes(const __grid_constant__ arguments a) {
  auto barrier = a.shared->barrier.open(cg::this_grid());
  for (unsigned i = 0; i < rounds && threadIdx.x == 0; ++i) {
    a.shared->lock.lock();
    work();
    const unsigned seen = a.shared->count;
    if (Racy) a.shared->lock.unlock();
    a.shared->count = seen + 1;
    if (!Racy) a.shared->lock.unlock();
  }
  barrier.sync();
  expect(a, a.shared->count, grid * rounds);
}

template <bool Racy>
__global__ void lacks_a_second_grid_barrier(const __grid_constant__ arguments a) {
  auto barrier = a.shared->barrier.open(cg::this_grid());
  for (unsigned i = 1; i <= rounds; ++i) {
    a.shared->cells[blockIdx.x][threadIdx.x] = i;
    barrier.sync();
    expect(a, a.shared->cells[(blockIdx.x + 1) % grid][threadIdx.x], i);
    work();
    if (!Racy) barrier.sync();
  }
}

template <bool Racy>
__global__ void writes_a_payload_after_the_commit(const __grid_constant__ arguments a) {
  __shared__ wl::pipeline<2, roles, unsigned> ring;
  ring.run(
      [&](auto& p) {
        for (unsigned i = 0; i < rounds; ++i) {
          if constexpr (Racy) {
            unsigned& payload = p.acquire().tile();  // The slot ends with this line.
            if (p.team().thread_rank() == 0) payload = i;
          } else {
            auto slot = p.acquire();
            if (p.team().thread_rank() == 0) slot.tile() = i;
          }
        }
      },
      [&](auto& c) {
        unsigned i = 0;
        for (auto& stage : c.stages()) {
          work();
          expect(a, stage.tile(), i++);
        }
      });
}

}  // namespace races
