// Halo tiles of an unaligned array by cp.async: one producer warp beside 16 that wait for it.
#include "support/bench.cuh"

namespace {

using brick = wl::halo_tile<double, 1, 8, 8, 32>;
using source = wl::source<brick, wl::any_alignment, wl::via_cp_async>;
using roles = wl::roles<wl::producer<1>, wl::consumer<16>>;
using ring = wl::pipeline<3, roles, brick>;
using loop = wl::multistage<3, brick, wl::via_cp_async>;

template <class Group>
__device__ double sum_of(const Group& group, const brick& t) {
  double sum = 0;
  wl::for_each(group, brick::size, [&](int i) { sum += t(i / 256, i / 32 % 8, i % 32); });
  return sum;
}

__global__ void __launch_bounds__(roles::threads)
    by_ring(const __grid_constant__ source in, double* out) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        double sum = 0;
        for (auto& stage : c.stages()) sum += sum_of(c.team(), stage.tile());
        wl::atomic_add(c.team(), out, sum);
      });
}

__global__ void by_loop(const __grid_constant__ source in, double* out) {
  const auto block = wl::block_team<8>();
  double sum = 0;
  wl::dynamic_shared<loop>().run(block, in,
                                 [&](const brick& t, wl::coord<3>) { sum += sum_of(block, t); });
  wl::atomic_add(block, out, sum);
}

void halo_tiles() {
  bench::skip_unless(wl::dynamic_shared_bytes<ring> <= wl::facts().shared_per_block,
                     "the stages do not fit in shared memory");
  std::vector<double> values(size_t{255} * 255 * 255);
  double want = 0;
  for (size_t i = 0; i < values.size(); ++i) want += values[i] = bench::mix(i) % 1000;
  const wl::buffer<double> data(values);
  const wl::buffer<double> out(1);
  const auto in = wl::make_source<brick, wl::any_alignment, wl::via_cp_async>(
      data.data(), wl::shape<3>::packed({255, 255, 255}));
  bench::measure(
      {{bench::launching("warpline", wl::config().fill_device().shared<ring>(), by_ring, in,
                         out.data()),
        bench::launching("multistage", wl::config().block(256).fill_device().shared<loop>(),
                         by_loop, in, out.data())},
       bench::zeroing(out),
       [&] { return out.to_host()[0] == want; },
       bench::l2::cold,
       1,
       bench::bound::read,
       static_cast<double>(data.bytes())});
}

const bench::family family([] { bench::add("halo_ring_cp_async/255x255x255", halo_tiles); });

}  // namespace
