// The whole public API, after names that common headers and frameworks put in a user's way.
#include <complex.h>
#include <termios.h>

// The toolkit's and the standard library's headers look after themselves.
// clang-format off
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_occupancy.h>
#include <cooperative_groups.h>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cuda/ptx>
#include <cuda/std/array>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/optional>
#include <cuda/std/tuple>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <shared_mutex>
#include <sstream>
#include <vector>
// clang-format on

// NOLINTBEGIN
// As OpenCV and ATen have.
namespace vision {
namespace cuda {}
namespace detail {}
namespace ptx {}
}  // namespace vision
using namespace vision;

// Found through CUDA's own types, which are global.
void check(cudaError_t, const char* = nullptr);
bool succeeded(cudaError_t);
long volume(dim3);
int count, size, rank, first;

#define HOSTILE (a macro of another header)
// windows.h
#define min(a, b) HOSTILE
#define max(a, b) HOSTILE
#define near HOSTILE
#define far HOSTILE
#define small HOSTILE
#define interface HOSTILE
#define IN HOSTILE
#define OUT HOSTILE
// X11
#define Bool HOSTILE
#define None HOSTILE
#define Status HOSTILE
#define Always HOSTILE
#define Above HOSTILE
#define Below HOSTILE
#define Success HOSTILE
// Qt
#define slots HOSTILE
#define signals HOSTILE
#define emit HOSTILE
#define foreach HOSTILE
#define forever HOSTILE
// NOLINTEND

#include <attention/attention.cuh>
#include <compact/compact.cuh>
#include <gemm/gemm.cuh>
#include <histogram/histogram.cuh>
#include <prefix_sum/prefix_sum.cuh>
#include <row_norms/row_norms.cuh>
#include <stencil/stencil.cuh>
#include <transpose/transpose.cuh>
#include <warpline/host/tracer.cuh>
#include <warpline/kernels/segmented.cuh>
#include <warpline/kernels/top_k.cuh>
#include <warpline/warpline.cuh>

#undef min
#undef max

namespace app {

struct span {
  float low;
  float high;
};

struct join {
  __device__ span operator()(span a, span b) const {
    return {fminf(a.low, b.low), fmaxf(a.high, b.high)};
  }
};

template <class... Any>
__device__ void choose(const Any&...) = delete;
__device__ span choose(bool, const span&, const span&) = delete;
__device__ span larger(span, span) = delete;

}  // namespace app

__global__ void bounds(app::span* x) {
  x[threadIdx.x] =
      warpline::reduce(cooperative_groups::this_thread_block(), x[threadIdx.x], app::join{});
}

void launch(app::span* x) { warpline::launch(warpline::config().block(96), bounds, x); }
