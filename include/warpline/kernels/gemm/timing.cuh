// Timing the methods of a request, on a C of their own.
#pragma once

#include <memory>
#include <vector>

#include <warpline/kernels/gemm/choice.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The seconds for several calls of `enqueue()` in a graph. One by one, short products would take
/// as long as the host takes to launch them.
template <class Enqueue>
double seconds_in_graph(cudaStream_t stream, Enqueue enqueue) {
  constexpr int calls = 4;
  // If a launch throws, the capture must still end.
  struct capture {
    cudaStream_t stream;
    cudaGraph_t graph = nullptr;
    ~capture() {
      if (graph != nullptr || cudaStreamEndCapture(stream, &graph) == cudaSuccess)
        cudaGraphDestroy(graph);
    }
  };
  wl::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
  capture open{stream};
  for (int i = 0; i < calls; ++i) enqueue();
  wl::check(cudaStreamEndCapture(stream, &open.graph), "ending a capture");
  cudaGraphExec_t ready = nullptr;
  wl::check(cudaGraphInstantiate(&ready, open.graph), "making a graph");
  const ::std::shared_ptr<CUgraphExec_st> owned(ready, cudaGraphExecDestroy);
  return wl::seconds_of(
      [&](cudaStream_t s) { wl::check(cudaGraphLaunch(ready, s), "launching a graph"); }, stream);
}

/// The first of `offered`, which the model likes best, or whichever of the next few is faster.
template <class Job>
static method fastest_of(const ::std::vector<candidate<Job>>& offered, Job job, size_t c_bytes,
                         scratch room, cudaStream_t stream) {
  constexpr size_t most_timed = 16;
  cudaStreamCaptureStatus status{};
  wl::check(cudaStreamIsCapturing(stream, &status), "inspecting the stream");
  wl::require(status == cudaStreamCaptureStatusNone,
              "gemm::fastest synchronises, so call it before the stream's capture begins");
  const wl::buffer<char> c(c_bytes);
  job.p.c = reinterpret_cast<typename Job::out*>(c.data());
  wl::synchronize(stream);
  // The legacy stream cannot be captured.
  const cudaStream_t own =
      stream == nullptr || stream == cudaStreamLegacy ? cudaStreamPerThread : stream;
  method best = offered.at(0).way;
  double least = 0;
  for (size_t i = 0; i < (::std::min)(offered.size(), most_timed); ++i) {
    const candidate<Job>& next = offered[i];
    if (next.cycles > 2 * offered[0].cycles) break;
    const double seconds =
        detail::seconds_in_graph(own, [&] { next.tile->launch(job, next.way, room, own); });
    if (i > 0 && seconds >= least) continue;
    least = seconds;
    best = next.way;
  }
  return best;
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
