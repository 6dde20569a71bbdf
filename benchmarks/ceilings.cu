// What the memory can do at best. Other cases are reported as a share of these.
#include "support/bench.cuh"

namespace {

using bench::gib;

void read_ceiling() {
  const auto in = bench::random_words(gib);  // 4 GiB, so that ramping up and down hardly counts.
  const unsigned want = bench::sum_of(in.data(), in.size());
  const wl::buffer<unsigned> sum(1);
  bench::measure({{{"plain_loads",
                    [&](cudaStream_t s) { bench::read_all(in.data(), in.size(), sum.data(), s); }}},
                  bench::zeroing(sum),
                  [&] { return sum.to_host()[0] == want; },
                  bench::l2::cold,
                  1,
                  bench::bound::read,
                  4.0 * gib});
}

void copy_ceiling() {
  const auto in = bench::random_words(gib / 4);
  const wl::buffer<unsigned> out(in.size());
  bench::measure({{bench::copying(in, out)},
                  bench::zeroing(out),
                  [&] { return bench::equal_words(in.data(), out.data(), in.size()); },
                  bench::l2::cold,
                  1,
                  bench::bound::copy,
                  2.0 * gib});
}

const bench::family family([] {
  bench::add("ceiling/read", read_ceiling);
  bench::add("ceiling/copy", copy_ceiling);
});

}  // namespace
