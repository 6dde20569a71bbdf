// The sum of a whole array, by the array_sum example.
#include <cub/device/device_reduce.cuh>

#include "array_sum/array_sum.cuh"
#include "support/bench.cuh"
#include "support/newer_cub.cuh"

namespace {

/// A small array is summed many times, each in a different part of 1 GiB, so that L2 stays cold.
void device_sum(size_t bytes) {
  const auto words = bench::random_words(bench::gib / 4);
  const auto* in = reinterpret_cast<const int*>(words.data());
  const size_t count = bytes / 4;
  const size_t parts = words.size() / count;
  std::vector<unsigned> want(parts);
  for (size_t i = 0; i < parts; ++i) want[i] = bench::sum_of(words.data() + (i * count), count);
  const wl::buffer<unsigned> sums(parts);
  auto* out = reinterpret_cast<int*>(sums.data());

  const array_sum::workspace scratch;
  size_t temporary_bytes = 0;
  wl::check(cub::DeviceReduce::Sum(nullptr, temporary_bytes, in, out, static_cast<int>(count)));
  const wl::buffer<char> temporary(temporary_bytes);
  const auto ours = [&](cudaStream_t s) {
    for (size_t i = 0; i < parts; ++i)
      array_sum::sum(in + (i * count), static_cast<int64_t>(count), out + i, scratch, s);
  };
  const auto theirs = [&](cudaStream_t s) {
    for (size_t i = 0; i < parts; ++i) {
      wl::check(cub::DeviceReduce::Sum(temporary.data(), temporary_bytes, in + (i * count), out + i,
                                       static_cast<int>(count), s));
    }
  };
  std::vector<bench::contender> all{bench::replayed({"warpline", ours}),
                                    bench::replayed({"cub", theirs})};
#if CCCL_VERSION >= 3005000
  const auto atomically = [&](cudaStream_t s) {
    for (size_t i = 0; i < parts; ++i)
      bench::cub_atomic_sum(in + (i * count), static_cast<int>(count), out + i, temporary, s);
  };
  all.push_back(bench::replayed({"cub_atomic", atomically}));
#endif
  bench::measure({all, bench::zeroing(sums), [&] { return sums.to_host() == want; },
                  bench::l2::cold, static_cast<double>(parts), bench::bound::read,
                  static_cast<double>(bytes)});
}

const bench::family family([] {
  bench::add("device_sum_i32/16MiB", [] { device_sum(16 * bench::mib); });
  bench::add("device_sum_i32/1GiB", [] { device_sum(bench::gib); });
});

}  // namespace
