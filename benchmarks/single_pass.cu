// The prefix_sum and compact examples, beside CUB.
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "compact/compact.cuh"
#include "prefix_sum/prefix_sum.cuh"
#include "support/bench.cuh"

namespace {

struct is_odd {
  __device__ bool operator()(unsigned x) const { return x % 2 != 0; }
};

/// Times `all` on one output. `by_cub(temporary, bytes, out, stream)` joins them, and is the
/// oracle.
template <class Cub>
void measure_beside_cub(std::vector<bench::contender> all, Cub by_cub,
                        const wl::buffer<unsigned>& out, double bytes_moved,
                        const std::function<bool()>& rest_is_right) {
  size_t bytes = 0;
  wl::check(by_cub(nullptr, bytes, out.data(), nullptr));
  const wl::buffer<char> temporary(bytes);
  const wl::buffer<unsigned> want(out.size());
  wl::check(by_cub(temporary.data(), bytes, want.data(), nullptr));
  wl::synchronize();
  all.push_back(
      {"cub", [&](cudaStream_t s) { wl::check(by_cub(temporary.data(), bytes, out.data(), s)); }});
  bench::measure(
      {all, bench::zeroing(out),
       [&] { return bench::equal_words(out.data(), want.data(), out.size()) && rest_is_right(); },
       bench::l2::cold, 1, bench::bound::copy, bytes_moved});
}

void sum_prefixes(int64_t count) {
  const auto in = bench::random_words(count);
  const wl::buffer<unsigned> out(count);
  const wl::buffer<char> scratch(prefix_sum::scratch_bytes<unsigned>(count));
  const auto ours = [&](cudaStream_t s) {
    prefix_sum::inclusive(in.data(), out.data(), count, scratch.data(), scratch.size(), s);
  };
  const auto by_cub = [&](void* temporary, size_t& bytes, unsigned* to, cudaStream_t s) {
    return cub::DeviceScan::InclusiveSum(temporary, bytes, in.data(), to,
                                         static_cast<unsigned>(count), s);
  };
  std::vector<bench::contender> all{{"warpline", ours}};
  measure_beside_cub(all, by_cub, out, 2.0 * in.bytes(), [] { return true; });
}

void keep_half(int64_t count) {
  const auto in = bench::random_words(count);
  const wl::buffer<unsigned> out(count);
  const wl::buffer<int64_t> kept(2);  // Ours, then CUB's.
  const wl::buffer<char> scratch(compact::scratch_bytes<unsigned>(count));
  const auto ours = [&](cudaStream_t s) {
    compact::copy_if(in.data(), count, is_odd{}, out.data(), kept.data(), scratch.data(),
                     scratch.size(), s);
  };
  const auto by_cub = [&](void* temporary, size_t& bytes, unsigned* to, cudaStream_t s) {
    return cub::DeviceSelect::If(temporary, bytes, in.data(), to, kept.data() + 1, count, is_odd{},
                                 s);
  };
  std::vector<bench::contender> all{{"warpline", ours}};
  measure_beside_cub(all, by_cub, out, 1.5 * in.bytes(), [&] {
    const auto counts = kept.to_host();
    return counts[0] == counts[1];
  });
}

const bench::family family([] {
  bench::add("prefix_sum_i32/1GiB", [] { sum_prefixes(bench::gib / 4); });
  bench::add("prefix_sum_i32/10GiB", [] { sum_prefixes(10 * bench::gib / 4); });
  bench::add("compact_i32/1GiB", [] { keep_half(bench::gib / 4); });
  bench::add("compact_i32/10GiB", [] { keep_half(10 * bench::gib / 4); });
});

}  // namespace
