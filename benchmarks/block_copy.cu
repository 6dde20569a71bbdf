// One block of 128 threads copies to shared memory: asynchronously, and through registers.
#include "support/bench.cuh"

namespace {

constexpr int rounds = 256;
constexpr int threads = 128;

enum class way : unsigned char { synchronous, cp_async, barrier };

/// Each round copies the next `count` elements, and folds one word of them into the result.
template <class T, way Way>
__global__ void __launch_bounds__(threads)
    copy_rounds(const T* __restrict__ in, int count, unsigned* out) {
  __shared__ wl::barrier bar;
  T* tile = &wl::dynamic_shared<T>();
  const auto team = wl::block_team<threads / 32>();
  bar.init(team);
  const unsigned word = bench::mix(threadIdx.x) % (count * sizeof(T) / 4);
  unsigned sum = 0;
  for (int round = 0; round < rounds; ++round, in += count) {
    if constexpr (Way == way::synchronous) {
      wl::for_each(team, count, [&](int i) { tile[i] = in[i]; });
      team.sync();
    } else if constexpr (Way == way::cp_async) {
      wl::copy_async<wl::width<sizeof(T)>>(team, tile, in, count);
      wl::wait_copies(team);
    } else {
      wl::copy_async(team, tile, in, count, bar);
      bar.arrive_and_wait();
    }
    sum += reinterpret_cast<const unsigned*>(tile)[word];
    team.sync();
  }
  out[threadIdx.x] = sum;
}

template <class T>
void block_copy(int bytes) {
  const size_t words = bytes / 4;
  const auto data = bench::random_words(words * rounds);
  const wl::buffer<unsigned> out(threads);
  std::vector<unsigned> want(threads);
  for (size_t t = 0; t < threads; ++t) {
    for (size_t round = 0; round < rounds; ++round)
      want[t] += bench::mix((round * words) + (bench::mix(t) % words));
  }
  const auto with = [&](const char* name, auto kernel) {
    return bench::launching(name, wl::config().block(threads).shared(bytes), kernel,
                            reinterpret_cast<const T*>(data.data()),
                            static_cast<int>(bytes / sizeof(T)), out.data());
  };
  bench::measure({{with("warpline", copy_rounds<T, way::cp_async>),
                   with("warpline_on_barrier", copy_rounds<T, way::barrier>),
                   with("synchronous", copy_rounds<T, way::synchronous>)},
                  bench::zeroing(out),
                  [&] { return out.to_host() == want; },
                  bench::l2::warm,
                  rounds});
}

template <class T>
void add_sizes() {
  for (const int bytes : {512, 2048, 8192, 49152}) {
    bench::add("block_copy_" + std::to_string(sizeof(T)) + "B/" + std::to_string(bytes) + "B",
               [=] { block_copy<T>(bytes); });
  }
}

const bench::family family([] {
  add_sizes<unsigned>();
  add_sizes<uint2>();
  add_sizes<uint4>();
});

}  // namespace
