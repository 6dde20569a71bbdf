// A long row as a body of whole vectors, which needs no tests at its ends, and two short edges.
//
//     | . . e e | e e e e | b b b b | b b b b | e e e e | e . . . |
//
// Each edge has at least one vector's columns. So another array of the same length has room around
// the body's columns, whatever its alignment.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int line_bytes = 128;

/// A block's slice of a row's body, and a thread's column of the edges.
template <class T>
struct body_slice {
  static constexpr int n = wl::vec<T>::size;
  static_assert(sizeof(T) >= 2, "warpline: a block needs a thread for each column of the edges");
  int begin;
  int end;
  int body_end;
  int edge;  // Past the row in all but the first threads of the first block.

  /// The body starts at a multiple of `alignment` bytes: 16 for one warp, up to 64 for two, and up
  /// to `line_bytes` for more.
  __device__ body_slice(const T* row, int columns, int slice, int block, unsigned alignment) {
    const int rank = static_cast<int>(threadIdx.x);
    const auto address = static_cast<unsigned>(reinterpret_cast<::cuda::std::uintptr_t>(row + n));
    const int body = n + static_cast<int>(((0 - address) & (alignment - 1)) / sizeof(T));
    body_end = body + ((columns - body - n) / n * n);
    begin = body + (block * slice);
    end = (::min)(begin + slice, body_end);
    edge = block > 0 ? columns : (rank < body ? rank : body_end + (rank - body));
  }

  /// Calls `use` with each of the thread's shares. A warp takes consecutive vectors.
  template <int Vectors, class Use>
  __device__ __forceinline__ void each_share(Use use) const {
    const int rank = static_cast<int>(threadIdx.x);
    const int step = Vectors * static_cast<int>(blockDim.x) * n;
    for (int first = ((rank / 32 * 32 * Vectors) + (rank % 32)) * n; first < end - begin;
         first += step)
      use(wl::row_share{first, 32 * n, end - begin, n, true});
  }
};

/// `wl::load_row` for the columns of a body in an array that is not aligned to it. It loads the
/// aligned 8-byte pieces that hold each vector, and shifts them. It has no branch, so a thread
/// waits once for several arrays. Elements past the end are arbitrary.
template <int Vectors, class T>
__device__ __forceinline__ wl::row_part<T, Vectors> load_shifted(const wl::row_share& share,
                                                                 const T* row) {
  const int before = wl::row_skew(row) % (wl::vec<T>::size / 2);
  const unsigned bits = before * 8 * sizeof(T);
  wl::row_part<unsigned, Vectors> words{};
#pragma unroll
  for (int v = 0; v < Vectors; ++v) {
    const int step = share.first + (v * share.stride) < share.length ? v * share.stride : 0;
    const auto* const pieces = reinterpret_cast<const uint2*>(row - before + share.first + step);
    const uint2 a = pieces[0];
    const uint2 b = pieces[1];
    const uint2 c = pieces[2];
    const unsigned loaded[] = {a.x, a.y, b.x, b.y, c.x, c.y};
    const auto word = [&](int k) { return bits < 32 ? loaded[k] : loaded[k + 1]; };
#pragma unroll
    for (int k = 0; k < 4; ++k)
      words.set((4 * v) + k, __funnelshift_r(word(k), word(k + 1), sizeof(T) < 4 ? bits : 0));
  }
  words.share = share;
  wl::row_part<T, Vectors> elements;  // <cuda/std/bit> does not compile after a macro named max.
  static_assert(sizeof(elements) == sizeof(words));
  ::memcpy(static_cast<void*>(&elements), &words, sizeof(words));
  return elements;
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
