// An owned array in device memory.
#pragma once

#include <memory>
#include <vector>

#include <warpline/host/error.cuh>

WARPLINE_BEGIN

/// Elements on the current GPU, for set-up code and examples. It can be moved. Everything but
/// `data` and `size` synchronises, and must stay outside stream capture.
template <class T>
class buffer {
 public:
  /// Zeroed.
  explicit buffer(size_t count) : size_(count) {
    require(count <= ~size_t{0} / sizeof(T), "a buffer of ", count,
            " elements is larger than the address space");
    if (count == 0) return;
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes()),
          detail::text("allocating ", bytes(), " bytes of GPU memory").c_str());
    data_.reset(static_cast<T*>(memory));
    check(cudaMemset(memory, 0, bytes()), "zeroing a buffer");
    settle();
  }

  /// A copy of `values`.
  explicit buffer(const std::vector<T>& values) : buffer(values.size()) {
    check(cudaMemcpy(data(), values.data(), bytes(), cudaMemcpyHostToDevice), "copying to the GPU");
    settle();
  }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  /// A copy of the elements, once all work on the device has ended.
  std::vector<T> to_host() const {
    std::vector<T> values(size_);
    check(cudaDeviceSynchronize(), "waiting for the GPU");
    check(cudaMemcpy(values.data(), data(), bytes(), cudaMemcpyDeviceToHost),
          "copying from the GPU");
    return values;
  }

 private:
  // A non-blocking stream would not wait for the default stream by itself.
  static void settle() { check(cudaStreamSynchronize(nullptr), "filling a buffer"); }

  struct release {
    void operator()(T* memory) const noexcept { detail::succeeded(cudaFree(memory)); }
  };
  std::unique_ptr<T, release> data_;
  size_t size_;
};

WARPLINE_END
