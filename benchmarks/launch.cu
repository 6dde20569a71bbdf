// What launching costs the host, and what fewer or overlapping launches gain.
#include <cub/device/device_scan.cuh>

#include "dependent_chain/dependent_chain.cuh"
#include "particles/particles.cuh"
#include "support/bench.cuh"

namespace {

constexpr int launches = 200;

__global__ void count_launch(int* counter) {
  if (cg::this_grid().thread_rank() == 0) ++*counter;
}

/// With `demanding`, ours also finds the grid and makes the opt-in, which the raw launch is spared.
void overhead(bool demanding) {
  const wl::buffer<int> counter(1);
  const size_t shared = demanding ? 60 * 1024 : 0;
  const auto config = [&](cudaStream_t s) {
    return demanding ? wl::config(s).block(64).shared(shared).fill_device()
                     : wl::config(s).block(64);
  };
  const dim3 grid = wl::prepare(config(nullptr), count_launch).grid;
  const auto ours = [&](cudaStream_t s) {
    for (int i = 0; i < launches; ++i) wl::launch(config(s), count_launch, counter.data());
  };
  const auto raw = [&](cudaStream_t s) {
    for (int i = 0; i < launches; ++i) count_launch<<<grid, 64, shared, s>>>(counter.data());
  };
  bench::measure({{{"warpline", ours}, {"chevrons", raw}},
                  bench::zeroing(counter),
                  [&] { return counter.to_host()[0] == launches; },
                  bench::l2::warm,
                  launches,
                  bench::bound::none,
                  0,
                  true});
}

void chain() {
  bench::skip_unless(bench::compiled_arch() >= 90, "dependent launch needs sm_90");
  constexpr int count = 32768;
  const auto weights = bench::random_words(count);
  const wl::buffer<unsigned> a(count);
  const wl::buffer<unsigned> b(count);
  const auto factors = weights.to_host();
  auto want = factors;
  for (int layer = 0; layer < launches; ++layer) {
    const auto in = want;
    for (int i = 0; i < count; ++i) want[i] = (in[i] * factors[i]) + in[(i + 1) % count];
  }
  const auto with = [&](const char* name, bool overlap) {
    return bench::replayed({name, [&](cudaStream_t s) {
                              dependent_chain::run(weights.data(), a.data(), b.data(), count,
                                                   launches, overlap, s);
                            }});
  };
  bench::measure({{with("warpline", true), with("stream_order", false)},
                  bench::copying(weights, a).run,
                  [&] { return a.to_host() == want; },
                  bench::l2::warm,
                  launches});
}

__global__ void scatter_particles(float2* position, float2* velocity, int count) {
  wl::for_each(cg::this_grid(), count, [&](int i) {
    position[i] = {bench::unit_float(4 * i), bench::unit_float((4 * i) + 1)};
    velocity[i] = {bench::unit_float((4 * i) + 2), bench::unit_float((4 * i) + 3)};
  });
}

__global__ void move_particles(particles::world w, float dt) {
  wl::for_each(cg::this_grid(), w.count, [&](int i) { particles::move_and_count(w, i, dt); });
}

__global__ void place_particles(particles::world w) {
  wl::for_each(cg::this_grid(), w.count, [&](int i) { particles::place(w, i); });
  wl::for_each(cg::this_grid(), particles::cells, [&](int c) { w.population[c] = 0; });
}

void particle_steps(int count) {
  constexpr int steps = 20;
  constexpr float dt = 0.01F;
  const wl::buffer<float2> position(count);
  const wl::buffer<float2> velocity(count);
  const wl::buffer<int> slot(count);
  const wl::buffer<int> population(particles::cells + 1);
  const wl::buffer<int> start(particles::cells + 1);
  const wl::buffer<int> sorted(count);
  const particles::world w{count,        position.data(),   velocity.data(),
                           slot.data(),  population.data(), start.data(),
                           sorted.data()};
  const particles::workspace scratch;
  size_t bytes = 0;
  wl::check(
      cub::DeviceScan::ExclusiveSum(nullptr, bytes, w.population, w.start, particles::cells + 1));
  const wl::buffer<char> temporary(bytes);
  const auto each = [&](cudaStream_t s) {
    return wl::config(s).block(256).grid(wl::ceil_div(count, 256));
  };

  const auto fused = [&](cudaStream_t s) {
    for (int i = 0; i < steps; ++i) particles::step(w, dt, scratch, s);
  };
  const auto separate = [&](cudaStream_t s) {
    for (int i = 0; i < steps; ++i) {
      wl::launch(each(s), move_particles, w, dt);
      wl::check(cub::DeviceScan::ExclusiveSum(temporary.data(), bytes, w.population, w.start,
                                              particles::cells + 1, s));
      wl::launch(each(s), place_particles, w);
    }
  };
  const auto reset = [&](cudaStream_t s) {
    bench::zeroing(sorted)(s);
    wl::launch(each(s), scatter_particles, position.data(), velocity.data(), count);
  };
  const auto verify = [&] {
    const auto at = position.to_host();
    const auto starts = start.to_host();
    const auto list = sorted.to_host();
    for (int i = 0; i < count; ++i) {
      const int cell = particles::cell_of(at[i]);
      if (std::count(list.begin() + starts[cell], list.begin() + starts[cell + 1], i) != 1)
        return false;
    }
    return true;
  };
  bench::measure(
      {{bench::replayed({"warpline", fused}), bench::replayed({"separate_launches", separate})},
       reset,
       verify,
       bench::l2::warm,
       steps});
}

const bench::family family([] {
  bench::add("launch/plain", [] { overhead(false); });
  bench::add("launch/fill_device_opt_in", [] { overhead(true); });
  bench::add("dependent_chain/32768", chain);
  bench::add("particles/64Ki", [] { particle_steps(1 << 16); });
  bench::add("particles/1Mi", [] { particle_steps(1 << 20); });
});

}  // namespace
