// A copy from a source to a sink through a ring.
#include "support/bench.cuh"

namespace {

using tile = wl::tile<unsigned, 2048>;
using roles = wl::roles<wl::producer<1>, wl::consumer<1>>;
using ring = wl::pipeline<4, roles, tile>;

__global__ void __launch_bounds__(roles::threads)
    copy_tiles(const __grid_constant__ wl::source<tile> in,
               const __grid_constant__ wl::sink<tile> out) {
  wl::dynamic_shared<ring>().run(
      [&](auto& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](auto& c) {
        for (auto at : wl::tiles_of_block(in)) {
          const auto stage = c.next();
          wl::store_async(c.team(), out, at, stage.tile());
          wl::wait_stores_read(c.team());
        }
      });
}

void tile_copy() {
  const auto in = bench::random_words(bench::gib / 4);
  const wl::buffer<unsigned> out(in.size());
  const auto source = wl::make_source<tile>(in.data(), static_cast<int64_t>(in.size()));
  const auto sink = wl::make_sink<tile>(out.data(), static_cast<int64_t>(out.size()));
  const auto with = [&](const char* name, int64_t blocks) {
    return bench::launching(name, wl::config().grid(blocks).shared<ring>(), copy_tiles, source,
                            sink);
  };
  // For a plain copy, one short-lived block per tile beats persistent blocks.
  bench::measure(
      {{with("warpline", source.tiles()), with("warpline_persistent", 2 * int64_t{wl::facts().sms}),
        bench::copying(in, out)},
       bench::zeroing(out),
       [&] { return bench::equal_words(in.data(), out.data(), in.size()); },
       bench::l2::cold,
       1,
       bench::bound::copy,
       2.0 * bench::gib});
}

const bench::family family([] { bench::add("tile_copy/1GiB", tile_copy); });

}  // namespace
