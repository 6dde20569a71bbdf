// The histogram example, beside CUB and plain global atomics.
#include <cub/device/device_histogram.cuh>

#include <warpline/kernels/histogram.cuh>
#include "support/bench.cuh"

namespace {

namespace histogram = wl::kernels::histogram;

enum class spread : unsigned char { uniform, zipf, sorted, equal };

__global__ void make_keys(unsigned* keys, size_t count, unsigned bins, spread kind) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    unsigned key = bins / 3;
    if (kind == spread::uniform) key = bench::mix(i) % bins;
    if (kind == spread::sorted) key = static_cast<unsigned>(i * bins / count);
    // Key k comes with a probability close to proportional to 1 / (k + 1).
    if (kind == spread::zipf) key = static_cast<unsigned>(pow(bins, bench::mix(i) / 0x1p32)) - 1;
    keys[i] = key;
  });
}

__global__ void add_atomically(const unsigned* keys, size_t count, unsigned* counts,
                               unsigned bins) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    if (keys[i] < bins) atomicAdd(&counts[keys[i]], 1);
  });
}

/// `with_cub` is for the sizes at which CUB's scratch, a histogram for every block, is affordable.
void count_keys(unsigned bins, spread kind, bool with_cub, int64_t count = int64_t{1} << 28) {
  const auto everywhere = wl::config().block(256).fill_device();
  const wl::buffer<unsigned> keys(count);
  wl::launch(everywhere, make_keys, keys.data(), keys.size(), bins, kind);
  const auto want = bench::histogram_of(keys, bins);
  const wl::buffer<unsigned> counts(bins);
  const wl::buffer<char> scratch(histogram::scratch_bytes(count, bins));

  const auto ours = [&](cudaStream_t s) {
    histogram::count(keys.data(), count, counts.data(), bins, scratch.data(), scratch.size(), s);
  };
  const auto atomics = [&](cudaStream_t s) {
    bench::zeroing(counts)(s);
    wl::launch(wl::config(everywhere).stream(s), add_atomically, keys.data(), keys.size(),
               counts.data(), bins);
  };
  size_t temporary_bytes = 0;
  const auto by_cub = [&](void* temporary, cudaStream_t s) {
    wl::check(cub::DeviceHistogram::HistogramEven(temporary, temporary_bytes, keys.data(),
                                                  counts.data(), static_cast<int>(bins) + 1, 0U,
                                                  bins, static_cast<int>(count), s));
  };
  if (with_cub) by_cub(nullptr, nullptr);
  const wl::buffer<char> temporary(temporary_bytes);

  std::vector<bench::contender> all{{"warpline", ours}};
  // On a few hundred bins plain atomics take a tenth of a second, and are nobody's choice.
  if (bins > 1024) all.push_back({"atomic_add", atomics});
  if (with_cub) all.push_back({"cub", [&](cudaStream_t s) { by_cub(temporary.data(), s); }});
  bench::measure(
      {all,
       [&](cudaStream_t s) { wl::check(cudaMemsetAsync(counts.data(), 1, counts.bytes(), s)); },
       [&] { return bench::equal_words(counts.data(), want.data(), bins); }, bench::l2::cold, 1,
       bench::bound::read, static_cast<double>(keys.bytes())});
}

const bench::family family([] {
  constexpr unsigned many = 5U << 20;
  bench::add("histogram/256_bins", [] { count_keys(256, spread::uniform, true); });
  bench::add("histogram/50000_bins", [] { count_keys(50000, spread::uniform, true); });
  bench::add("histogram/5Mi_bins", [] { count_keys(many, spread::uniform, true); });
  bench::add("histogram/20Mi_bins", [] { count_keys(4 * many, spread::uniform, false); });
  bench::add("histogram/5Mi_bins_zipf", [] { count_keys(many, spread::zipf, true); });
  bench::add("histogram/5Mi_bins_sorted", [] { count_keys(many, spread::sorted, false); });
  bench::add("histogram/20Mi_bins_sorted", [] { count_keys(4 * many, spread::sorted, false); });
  bench::add("histogram/5Mi_bins_equal", [] { count_keys(many, spread::equal, false); });
  bench::add("histogram/5Mi_bins_x10",
             [] { count_keys(many, spread::uniform, false, int64_t{10} << 28); });
  bench::add_shapes("histogram", "KEYSxBINS", [](const bench::shape& s) -> bench::case_body {
    const auto bins = static_cast<unsigned>(s[1]);
    return [bins, count = s[0]] { count_keys(bins, spread::uniform, bins <= many, count); };
  });
});

}  // namespace
