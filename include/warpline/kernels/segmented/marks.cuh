// Marks in shared memory: one bit for each element of a tile, set where a total ends.
#pragma once

#include <warpline/kernels/segmented/problem.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

/// Each of `Threads` threads has the marks of `PerThread` consecutive elements, in whole words.
template <int Threads, int PerThread>
class mark_table {
 public:
  static constexpr int words = wl::ceil_div(PerThread, 32);
  /// One thread's marks.
  using mask = ::cuda::std::array<unsigned, words>;

  /// The number of an element's bit. It rises with the element.
  __device__ static unsigned bit_of(unsigned element) {
    static_assert(Threads * words * 32 <= 65536);
    return element + (element / PerThread * ((32 * words) - PerThread));
  }

  /// Clears the caller's own marks.
  __device__ void clear() {
    for (int i = 0; i < words; ++i) entries_[(threadIdx.x * words) + i].marks = 0;
  }

  __device__ void set(unsigned bit) { atomicOr_block(&entries_[bit / 32].marks, 1U << (bit % 32)); }

  /// Marks the elements from `first` up to `end`, with one thread for each.
  __device__ void set_each(unsigned first, unsigned end) {
    static_assert(PerThread <= Threads);
    if (first + threadIdx.x < end) set(bit_of(first + threadIdx.x));
  }

  __device__ mask of(unsigned thread) const {
    mask marks;
    for (int i = 0; i < words; ++i) marks[i] = entries_[(thread * words) + i].marks;
    return marks;
  }

  __device__ static int count(const mask& marks) {
    int sum = 0;
    for (int i = 0; i < words; ++i) sum += __popc(marks[i]);
    return sum;
  }

  /// Records how many marks lie `before` the caller's own `marks`.
  __device__ void number(const mask& marks, int before) {
    for (int i = 0; i < words; ++i) {
      entries_[(threadIdx.x * words) + i].before = before;
      before += __popc(marks[i]);
    }
  }

  /// How many marks lie before `bit`, once all threads have called `number`.
  __device__ int rank_of(unsigned bit) const {
    const entry e = entries_[bit / 32];
    return e.before + __popc(e.marks & ~(~0U << (bit % 32)));
  }

 private:
  struct alignas(8) entry {
    unsigned marks;
    int before;
  };
  entry entries_[Threads * words];
};

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
