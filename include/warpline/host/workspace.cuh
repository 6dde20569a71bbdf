// The owner of state that kernels share through global memory.
#pragma once

#include <cstring>

#include <warpline/collective/grid.cuh>
#include <warpline/host/buffer.cuh>
#include <warpline/host/device.cuh>

WARPLINE_BEGIN

/// A zeroed `State` on the current GPU: a `grid_barrier`, `mutex`, `flag`, `work_queue`, or a
/// struct of them. Pass `get()` to kernels. Making one allocates and synchronises, so do it outside
/// capture.
template <class State>
class workspace {
 public:
  /// The address on the device.
  State* get() const { return memory_.data(); }

 private:
  buffer<State> memory_{1};
};

/// A `grid_scratch` for grids of up to `max_blocks` blocks, by default as many as can be resident.
template <class T>
class workspace<grid_scratch<T>> {
 public:
  /// Allocates and synchronises, so call it outside capture. A launch with more blocks traps.
  explicit workspace(int64_t max_blocks = int64_t{facts().sms} * facts().blocks_per_sm)
      : memory_(image(max_blocks)) {}

  /// The address on the device, to pass to kernels.
  grid_scratch<T>* get() const { return reinterpret_cast<grid_scratch<T>*>(memory_.data()); }

 private:
  static ::std::vector<unsigned char> image(int64_t max_blocks) {
    warpline::require(max_blocks >= 1 && max_blocks <= 0x7fffffff, "max_blocks is ", max_blocks,
                      "; it must be 1 to 2147483647");
    grid_scratch<T> head{};
    head.capacity_ = static_cast<unsigned>(max_blocks);
    ::std::vector<unsigned char> bytes(head.bytes());
    ::std::memcpy(bytes.data(), &head, sizeof(head));
    return bytes;
  }

  buffer<unsigned char> memory_;
};

WARPLINE_END
