// One kernel that reads its steps at run time.
#pragma once

#include <cuda/std/optional>

#include "generated/group_steps.cuh"

namespace steps {

using roles = wl::roles<wl::producer<2>, wl::consumer<3, wl::teams<2>>>;
static_assert(roles::threads == threads);

struct block_memory {
  home shared[homes];
  wl::scratch<affine> scratch;
  shared_items items;
  wl::pipeline<2, roles, tile> tiles;
  wl::pipeline<2, roles, unsigned, wl::in_turns> numbers;
  wl::turns<roles> order;
  wl::rotation<roles> rotation;
  wl::cluster_scratch<affine> kept_open;
  wl::cluster_scratch<unsigned> reopened;
  wl::barrier landed;
  unsigned passed[2];
  unsigned inbox[threads];
};

/// A block's global words: a tile for each home, and one for each stage that a producer may load.
constexpr unsigned words_per_block = (homes + program::capacity) * tile_words;

/// What the blocks of a cooperative launch share.
struct grid_memory {
  wl::work_queue queue;
  wl::grid_barrier barrier;
  unsigned total;
  unsigned inbox[8 * threads];
};

struct arguments {
  const program* programs;
  int count;  // 0 if each block runs the program of its own number. Otherwise all run all.
  unsigned* digests;
  unsigned* words;
  const paged_words* pages;
  grid_memory* grid;
  wl::grid_scratch<affine>* scratch;
};

/// Makes one warp in four late for a step.
__device__ inline void be_late(step s) {
  const unsigned luck = mix(s.salt ^ (threadIdx.x / 32 * 977) ^ blockIdx.x);
  if (luck % 4 == 0) delay(static_cast<int>(luck / 4 % 2000));
}

/// The first team writes in its turn, and the second reads in its own.
template <class Turn>
__device__ unsigned hand_on(Turn& turn, step s, unsigned& cell) {
  turn.take();
  const unsigned seen = turn.team().index() == 1 ? cell : 0;
  if (turn.team().index() == 0 && turn.team().thread_rank() == 95) cell = s.salt;
  turn.pass();
  return seen;
}

/// Runs the steps from `first` up to `last` inside one run of roles.
__device__ inline void run_roles(const step* first, const step* last, block_memory& m,
                                 const surroundings& all, unsigned& digest) {
  const auto each_step = [&](const auto& team, auto between_roles) {
    for (const step* s = first; s != last; ++s) {
      be_late(*s);
      unsigned result = 0;
      if (s->what >= op::ring_load) {
        result = between_roles(*s, s - first);
      } else {
        result =
            s->who == group::role_team ? take_step(team, *s, all) : take_step_within_warp(*s, all);
      }
      digest = mix(digest) + result;
    }
  };
  const auto word_at = [&](int64_t number) {
    return all.first_word + ((homes + number) * tile_words);
  };
  for (const step* s = first; s != last; ++s) {  // No barrier of ours: the run must order these.
    if (s->what == op::ring_load && threadIdx.x >= threads - tile_words)
      all.words[word_at(s - first) + (threadIdx.x % tile_words)] = word_of(*s, 0, threadIdx.x);
  }

  wl::together(m.tiles, m.numbers, m.order, m.rotation)
      .run(
          [&](auto& tiles, auto& numbers) {
            each_step(tiles.team(), [&](step s, int64_t number) {
              if (s.what == op::ring_load) tiles.load(*all.in, word_at(number));
              if (s.what == op::ring_write) {
                auto slot = tiles.acquire();
                wl::for_each(tiles.team(), tile_words,
                             [&](unsigned i) { slot.tile()(i) = word_of(s, 0, i); });
              }
              for (unsigned i = 0; i < 2 && s.what == op::ring_in_turns; ++i) {
                auto slot = numbers.acquire();
                if (numbers.team().thread_rank() == 63) slot.tile() = s.salt + i;
              }
              return 0U;
            });
          },
          [&](auto& tiles, auto& numbers, auto& turn, auto& rotation) {
            each_step(tiles.team(), [&](step s, int64_t) -> unsigned {
              if (s.what == op::turn) return hand_on(turn, s, m.passed[0]);
              if (s.what == op::rotation) return hand_on(rotation, s, m.passed[1]);
              if (s.what == op::ring_in_turns) {
                numbers.take_turn();
                const auto stage = numbers.next();
                numbers.pass_turn();
                return stage.tile();
              }
              const auto stage = tiles.next();
              return stage.tile()((tiles.team().thread_rank() + 1) % tile_words);
            });
          });
}

template <class Group, class Handle>
__device__ unsigned take_wide_step(const Group& g, step s, unsigned x, Handle& opened) {
  if (s.what == op::sum) return wl::reduce(g, x, wl::plus{}, opened);
  if (s.what == op::ordered) return wl::reduce(g, affine{x | 1, x}, compose{}, opened).b;
  if (s.what == op::scan) return wl::exclusive_scan(g, x, 0, wl::plus{}, opened);
  return wl::broadcast(g, x, s.salt % g.num_threads(), opened);
}

template <class Handle>
__device__ unsigned take_cluster_step(step s, block_memory& m, Handle& opened) {
  const auto cluster = wl::this_cluster();
  const unsigned x = value_of(s, (blockIdx.x * threads) + threadIdx.x);
  if (s.what == op::reopen) {
    auto again = m.reopened.open(cluster);
    return wl::reduce(cluster, x, wl::plus{}, again);
  }
  if (s.what == op::top_k) {
    const auto best = wl::top_k<2>(cluster, wl::items<unsigned, 2>{{x, second_of(x)}});
    return best[0].value + best[1].index;
  }
  if (s.what != op::send) return take_wide_step(cluster, s, x, opened);
  m.landed.init(cg::this_thread_block());
  unsigned got = 0;
  {
    const wl::peers peers(cluster);
    peers.send((cluster.block_rank() + 1) % cluster.num_blocks(), m.inbox[threadIdx.x], x,
               m.landed);
    wl::phase phase;
    peers.wait(m.landed, phase);
    got = m.inbox[threadIdx.x];
  }
  m.landed.destroy(cg::this_thread_block());
  return got;
}

__device__ inline unsigned take_grid_step(step s, const arguments& a) {
  const auto grid = cg::this_grid();
  const auto rank = static_cast<unsigned>(grid.thread_rank());
  const unsigned x = value_of(s, rank);
  if (s.what <= op::broadcast) {
    auto opened = a.scratch->open(grid);
    return take_wide_step(grid, s, x, opened);
  }
  auto barrier = a.grid->barrier.open(grid);
  const auto draw = [&](const auto& g, auto items) {
    for (const unsigned item : items) {
      if (g.thread_rank() == 0) atomicAdd(&a.grid->total, item + 1);
    }
  };
  const auto block = cg::this_thread_block();
  const auto octet = cg::tiled_partition<8>(block);
  wl::work_queue& queue = a.grid->queue;
  if (s.what == op::grid_barrier) {
    a.grid->inbox[(rank + threads) % grid.num_threads()] = x;
  } else if (s.what == op::last_block) {
    const auto sum = a.scratch->reduce_to_last_block(affine{1, x}, compose{});
    if (sum && threadIdx.x == 0) a.grid->total = sum->b;
  } else if (s.who == group::octet) {
    draw(octet, queue.items_per_group(octet, queue_items(s)));
  } else if (s.who == group::halves) {
    wl::partition<4, 4>::run([&](auto team) {
      draw(team, queue.items_per_group(team, queue_items(s), threadIdx.x / 128, 2));
    });
  } else {
    draw(block, queue.items(block, queue_items(s)));
  }
  barrier.sync();
  const unsigned result = s.what == op::grid_barrier ? a.grid->inbox[rank] : a.grid->total;
  barrier.sync();
  if (rank == 0) a.grid->total = 0;
  barrier.sync();
  return result;
}

static __global__ void __launch_bounds__(threads)
    interpret(const __grid_constant__ wl::source<tile> in,
              const __grid_constant__ wl::sink<tile> out, const arguments a) {
#if __CUDA_ARCH__ >= 800 || defined(__clang__)
  const auto block = cg::this_thread_block();
#else
  __shared__ cg::block_tile_memory<threads> tile_memory;
  const auto block = cg::this_thread_block(tile_memory);
#endif
  // In a cluster, merely making such a tile writes to the first block's shared memory.
  cuda::std::optional<decltype(cg::tiled_partition<64>(block))> tile64;
  if (wl::this_cluster().num_blocks() == 1) tile64.emplace(cg::tiled_partition<64>(block));
  auto& m = poisoned(wl::dynamic_shared<block_memory>());
  const surroundings all{
      m.shared, &m.scratch, &m.items, a.words, int64_t{blockIdx.x} * words_per_block,
      &in,      &out,       a.pages};
  auto opened = m.kept_open.open(wl::this_cluster());

  const auto take = [&](step s) {
    unsigned result = 0;
    const auto as_team = [&](const auto& team) { result = take_step(team, s, all); };
    if (s.who == group::cluster) return take_cluster_step(s, m, opened);
    if (is_wide(s)) return take_grid_step(s, a);
    if (s.who <= group::scattered) return take_step_within_warp(s, all);
    if (s.who == group::tile64) as_team(*tile64);
    if (s.who == group::halves) wl::partition<4, 4>::run(as_team);
    if (s.who == group::uneven) {
      __syncthreads();  // Two different partitions need it.
      wl::partition<1, 7>::run(as_team);
      __syncthreads();
    }
    if (s.who == group::block_team) as_team(wl::block_team<8>());
    if (s.what == op::named_barrier) {
      using everyone = wl::named_barrier<wl::rotation<roles>::next_barrier, threads>;
      m.inbox[threadIdx.x] = value_of(s, threadIdx.x);
      everyone::sync();
      result = m.inbox[threads - 1 - threadIdx.x];
      everyone::sync();
    } else if (s.who == group::block) {
      as_team(block);
    }
    return result;
  };

  for (int number = 0; number < max(a.count, 1); ++number) {
    const program& p = a.programs[a.count == 0 ? blockIdx.x : number];
    unsigned digest = 0;
    for (const step* s = p.at; s != p.at + p.size;) {
      const step* last = s;
      while (last != p.at + p.size && last->in_role) ++last;
      if (last != s) {
        run_roles(s, last, m, all, digest);
        s = last;
      } else {
        be_late(*s);
        digest = mix(digest) + take(*s++);
      }
    }
    a.digests[(((size_t{1} * number * gridDim.x) + blockIdx.x) * threads) + threadIdx.x] = digest;
  }
}

}  // namespace steps
