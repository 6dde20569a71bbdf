// Step 2, for Hopper: one warp loads with TMA, and two warpgroups multiply with wgmma.
#pragma once

#include "problem.cuh"

namespace gemm::specialized {

constexpr int rows = 128;
constexpr int columns = 256;

// The producer gives its registers to the consumers. Each team sums 64 x 256 elements of C, which
// takes 128 registers in each thread.
using roles = wl::roles<wl::producer<1, wl::registers<40>>,
                        wl::consumer<4, wl::teams<2>, wl::registers<232>>>;

template <class T>
using stage = operands<T, rows, columns>;
template <class T>
using ring = wl::pipeline<4, roles, stage<T>>;

template <class T>
__global__ void __launch_bounds__(roles::threads, 1)
    kernel(const __grid_constant__ wl::source<operand<T, rows>> a,
           const __grid_constant__ wl::source<operand<T, columns>> b, const problem<T> p) {
  const int across = wl::ceil_div(p.n, columns);
  const int row = static_cast<int>(blockIdx.x) / across * rows;
  const int column = static_cast<int>(blockIdx.x) % across * columns;
  wl::dynamic_shared<ring<T>>().run(
      [&](auto& producer) {
        for (int k = 0; k < p.k; k += depth) {
          auto slot = producer.acquire();
          slot.load(&stage<T>::a, a, {row, k});
          slot.load(&stage<T>::b, b, {column, k});
        }
      },
      [&](auto& consumer) {
        const int own = 64 * consumer.team().index();
        wl::accumulator<wl::warpgroup_fragment<64, columns>, typename ring<T>::stage> sum(
            consumer.team());
        for (int k = 0; k < p.k; k += depth) {
          auto s = consumer.next();
          sum.add(wl::submatrix<64, depth>(s->a, own), wl::transposed(s->b), ::cuda::std::move(s));
        }
        gemm::write(consumer.team(), p, sum.wait(), row + own, column);
      });
}

template <class T>
void multiply(const problem<T>& given, cudaStream_t stream) {
  const problem<T> p = gemm::simplified(given);
  if (!gemm::accept(p, kernel<T>)) return;
  const int64_t tiles = wl::ceil_div<int64_t>(p.m, rows) * wl::ceil_div<int64_t>(p.n, columns);
  wl::launch(wl::config(stream).grid(tiles).shared<ring<T>>(), kernel<T>,
             wl::make_source<operand<T, rows>>(p.a, p.m, p.k, p.a_pitch),
             wl::make_source<operand<T, columns>>(p.b, p.n, p.k, p.b_pitch), p);
}

}  // namespace gemm::specialized
