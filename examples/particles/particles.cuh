// One cooperative kernel moves particles and then sorts them into the cells of a spatial grid.
#pragma once

#include <warpline/warpline.cuh>

namespace particles {

namespace wl = warpline;
namespace cg = cooperative_groups;

constexpr int side = 256;  // Cells along each edge of the unit square.
constexpr int cells = side * side;
constexpr int threads = 1024;
using workspace = wl::workspace<wl::grid_scratch<int>>;

/// Device arrays. After a step, cell c holds the particles `sorted[start[c]]` up to
/// `sorted[start[c + 1]]`.
struct world {
  int count;
  float2* position;
  const float2* velocity;
  int* slot;        // Per particle: its place within its cell.
  int* population;  // Per cell. Zero before and after a step.
  int* start;       // Per cell, and one more.
  int* sorted;
};

__host__ __device__ inline float advance(float x, float speed, float dt) {
  const float moved = fmaf(speed, dt, x);
  return moved - floorf(moved);  // The square wraps around.
}

__host__ __device__ inline int cell_of(float2 p) {
  return (static_cast<int>(p.y * side) % side * side) + (static_cast<int>(p.x * side) % side);
}

__device__ inline void move_and_count(const world& w, int i, float dt) {
  const float2 p = {advance(w.position[i].x, w.velocity[i].x, dt),
                    advance(w.position[i].y, w.velocity[i].y, dt)};
  w.position[i] = p;
  w.slot[i] = atomicAdd(&w.population[cell_of(p)], 1);
}

__device__ inline void place(const world& w, int i) {
  w.sorted[w.start[cell_of(w.position[i])] + w.slot[i]] = i;
}

static __global__ void __launch_bounds__(threads)
    kernel(world w, float dt, wl::grid_scratch<int>* scratch) {
  const auto grid = cg::this_grid();
  auto opened = scratch->open(grid);

  wl::for_each(grid, w.count, [&](int i) { move_and_count(w, i, dt); });
  opened.sync();  // Every cell is counted.

  // Each thread takes consecutive cells.
  const int per_thread = wl::ceil_div(cells, static_cast<int>(grid.num_threads()));
  const int first = static_cast<int>(grid.thread_rank()) * per_thread;
  const int last = min(first + per_thread, cells);
  int mine = 0;
  for (int c = first; c < last; ++c) mine += w.population[c];
  int start = wl::exclusive_scan(grid, mine, 0, wl::plus{}, opened);
  for (int c = first; c < last; ++c) {
    w.start[c] = start;
    if (c + 1 < last) start += w.population[c];
    w.population[c] = 0;
  }
  if (first == 0) w.start[cells] = w.count;

  // A thread loads its first particle before the barrier, so that the two overlap.
  const int own = static_cast<int>(grid.thread_rank());
  const int stride = static_cast<int>(grid.num_threads());
  const float2 at = own < w.count ? w.position[own] : float2{};
  const int slot = own < w.count ? w.slot[own] : 0;
  opened.sync();  // Every cell has its start.

  if (own < w.count) w.sorted[w.start[cell_of(at)] + slot] = own;
  wl::for_each(grid, w.count - stride, [&](int i) { place(w, i + stride); });
}

inline void step(const world& w, float dt, const workspace& scratch, cudaStream_t stream) {
  // Smaller blocks spread little work over all SMs. Larger ones make the barriers cheaper.
  const int work = w.count > cells ? w.count : cells;
  const int block = work < wl::facts().sms * threads ? threads / 2 : threads;
  wl::launch(wl::config(stream).block(block).fill_device(wl::ceil_div(work, block)).cooperative(),
             kernel, w, dt, scratch.get());
}

}  // namespace particles
