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
  static_assert(alignof(T) <= 256, "warpline: device memory is aligned to 256 bytes at most");

 public:
  /// Allocates `count` zeroed elements.
  explicit buffer(size_t count) : size_(count) {
    warpline::require(count <= ~size_t{0} / sizeof(T), "a buffer of ", count,
                      " elements is larger than the address space");
    if (count == 0) return;
    void* memory = nullptr;
    warpline::check(cudaMalloc(&memory, bytes()),
                    detail::text("allocating ", bytes(), " bytes of GPU memory").c_str());
    data_.reset(static_cast<T*>(memory));
    warpline::check(cudaMemset(memory, 0, bytes()), "zeroing a buffer");
    wait_for_fill();
  }

  /// A copy of `values`.
  explicit buffer(const ::std::vector<T>& values) : buffer(values.size()) {
    if constexpr (::std::is_same_v<T, bool>) {  // A vector<bool> has no `data()`.
      upload(::std::vector<unsigned char>(values.begin(), values.end()).data());
    } else {
      upload(values.data());
    }
  }

  /// The address on the device, or null for no elements.
  T* data() const { return data_.get(); }
  /// The number of elements.
  size_t size() const { return size_; }
  /// The size in bytes.
  size_t bytes() const { return size_ * sizeof(T); }

  /// A copy of the elements, once all work on the device has ended.
  ::std::vector<T> to_host() const {
    if constexpr (::std::is_default_constructible_v<T> && !::std::is_same_v<T, bool>) {
      ::std::vector<T> values(size_);
      download(values.data());
      return values;
    } else {
      struct alignas(T) raw_element {
        unsigned char bytes[sizeof(T)];
      };
      ::std::vector<raw_element> raw(size_);
      download(raw.data());
      const auto* first = reinterpret_cast<const T*>(raw.data());
      return ::std::vector<T>(first, first + size_);
    }
  }

 private:
  // A non-blocking stream would not wait for the default stream by itself.
  static void wait_for_fill() {
    warpline::check(cudaStreamSynchronize(nullptr), "filling a buffer");
  }

  void upload(const void* from) {
    warpline::check(cudaMemcpy(data(), from, bytes(), cudaMemcpyHostToDevice),
                    "copying to the GPU");
    wait_for_fill();
  }

  void download(void* to) const {
    warpline::check(cudaDeviceSynchronize(), "waiting for the GPU");
    warpline::check(cudaMemcpy(to, data(), bytes(), cudaMemcpyDeviceToHost),
                    "copying from the GPU");
  }

  struct release {
    void operator()(T* memory) const noexcept { detail::succeeded(cudaFree(memory)); }
  };
  ::std::unique_ptr<T, release> data_;
  size_t size_;
};

WARPLINE_END
