// A copy from a source to a sink through a ring.
#include "support/bench.cuh"

namespace {

using roles = wl::roles<wl::producer<1>, wl::consumer<1>>;

template <class Tile, int Stages>
__global__ void __launch_bounds__(roles::threads)
    copy_tiles(const __grid_constant__ wl::source<Tile> in,
               const __grid_constant__ wl::sink<Tile> out) {
  using ring = wl::pipeline<Stages, roles, Tile>;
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

template <class Tile, int Stages>
bench::contender variant(const std::string& name, const wl::buffer<unsigned>& in,
                         const wl::buffer<unsigned>& out, int per_block) {
  const auto count = static_cast<int64_t>(in.size());
  const auto source = wl::make_source<Tile>(in.data(), count);
  auto how = wl::config().shared<wl::pipeline<Stages, roles, Tile>>();
  if (per_block > 0)
    how.grid(wl::ceil_div(source.tiles(), per_block));
  else
    how.grid(-per_block * wl::facts().sms);
  return bench::launching(name, how, copy_tiles<Tile, Stages>, source,
                          wl::make_sink<Tile>(out.data(), count));
}

void tile_copy() {
  const auto in = bench::random_words(bench::gib / 4);
  const wl::buffer<unsigned> out(in.size());
  bench::measure({{variant<wl::tile<unsigned, 4096>, 4>("warpline", in, out, -1),
                   variant<wl::tile<unsigned, 4096>, 2>("warpline_16k2_p1", in, out, -1),
                   variant<wl::tile<unsigned, 4096>, 3>("warpline_16k3_p1", in, out, -1),
                   variant<wl::tile<unsigned, 2048>, 4>("warpline_8k4_p1", in, out, -1),
                   variant<wl::tile<unsigned, 2048>, 4>("warpline_8k4_p2", in, out, -2),
                   variant<wl::tile<unsigned, 4096>, 2>("warpline_16k2_b2", in, out, 2),
                   variant<wl::tile<unsigned, 4096>, 4>("warpline_16k4_b1", in, out, 1),
                   variant<wl::tile<unsigned, 2048>, 4>("warpline_8k4_b1", in, out, 1),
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
