// Inputs and references, made on the device.
#include "support/bench.cuh"

namespace bench {
namespace {

wl::config everywhere(cudaStream_t stream = nullptr) {
  return wl::config(stream).block(256).fill_device();
}

__global__ void fill(unsigned* data, size_t count, unsigned bound) {
  wl::for_each(cg::this_grid(), count,
               [&](size_t i) { data[i] = bound == 0 ? mix(i) : mix(i) % bound; });
}

__global__ void add_up(const unsigned* data, size_t count, unsigned* sum) {
  unsigned mine = 0;
  wl::for_each(cg::this_grid(), count, [&](size_t i) { mine += data[i]; });
  atomicAdd(sum, mine);
}

__global__ void compare(const unsigned* a, const unsigned* b, size_t count, int* differ) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    if (a[i] != b[i]) *differ = 1;
  });
}

__global__ void tally(const unsigned* keys, size_t count, unsigned* bins) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) { atomicAdd(&bins[keys[i]], 1); });
}

/// Each block reads runs of four vectors per thread, all in flight at once.
__global__ void read_vectors(const uint4* __restrict__ data, size_t count, unsigned* sum) {
  unsigned mine = 0;
  for (size_t run = blockIdx.x; run * 4 * blockDim.x < count; run += gridDim.x) {
    uint4 loaded[4] = {};
    for (size_t j = 0; j < 4; ++j) {
      const size_t i = (((run * 4) + j) * blockDim.x) + threadIdx.x;
      if (i < count) loaded[j] = data[i];
    }
    for (const uint4& v : loaded) mine += v.x + v.y + v.z + v.w;
  }
  wl::atomic_add(cg::this_thread_block(), sum, mine);
}

__global__ void fill_normal(__nv_bfloat16* out, size_t count, uint64_t seed) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    const uint64_t draw = (seed << 40) + (2 * i);
    out[i] = wl::convert<__nv_bfloat16>(sqrtf(-2 * logf(1 - unit_float(draw))) *
                                        cospif(2 * unit_float(draw + 1)));
  });
}

}  // namespace

wl::buffer<__nv_bfloat16> normal_bfloats(size_t count, unsigned seed) {
  wl::buffer<__nv_bfloat16> values(count);
  wl::launch(wl::config().block(256).fill_device(), fill_normal, values.data(), count,
             uint64_t{seed});
  wl::synchronize();
  return values;
}

wl::buffer<unsigned> random_words(size_t count, unsigned bound) {
  wl::buffer<unsigned> words(count);
  wl::launch(everywhere(), fill, words.data(), count, bound);
  wl::synchronize();
  return words;
}

unsigned sum_of(const unsigned* data, size_t count) {
  const wl::buffer<unsigned> sum(1);
  wl::launch(everywhere(), add_up, data, count, sum.data());
  return sum.to_host()[0];
}

bool equal_words(const void* a, const void* b, size_t count) {
  const wl::buffer<int> differ(1);
  wl::launch(everywhere(), compare, static_cast<const unsigned*>(a),
             static_cast<const unsigned*>(b), count, differ.data());
  return differ.to_host()[0] == 0;
}

wl::buffer<unsigned> histogram_of(const wl::buffer<unsigned>& keys, unsigned bins) {
  wl::buffer<unsigned> counts(bins);
  wl::launch(everywhere(), tally, keys.data(), keys.size(), counts.data());
  wl::synchronize();
  return counts;
}

void read_all(const unsigned* data, size_t count, unsigned* sum, cudaStream_t stream) {
  wl::launch(everywhere(stream).block(512), read_vectors, reinterpret_cast<const uint4*>(data),
             count / 4, sum);
}

int compiled_arch() { return wl::facts(fill).arch; }

}  // namespace bench
