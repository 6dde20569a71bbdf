// Takes one timing of one contender.
#pragma once

#include <chrono>

#include "support/bench.cuh"

namespace bench {

/// Keeps the GPU busy while the host queues the timed work, so that no launch latency is timed.
static __global__ void hold_stream(int cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

class sampler {
 public:
  sampler() : evictor_(random_words(wl::facts().l2)), sink_(1) {
    wl::check(cudaStreamCreate(&stream_));
    wl::check(cudaEventCreate(&start_));
    wl::check(cudaEventCreate(&stop_));
  }
  ~sampler() {
    cudaEventDestroy(stop_);
    cudaEventDestroy(start_);
    cudaStreamDestroy(stream_);
  }
  sampler(const sampler&) = delete;
  sampler& operator=(const sampler&) = delete;

  cudaStream_t stream() const { return stream_; }

  bool verify(const trial& t, const contender& c) {
    const auto held = c.scope ? c.scope() : nullptr;
    t.reset(stream_);
    c.run(stream_);
    wl::synchronize(stream_);
    return !c.verified || t.verify();
  }

  /// Seconds per operation.
  double sample(const trial& t, const contender& c) {
    const auto held = c.scope ? c.scope() : nullptr;
    if (t.cache == l2::warm) {
      t.reset(stream_);
      c.run(stream_);
    }
    t.reset(stream_);
    // Reading four times the size of L2 leaves no line of the case's there, and none dirty.
    if (t.cache == l2::cold) read_all(evictor_.data(), evictor_.size(), sink_.data(), stream_);
    wl::launch(wl::config(stream_), hold_stream, 200'000);
    wl::check(cudaEventRecord(start_, stream_));
    const auto before = std::chrono::steady_clock::now();
    c.run(stream_);
    const std::chrono::duration<double> on_host = std::chrono::steady_clock::now() - before;
    wl::check(cudaEventRecord(stop_, stream_));
    wl::synchronize(stream_);
    float milliseconds = 0;
    wl::check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    return (t.on_host ? on_host.count() : milliseconds / 1e3) / t.operations;
  }

  /// Throws if a case has left a window or a set-aside behind for the next.
  void expect_no_window() const {
    if (wl::facts().max_set_aside == 0) return;
    cudaStreamAttrValue value{};
    wl::check(cudaStreamGetAttribute(stream_, cudaStreamAttributeAccessPolicyWindow, &value));
    wl::require(value.accessPolicyWindow.num_bytes == 0 && set_aside() == first_set_aside_,
                "an L2 window outlived its case");
  }

 private:
  static size_t set_aside() {
    size_t bytes = 0;
    if (wl::facts().max_set_aside > 0)
      wl::check(cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize));
    return bytes;
  }

  wl::buffer<unsigned> evictor_;
  wl::buffer<unsigned> sink_;
  size_t first_set_aside_ = set_aside();
  cudaStream_t stream_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
};

}  // namespace bench
