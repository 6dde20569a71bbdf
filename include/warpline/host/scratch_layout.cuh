// How a launcher divides its caller's scratch memory into arrays.
//
// Each array starts at a multiple of 256 bytes, in the order in which they were added:
//
//     | add_zeroed  .. | add_zeroed .. | add           .. | add     |
//     |<------ clear ----------->|
#pragma once

#include <warpline/host/arguments.cuh>

WARPLINE_BEGIN

/// The arrays that a launcher keeps in one allocation of the caller's device memory. Build the same
/// layout in `scratch_bytes` and in the launcher, so that the size and the use cannot disagree.
class scratch_layout {
 public:
  /// Where an array lies.
  template <class T>
  struct array {
    size_t offset = 0;  ///< In bytes: a multiple of 256.

    /// Its first element, given the start of the scratch.
    T* in(void* scratch) const {
      return reinterpret_cast<T*>(static_cast<char*>(scratch) + offset);
    }
  };

  /// Adds `count` elements that the kernel writes before it reads them.
  template <class T>
  array<T> add(int64_t count) {
    static_assert(alignof(T) <= 16, "warpline: scratch is aligned to 16 bytes only");
    const size_t offset = detail::round_up(bytes_, 256);
    warpline::require(count >= 0 && static_cast<size_t>(count) <= (most - offset) / sizeof(T),
                      "a scratch array has ", count,
                      " elements; it must have 0 or more, and all must fit 2^48 bytes");
    if (count == 0) return {};
    bytes_ = offset + (static_cast<size_t>(count) * sizeof(T));
    return {offset};
  }

  /// Adds `count` elements that start as zero bytes, such as counters, a `work_queue` or the memory
  /// of a `look_back`. Add these one after another, since `clear` covers all that lies between.
  template <class T>
  array<T> add_zeroed(int64_t count = 1) {
    const array<T> added = add<T>(count);
    if (count == 0) return added;
    if (zeroed_end_ == 0) zeroed_begin_ = added.offset;
    zeroed_end_ = bytes_;
    return added;
  }

  /// The size of the scratch.
  size_t bytes() const { return bytes_; }

  /// `require_scratch` for this layout.
  byte_span require(const void* scratch, size_t size) const {
    return warpline::require_scratch(scratch, size, bytes_);
  }

  /// Queues one memset of the zeroed arrays, if there are any.
  void clear(void* scratch, cudaStream_t stream) const {
    if (zeroed_end_ == 0) return;
    warpline::check(cudaMemsetAsync(static_cast<char*>(scratch) + zeroed_begin_, 0,
                                    zeroed_end_ - zeroed_begin_, stream),
                    "clearing the scratch");
  }

 private:
  static constexpr size_t most = size_t{1} << 48;
  size_t bytes_ = 0;
  size_t zeroed_begin_ = 0;
  size_t zeroed_end_ = 0;
};

WARPLINE_END
