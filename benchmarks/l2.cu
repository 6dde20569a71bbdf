// Where an L2 window pays, and where it does not.
#include "l2_histogram/l2_histogram.cuh"
#include "support/bench.cuh"

namespace {

using bench::mib;
using windows = std::vector<wl::l2_window>;

/// `work` with a reservation that lives for one sample only, and without any.
std::vector<bench::contender> with_and_without(
    const std::vector<wl::l2_request>& requests,
    const std::function<void(const windows&, cudaStream_t)>& work) {
  bench::skip_unless(wl::plan_l2(wl::facts(), requests).set_aside > 0,
                     wl::plan_l2(wl::facts(), requests).shortfall);
  const auto granted = std::make_shared<windows>(requests.size());
  const auto reserve = [=] {
    auto l2 = std::make_shared<wl::l2_reservation>(requests);
    for (size_t i = 0; i < requests.size(); ++i) (*granted)[i] = (*l2)[i];
    return l2;
  };
  return {{"warpline", [=](cudaStream_t s) { work(*granted, s); }, reserve},
          {"no_window", [=](cudaStream_t s) { work(windows(requests.size()), s); }}};
}

void histogram(size_t bytes) {
  const auto bin_count = static_cast<unsigned>(bytes / 4);
  const auto keys = bench::random_words(size_t{1} << 28, bin_count);
  const auto want = bench::histogram_of(keys, bin_count);
  const wl::buffer<unsigned> bins(bin_count);
  const auto count = [&](const windows& w, cudaStream_t s) {
    l2_histogram::count(keys.data(), static_cast<int64_t>(keys.size()), bins.data(), bin_count,
                        w[0], s);
  };
  bench::measure({with_and_without({{bins.data(), bytes}}, count), bench::zeroing(bins),
                  [&] { return bench::equal_words(bins.data(), want.data(), bin_count); },
                  bench::l2::cold});
}

/// Two histograms at once, each with half of the keys and its own 20 MiB of bins.
void two_streams() {
  constexpr unsigned bin_count = 5 * mib;
  const auto keys = bench::random_words(size_t{1} << 27, bin_count);
  const auto want = bench::histogram_of(keys, bin_count);
  const wl::buffer<unsigned> bins(size_t{2} * bin_count);
  cudaStream_t other = nullptr;
  cudaEvent_t event = nullptr;
  wl::check(cudaStreamCreate(&other));
  wl::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const std::shared_ptr<CUstream_st> stream_owner(other, cudaStreamDestroy);
  const std::shared_ptr<CUevent_st> event_owner(event, cudaEventDestroy);
  const auto follow = [&](cudaStream_t later, cudaStream_t earlier) {
    wl::check(cudaEventRecord(event, earlier));
    wl::check(cudaStreamWaitEvent(later, event));
  };
  const auto count = [&](const windows& w, cudaStream_t s) {
    follow(other, s);
    for (size_t i = 0; i < 2; ++i) {
      // Half the GPU each, so that they really overlap.
      const auto how = wl::config(i == 0 ? s : other)
                           .block(256)
                           .grid(wl::facts().sms * wl::facts().threads_per_sm / 512)
                           .l2_window(w[i]);
      wl::launch(how, l2_histogram::kernel, keys.data(), keys.size(), bins.data() + (i * bin_count),
                 bin_count);
    }
    follow(s, other);
  };
  const auto verify = [&] {
    return bench::equal_words(bins.data(), want.data(), bin_count) &&
           bench::equal_words(bins.data() + bin_count, want.data(), bin_count);
  };
  bench::measure(
      {with_and_without({{bins.data(), want.bytes()}, {bins.data() + bin_count, want.bytes()}},
                        count),
       bench::zeroing(bins), verify, bench::l2::cold});
}

/// out[i] = the sum of 8 words of `in`, so the output is written while far more streams past it.
__global__ void condense(const uint4* __restrict__ in, unsigned* out, size_t count) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    const uint4 a = in[i];
    const uint4 b = in[count + i];
    out[i] = a.x + a.y + a.z + a.w + b.x + b.y + b.z + b.w;
  });
}

__global__ void add_up(const uint4* in, size_t count, unsigned* sum) {
  unsigned mine = 0;
  wl::for_each(cg::this_grid(), count,
               [&](size_t i) { mine += in[i].x + in[i].y + in[i].z + in[i].w; });
  wl::atomic_add(cg::this_thread_block(), sum, mine);
}

void next_kernel() {
  const wl::buffer<unsigned> between(4 * mib);
  const auto in = bench::random_words(8 * between.size());
  const unsigned want = bench::sum_of(in.data(), in.size());
  const wl::buffer<unsigned> sum(1);
  const auto both = [&](const windows& w, cudaStream_t s) {
    const auto how = wl::config(s).block(512).fill_device().l2_window(w[0]);
    wl::launch(how, condense, reinterpret_cast<const uint4*>(in.data()), between.data(),
               between.size());
    wl::launch(how, add_up, reinterpret_cast<const uint4*>(between.data()), between.size() / 4,
               sum.data());
  };
  bench::measure({with_and_without({{between.data(), between.bytes()}}, both), bench::zeroing(sum),
                  [&] { return sum.to_host()[0] == want; }, bench::l2::cold});
}

const bench::family family([] {
  for (const size_t size : {20, 28, 40, 80})
    bench::add("l2_histogram/" + std::to_string(size) + "MiB", [=] { histogram(size * mib); });
  bench::add("l2_two_streams/2x20MiB", two_streams);
  bench::add("l2_next_kernel/16MiB", next_kernel);
});

}  // namespace
