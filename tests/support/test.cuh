// What every test file shares.
#pragma once

#include <cooperative_groups.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include <warpline/warpline.cuh>

#include "support/gpu_presence.hpp"

namespace wl = warpline;
namespace cg = cooperative_groups;

/// Sanitizers slow a kernel down a hundredfold, so WARPLINE_LIGHT_TESTS cuts the work.
inline bool light() { return is_set("WARPLINE_LIGHT_TESTS"); }

/// Whether tests/sanitize is running this program under `tool`.
inline bool runs_under(std::string_view tool) {
  const char* const given = std::getenv("WARPLINE_SANITIZER");
  return given != nullptr && given == tool;
}

inline void require_gpu() {
  if (has_gpu()) return;
  ASSERT_FALSE(gpu_required()) << "no GPU, and WARPLINE_REQUIRE_GPU is set";
  GTEST_SKIP() << "no GPU";
}

class gpu_test : public testing::Test {
 protected:
  void SetUp() override {
    require_gpu();
    if (has_gpu()) wl::enable_checks(std::chrono::seconds(light() ? 600 : 20));
  }
};

static __global__ void architecture_probe() {}

/// What this build runs as, which may be older than the GPU.
static inline int compiled_arch() { return wl::facts(architecture_probe).arch; }

inline int repetitions(int full) { return light() ? std::min(full, 4 + (full / 1000)) : full; }

/// Launches, waits, and reports a checked build's findings.
template <class Kernel, class... Arguments>
void run(const wl::config& how, Kernel kernel, const Arguments&... arguments) {
  wl::launch(how, kernel, arguments...);
  wl::synchronize();
}

inline wl::config blocks(int count, dim3 threads) {
  return wl::config().grid(count).block(threads);
}

__device__ inline void delay(int cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

__host__ __device__ inline unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

/// Holds up one warp in eight, a different one for each `round`.
__device__ inline void jitter(unsigned round) {
  const unsigned warp = cg::this_thread_block().thread_rank() / 32;
  if (mix((round * 1021) + (blockIdx.x * 37) + warp) % 8 == 0) delay(1500);
}

/// Fills shared memory with a pattern that no test expects.
template <class T>
__device__ T& poisoned(T& object) {
  auto* words = reinterpret_cast<unsigned*>(&object);
  wl::for_each(cg::this_thread_block(), sizeof(T) / 4, [&](size_t i) { words[i] = 0xdeadbeef; });
  __syncthreads();
  return object;
}

/// Seeded random bits.
template <class T>
std::vector<T> random_bits(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<T> values(count);
  auto* bytes = reinterpret_cast<unsigned char*>(values.data());
  std::generate_n(bytes, count * sizeof(T),
                  [&] { return static_cast<unsigned char>(engine() >> 8); });
  return values;
}

inline std::vector<int> random_ints(size_t count, int low, int high, unsigned seed = 1) {
  std::mt19937 engine(seed);
  std::uniform_int_distribution<int> draw(low, high);
  std::vector<int> values(count);
  for (int& v : values) v = draw(engine);
  return values;
}

inline std::vector<float> random_floats(size_t count, float low, float high, unsigned seed = 1) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> draw(low, high);
  std::vector<float> values(count);
  for (float& v : values) v = draw(engine);
  return values;
}

template <class T>
bool same_bits(const T& a, const T& b) {
  const auto* first = reinterpret_cast<const unsigned char*>(&a);
  return std::equal(first, first + sizeof(T), reinterpret_cast<const unsigned char*>(&b));
}

template <class T>
testing::AssertionResult same_elements(const std::vector<T>& got, const std::vector<T>& want) {
  if (got.size() != want.size())
    return testing::AssertionFailure() << got.size() << " elements, not " << want.size();
  const auto [at, other] = std::mismatch(got.begin(), got.end(), want.begin(), same_bits<T>);
  if (at == got.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "element " << at - got.begin() << " is " << testing::PrintToString(*at) << ", not "
         << testing::PrintToString(*other);
}

/// Whether `call` throws a `wl::error` whose message holds every one of `pieces`.
template <class Call>
testing::AssertionResult refuses(Call call, std::initializer_list<std::string> pieces) {
  try {
    call();
  } catch (const wl::error& e) {
    for (const std::string& piece : pieces) {
      if (std::string(e.what()).find(piece) == std::string::npos)
        return testing::AssertionFailure() << '"' << piece << "\" is not in: " << e.what();
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

class stream {
 public:
  explicit stream(unsigned flags = cudaStreamNonBlocking) {
    wl::check(cudaStreamCreateWithFlags(&stream_, flags));
  }
  ~stream() { cudaStreamDestroy(stream_); }
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  operator cudaStream_t() const { return stream_; }  // NOLINT(google-explicit-constructor)

 private:
  cudaStream_t stream_ = nullptr;
};

/// What `enqueue(stream)` captures.
class graph {
 public:
  template <class Enqueue>
  explicit graph(Enqueue enqueue) {
    wl::check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    enqueue(static_cast<cudaStream_t>(stream_));
    wl::check(cudaStreamEndCapture(stream_, &graph_));
  }
  ~graph() { cudaGraphDestroy(graph_); }
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;

  cudaGraphNode_t first_node() const {
    cudaGraphNode_t node = nullptr;
    size_t count = 1;
    wl::check(cudaGraphGetNodes(graph_, &node, &count));
    return node;
  }

  void replay(int times = 1) const {
    cudaGraphExec_t ready = nullptr;
    wl::check(cudaGraphInstantiate(&ready, graph_));
    for (int i = 0; i < times; ++i) wl::check(cudaGraphLaunch(ready, stream_));
    wl::synchronize(stream_);
    cudaGraphExecDestroy(ready);
  }

 private:
  stream stream_;
  cudaGraph_t graph_ = nullptr;
};
