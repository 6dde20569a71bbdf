// The arguments of the row kernels, and what a thread holds of a row.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {

/// The matrices `in` and `out`, each of `rows` x `columns`. They may be the same one, but must not
/// overlap otherwise. `in_pitch` and `out_pitch` count the elements from one row to the next.
template <class T>
struct matrices {
  const T* in;
  int64_t in_pitch;
  T* out;
  int64_t out_pitch;
  int64_t rows;
  int64_t columns;
};

namespace detail {

inline constexpr int vectors = 4;  // What a thread holds at a time.

template <class T>
using part = wl::row_part<T, vectors>;

/// The arrays with an element for each column, of which an operation has the first `Count`.
template <class T, int Count>
struct parameters {
  static constexpr int count = Count;
  const T* weight = nullptr;
  const T* bias = nullptr;

  /// `from(weight)` and `from(bias)`, or zeros for an array that the operation lacks.
  template <class From>
  __device__ __forceinline__ auto load(From from) const {
    using loaded = decltype(from(weight));
    return ::cuda::std::array<loaded, 2>{
        {Count > 0 ? from(weight) : loaded{}, Count > 1 ? from(bias) : loaded{}}};
  }

  /// Replaces the inputs in `x` by their outputs. `from(array)` loads the same columns of an array.
  template <class Part, class Output, class From>
  __device__ __forceinline__ void rewrite(Part& x, Output output, From from) const {
    const auto own = load(from);
    x.assign([&](int i) { return output(x.as_float(i), own[0].as_float(i), own[1].as_float(i)); });
  }

  /// Whether `column` starts a vector in each array.
  __host__ __device__ bool aligned_at(int column) const {
    return (Count < 1 || wl::row_skew(weight + column) == 0) &&
           (Count < 2 || wl::row_skew(bias + column) == 0);
  }
};

template <class Op>
inline constexpr bool has_bias = decltype(Op::arrays)::count == 2;

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
