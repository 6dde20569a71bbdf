// The prefix_sum and compact kernels, beside CUB.
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include "support/bench.cuh"

namespace {

namespace compact = wl::kernels::compact;
namespace prefix_sum = wl::kernels::prefix_sum;

struct is_odd {
  __device__ bool operator()(unsigned x) const { return x % 2 != 0; }
};

/// A short array is too quick to time alone. A sample then replays a graph of calls, each on an
/// array of its own, so that L2 stays cold. The arrays lie in one buffer, `stride` elements apart.
struct batch {
  int64_t calls;
  int64_t stride;

  explicit batch(int64_t count)
      : calls(std::clamp<int64_t>((int64_t{1} << 25) / count, 1, 32)),
        stride(64 * wl::ceil_div(count, 64)) {}

  int64_t elements() const { return calls * stride; }

  /// `call(i, stream)` queues the work on array i.
  template <class Call>
  bench::contender contender(const char* name, Call call) const {
    const bench::contender all{name, [call, count = calls](cudaStream_t s) {
                                 for (int64_t i = 0; i < count; ++i) call(i, s);
                               }};
    return calls > 1 ? bench::replayed(all) : all;
  }
};

/// Times `ours(i, stream)` beside `by_cub(temporary, bytes, i, out, stream)`, which is the oracle.
template <class Ours, class Cub>
void measure_beside_cub(const batch& arrays, Ours ours, Cub by_cub, const wl::buffer<unsigned>& out,
                        double bytes_moved, const std::function<bool()>& rest_is_right) {
  size_t bytes = 0;
  wl::check(by_cub(nullptr, bytes, 0, out.data(), nullptr));
  const wl::buffer<char> temporary(bytes);
  const wl::buffer<unsigned> want(out.size());
  for (int64_t i = 0; i < arrays.calls; ++i)
    wl::check(by_cub(temporary.data(), bytes, i, want.data(), nullptr));
  wl::synchronize();
  const auto theirs = [&](int64_t i, cudaStream_t s) {
    wl::check(by_cub(temporary.data(), bytes, i, out.data(), s));
  };
  const std::vector<bench::contender> all{arrays.contender("warpline", ours),
                                          arrays.contender("cub", theirs)};
  bench::measure(
      {all, bench::zeroing(out),
       [&] { return bench::equal_words(out.data(), want.data(), out.size()) && rest_is_right(); },
       bench::l2::cold, static_cast<double>(arrays.calls), bench::bound::copy, bytes_moved});
}

/// Whole numbers from -8 to 8, whose sums are exact in any order.
template <class T>
__global__ void fill_small(T* data, int64_t count) {
  wl::for_each(cg::this_grid(), count,
               [&](int64_t i) { data[i] = static_cast<T>(bench::mix(i) % 17) - 8; });
}

template <class T>
void sum_prefixes(int64_t count) {
  const batch arrays(count);
  const auto in = bench::random_words(arrays.elements() * sizeof(T) / 4);
  const wl::buffer<unsigned> out(in.size());
  const wl::buffer<char> scratch(prefix_sum::scratch_bytes<T>(count));
  const auto array = [&](unsigned* words, int64_t i) {
    return reinterpret_cast<T*>(words) + (i * arrays.stride);
  };
  if constexpr (std::is_floating_point_v<T>) {
    wl::launch(wl::config().block(256).fill_device(), fill_small<T>, array(in.data(), 0),
               arrays.elements());
  }
  const auto ours = [&](int64_t i, cudaStream_t s) {
    const T* from = array(in.data(), i);
    prefix_sum::inclusive(from, array(out.data(), i), count, scratch.data(), scratch.size(), s);
  };
  const auto by_cub = [&](void* temporary, size_t& bytes, int64_t i, unsigned* to, cudaStream_t s) {
    return cub::DeviceScan::InclusiveSum(temporary, bytes, array(in.data(), i), array(to, i),
                                         static_cast<unsigned>(count), s);
  };
  measure_beside_cub(arrays, ours, by_cub, out, 2.0 * count * sizeof(T), [] { return true; });
}

void keep_half(int64_t count) {
  const batch arrays(count);
  const auto in = bench::random_words(arrays.elements());
  const wl::buffer<unsigned> out(in.size());
  const wl::buffer<int64_t> our_counts(arrays.calls);
  const wl::buffer<int64_t> cub_counts(arrays.calls);
  const wl::buffer<char> scratch(compact::scratch_bytes<unsigned>(count));
  const auto ours = [&](int64_t i, cudaStream_t s) {
    const int64_t first = i * arrays.stride;
    compact::copy_if(in.data() + first, count, is_odd{}, out.data() + first, our_counts.data() + i,
                     scratch.data(), scratch.size(), s);
  };
  const auto by_cub = [&](void* temporary, size_t& bytes, int64_t i, unsigned* to, cudaStream_t s) {
    const int64_t first = i * arrays.stride;
    return cub::DeviceSelect::If(temporary, bytes, in.data() + first, to + first,
                                 cub_counts.data() + i, count, is_odd{}, s);
  };
  measure_beside_cub(arrays, ours, by_cub, out, 1.5 * count * sizeof(unsigned),
                     [&] { return our_counts.to_host() == cub_counts.to_host(); });
}

void add_shapes(const std::string& name, void (*body)(int64_t)) {
  bench::add_shapes(name, "COUNT", [body](const bench::shape& s) -> bench::case_body {
    return [body, s] { body(s[0]); };
  });
}

/// The sweep's counts are evenly spaced on a logarithmic scale.
void add_any_count(const std::string& name, void (*body)(int64_t)) {
  for (const int count :
       {1'000, 7'200, 52'000, 370'000, 2'700'000, 19'000'000, 140'000'000, 1'000'000'000})
    bench::add("scan_sweep/" + name + '_' + std::to_string(count), [=] { body(count); });
  add_shapes(name, body);
}

const bench::family family([] {
  bench::add("prefix_sum_i32/1GiB", [] { sum_prefixes<unsigned>(bench::gib / 4); });
  bench::add("prefix_sum_i32/10GiB", [] { sum_prefixes<unsigned>(10 * bench::gib / 4); });
  // Ours gives the same bits in every run, which CUB's does not promise.
  bench::add("prefix_sum_f32/1GiB", [] { sum_prefixes<float>(bench::gib / 4); });
  bench::add("prefix_sum_f64/1GiB", [] { sum_prefixes<double>(bench::gib / 8); });
  add_shapes("prefix_sum_f32", sum_prefixes<float>);
  add_shapes("prefix_sum_f64", sum_prefixes<double>);
  bench::add("compact_i32/1GiB", [] { keep_half(bench::gib / 4); });
  bench::add("compact_i32/10GiB", [] { keep_half(10 * bench::gib / 4); });
  add_any_count("prefix_sum_i32", sum_prefixes<unsigned>);
  add_any_count("prefix_sum_i64", sum_prefixes<uint64_t>);
  add_any_count("compact_i32", keep_half);
});

}  // namespace
