#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "particles.cuh"

namespace wl = warpline;

int main() try {
  constexpr int count = 200'000;
  constexpr float dt = 0.01F;
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> draw(0, 1);
  std::vector<float2> at(count);
  std::vector<float2> speed(count);
  for (float2& p : at) p = {draw(engine), draw(engine)};
  for (float2& v : speed) v = {draw(engine) - 0.5F, draw(engine) - 0.5F};
  const wl::buffer<float2> position(at);
  const wl::buffer<float2> velocity(speed);
  const wl::buffer<int> slot(count);
  const wl::buffer<int> population(particles::cells);
  const wl::buffer<int> start(particles::cells + 1);
  const wl::buffer<int> sorted(count);
  const particles::world world{count,        position.data(),   velocity.data(),
                               slot.data(),  population.data(), start.data(),
                               sorted.data()};
  const particles::workspace scratch;

  for (int step = 0; step < 10; ++step) {
    particles::step(world, dt, scratch, nullptr);
    for (int i = 0; i < count; ++i)
      at[i] = {particles::advance(at[i].x, speed[i].x, dt),
               particles::advance(at[i].y, speed[i].y, dt)};
  }

  // Every particle must be listed in the cell that the host moved it to.
  const auto starts = start.to_host();
  const auto list = sorted.to_host();
  int found = 0;
  for (int i = 0; i < count; ++i) {
    const int cell = particles::cell_of(at[i]);
    found += static_cast<int>(
        std::count(list.begin() + starts[cell], list.begin() + starts[cell + 1], i));
  }
  std::cout << found << " of " << count << " particles are in their cells\n";
  return found == count && starts.back() == count ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
