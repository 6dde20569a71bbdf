// A quick timing of queued work.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include <warpline/host/error.cuh>

WARPLINE_BEGIN

/// The median time in seconds, over nine calls, of the work that `enqueue(stream)` queues. It
/// synchronises, so it must stay outside stream capture.
template <class Enqueue>
double seconds_of(Enqueue enqueue, cudaStream_t stream = nullptr) {
  constexpr size_t calls = 9;
  struct release {
    void operator()(cudaEvent_t event) const noexcept {
      detail::succeeded(cudaEventDestroy(event));
    }
  };
  ::std::array<::std::unique_ptr<CUevent_st, release>, calls + 1> ends;
  for (auto& end : ends) {  // The first call only warms up.
    cudaEvent_t event = nullptr;
    warpline::check(cudaEventCreate(&event), "creating an event");
    end.reset(event);
    enqueue(stream);
    warpline::check(cudaEventRecord(event, stream), "recording an event");
  }
  warpline::check(cudaStreamSynchronize(stream), "waiting for the timed work");
  ::std::array<float, calls> milliseconds{};
  for (size_t i = 0; i < calls; ++i) {
    warpline::check(cudaEventElapsedTime(&milliseconds[i], ends[i].get(), ends[i + 1].get()),
                    "reading the time between events");
  }
  ::std::sort(milliseconds.begin(), milliseconds.end());
  return static_cast<double>(milliseconds[calls / 2]) / 1e3;
}

WARPLINE_END
