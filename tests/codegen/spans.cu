// Spans around and between products in flight. An ordinary build must hold nothing of them, and a
// traced one must neither spill nor be serialised.
#include <warpline/memory/shared.cuh>
#include <warpline/mma/accumulator.cuh>
#include <warpline/pipeline/pipeline.cuh>
#include <warpline/pipeline/traced.cuh>

namespace wl = warpline;

using tile = wl::swizzled_tile<__half, 128, 64, 64>;
using roles = wl::roles<wl::producer<1, wl::registers<24>>,
                        wl::consumer<4, wl::teams<2>, wl::registers<240>>>;
using ring = wl::pipeline<4, roles, tile>;

// 90a: wgmma.mma_async 4
extern "C" __global__ void __launch_bounds__(roles::threads, 1)
    spans(const __grid_constant__ wl::source<tile> in, __half* out) {
  wl::dynamic_shared<ring>().run(
      [&](auto& p) {
        for (int i = 0; i < in.extent(0); i += 64) wl::traced("load", [&] { p.load(in, {i, 0}); });
      },
      [&](auto& c) {
        wl::accumulator<wl::warpgroup_fragment<64, 64>, ring::stage> sum(c.team());
        for (int i = 0; i < in.extent(0); i += 64) {
          wl::traced("step", [&] {
            auto s = c.next();
            sum.add(s.tile(), wl::transposed(s.tile()), cuda::std::move(s));
          });
        }
        wl::pack<__half>(wl::traced("wait", [&] { return sum.wait(); })).store(out, 64, 64, 64);
      });
}
