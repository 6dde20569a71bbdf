// How a benchmark case describes itself.
#pragma once

#include <cooperative_groups.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <warpline/warpline.cuh>

#include "support/cases.hpp"

namespace wl = warpline;
namespace cg = cooperative_groups;

namespace bench {

inline constexpr size_t mib = size_t{1} << 20;
inline constexpr size_t gib = size_t{1} << 30;

/// One implementation. Ours is "warpline"; variants of ours start with "warpline_" and are no
/// peers.
struct contender {
  std::string name;
  std::function<void(cudaStream_t)> run;
  /// Optional. What it returns lives for one sample, such as an L2 reservation.
  std::function<std::shared_ptr<void>()> scope = nullptr;
  /// False for a yardstick that computes something else, such as memcpy.
  bool verified = true;
};

enum class l2 : unsigned char { cold, warm };

/// Which measured ceiling bounds a case. `arithmetic` is for the tensor cores' other formats, which
/// have none.
enum class bound : unsigned char { none, read, copy, tensor, arithmetic };

struct trial {
  std::vector<contender> contenders;
  /// Untimed, before each run: puts the outputs in their starting state.
  std::function<void(cudaStream_t)> reset = [](cudaStream_t) {};
  /// Whether the output of one run is right.
  std::function<bool()> verify;
  l2 cache = l2::warm;
  /// Operations in one run. The reported time is for one of them.
  double operations = 1;
  bound limit = bound::none;
  /// Bytes moved, or floating-point operations done, by one operation.
  double work = 0;
  /// Time the host's call in place of the device's work.
  bool on_host = false;
  /// Optional. The relative error of the output of one run, which is recorded beside its time.
  std::function<double()> error = nullptr;
};

/// Verifies every contender, then times them interleaved. A case's body calls it once.
void measure(const trial& t);

/// Thrown by a case that this GPU cannot run.
struct skipped {
  std::string reason;
};

inline void skip_unless(bool possible, const std::string& reason) {
  if (!possible) throw skipped{reason};
}

/// A contender that launches one kernel.
template <class Kernel, class... Arguments>
contender launching(const std::string& name, wl::config how, Kernel kernel,
                    Arguments... arguments) {
  return {name, [=](cudaStream_t stream) {
            wl::launch(wl::config(how).stream(stream), kernel, arguments...);
          }};
}

/// `c`, with its work captured once and replayed as a graph, so that launch gaps do not count.
contender replayed(const contender& c);

/// The one with the least time over a few interleaved rounds, for a peer that is to be tuned.
contender fastest(const std::vector<contender>& offered, l2 cache = l2::warm);

template <class T>
std::function<void(cudaStream_t)> zeroing(const wl::buffer<T>& out) {
  return [&out](cudaStream_t stream) {
    wl::check(cudaMemsetAsync(out.data(), 0, out.bytes(), stream));
  };
}

template <class T>
contender copying(const wl::buffer<T>& in, const wl::buffer<T>& out) {
  return {"memcpy", [&](cudaStream_t stream) {
            wl::check(cudaMemcpyAsync(out.data(), in.data(), in.bytes(), cudaMemcpyDeviceToDevice,
                                      stream));
          }};
}

__host__ __device__ inline unsigned mix(uint64_t x) {
  x = (x + 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 31)) * 0x94d049bb133111ebULL;
  return static_cast<unsigned>(x >> 32);
}

/// In [0, 1).
__host__ __device__ inline float unit_float(uint64_t i) {
  return static_cast<float>(mix(i) >> 8) / (1 << 24);
}

/// The `i`th size of a seeded sweep, from `least` to `most`, which are powers of two. Every
/// doubling is as likely as the next, and every machine draws the same.
inline int drawn_size(uint64_t i, int least, int most) {
  const uint64_t draw = (static_cast<uint64_t>(seed()) << 32) + (2 * i);
  unsigned doublings = 1;
  while ((least << doublings) < most) ++doublings;
  const unsigned low = static_cast<unsigned>(least) << (mix(draw) % doublings);
  return static_cast<int>(low + (mix(draw + 1) % (low + 1)));
}

/// Random numbers below `bound`, or of all 32 bits for 0. Element i is `mix(i) % bound`.
wl::buffer<unsigned> random_words(size_t count, unsigned bound = 0);

/// Standard normal numbers. Tensor cores draw more power on these than on regular data.
wl::buffer<__nv_bfloat16> normal_bfloats(size_t count, unsigned seed);

/// References by the plainest kernels.
unsigned sum_of(const unsigned* data, size_t count);
bool equal_words(const void* a, const void* b, size_t count);
wl::buffer<unsigned> histogram_of(const wl::buffer<unsigned>& keys, unsigned bins);

/// The sum of 16-byte vectors, as fast as plain loads go.
void read_all(const unsigned* data, size_t count, unsigned* sum, cudaStream_t stream);

/// What the benchmarks run as, which may be older than the GPU.
int compiled_arch();

}  // namespace bench
