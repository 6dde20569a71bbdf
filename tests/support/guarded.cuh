// Arrays at a chosen misalignment, between guard elements.
#pragma once

#include "support/test.cuh"

template <class T>
class guarded {
 public:
  /// `values`, starting `offset` elements past a 16-byte boundary.
  guarded(const std::vector<T>& values, int offset)
      : start_(margin + offset), size_(values.size()), memory_(framed(values)) {}

  /// `count` elements that hold the guard pattern.
  guarded(size_t count, int offset) : guarded(std::vector<T>(count, pattern()), offset) {}

  /// A NaN in every floating-point type, so that reading it spoils a result.
  static T pattern() {
    T value;
    std::memset(static_cast<void*>(&value), 0xff, sizeof(T));
    return value;
  }

  T* data() const { return memory_.data() + start_; }

  /// The elements. The test fails if a guard has changed.
  std::vector<T> to_host() const {
    wl::synchronize();
    const auto all = memory_.to_host();
    const auto first = all.begin() + start_;
    const auto intact = [](const T& x) { return same_bits(x, pattern()); };
    EXPECT_TRUE(std::all_of(all.begin(), first, intact)) << "written before the array";
    EXPECT_TRUE(std::all_of(first + size_, all.end(), intact)) << "written past the array";
    return {first, first + size_};
  }

 private:
  static constexpr int margin = 64;

  std::vector<T> framed(const std::vector<T>& values) const {
    std::vector<T> all(start_ + size_ + margin, pattern());
    std::copy(values.begin(), values.end(), all.begin() + start_);
    return all;
  }

  size_t start_;
  size_t size_;
  wl::buffer<T> memory_;
};

/// Whether a test may use arrays of `gib` GiB in all.
inline bool has_room_for(double gib) {
  size_t free = 0;
  size_t total = 0;
  wl::check(cudaMemGetInfo(&free, &total));
  return !is_set("WARPLINE_LIGHT_TESTS") && static_cast<double>(free) > (gib + 1) * (1 << 30);
}

template <class Body>
__global__ void each_index(int64_t count, Body body) {
  wl::for_each(cg::this_grid(), count, body);
}

/// Runs `body(i)` on the GPU for every i below `count`, for arrays too large for the host.
template <class Body>
void on_gpu(int64_t count, Body body) {
  run(wl::config().block(256).fill_device(), each_index<Body>, count, body);
}
