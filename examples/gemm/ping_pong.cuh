// Step 4: each team sums a tile of its own, and they take turns at the ring, so that one team's
// epilogue hides behind the other's products.
#pragma once

#include "problem.cuh"

namespace gemm::ping_pong {

constexpr int side = 128;
constexpr int blocks = 2;
using tiles = wl::banded_tiles<side, side, blocks>;
using roles = wl::roles<wl::producer<1, wl::registers<40>>,
                        wl::consumer<4, wl::teams<2>, wl::registers<232>>>;

template <class T>
using stage = operands<T, side, side>;
template <class T>
using ring = wl::pipeline<6, roles, stage<T>, wl::multicast<blocks>, wl::in_turns>;

template <class T>
struct shared {
  ring<T> loads;
  wl::store_ring<1, piece<T, side>> stores[2];
};

template <class T>
__global__ void __launch_bounds__(roles::threads, 1)
    kernel(const __grid_constant__ wl::source<operand<T, side>> a,
           const __grid_constant__ wl::source<operand<T, side>, wl::multicast<blocks>> b,
           const __grid_constant__ wl::sink<piece<T, side>> c, const problem<T> p) {
  auto& memory = wl::dynamic_shared<shared<T>>();
  const tiles work(p.m, p.n);
  memory.loads.run(
      [&](auto& producer) {
        for (const auto at : work) {
          for (int k = 0; k < p.k; k += depth) {
            auto slot = producer.acquire();
            slot.load(&stage<T>::a, a, {at[0], k});
            slot.load(&stage<T>::b, b, {at[1], k});
          }
        }
      },
      [&](auto& consumer) {
        const auto team = consumer.team();
        auto out = memory.stores[team.index()].open(team);
        for (const auto at : wl::every_nth(work, 2, team.index())) {
          wl::accumulator<wl::warpgroup_fragment<side, side>, typename ring<T>::stage> sum(team);
          consumer.take_turn();
          for (int k = 0; k < p.k; k += depth) {
            auto s = consumer.next();
            sum.add(s->a, wl::transposed(s->b), ::cuda::std::move(s));
          }
          consumer.pass_turn();
          gemm::write_by_tma(out, c, gemm::result(team, p, sum.wait(), at[0], at[1]), at[0], at[1]);
        }
      });
}

template <class T>
void multiply(const problem<T>& given, cudaStream_t stream) {
  const problem<T> p = gemm::simplified(given);
  if (!gemm::accept(p, kernel<T>)) return;
  wl::config how(stream);
  how.roles<ring<T>>();
  how.shared<shared<T>>();
  how.fill_evenly(tiles::count(p.m, p.n), blocks);
  if (wl::can_launch(wl::config(how).cluster(blocks), kernel<T>)) how.cluster(blocks);
  wl::launch(how, kernel<T>, wl::make_source<operand<T, side>>(p.a, p.m, p.k, p.a_pitch),
             wl::make_source<operand<T, side>, wl::multicast<blocks>>(p.b, p.n, p.k, p.b_pitch),
             wl::make_sink<piece<T, side>>(p.c, p.m, p.n, p.c_pitch), p);
}

}  // namespace gemm::ping_pong
