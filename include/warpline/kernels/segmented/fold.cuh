// A warp or a block combines consecutive elements of global memory.
#pragma once

#include <warpline/kernels/segmented/problem.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

template <class Op, class = void>
inline constexpr bool may_reorder = false;
template <class Op>
inline constexpr bool may_reorder<Op, ::cuda::std::enable_if_t<Op::commutative>> = true;

/// How many elements a thread loads in one round.
template <class T>
inline constexpr int batch_of = sizeof(T) <= 4    ? 16
                                : sizeof(T) <= 64 ? 64 / sizeof(T)
                                                  : 1;

/// Collective. Combines `start` with `widen` of each of `count` elements.
template <class Group, class Total, class T, class Op, class Widen>
__device__ __forceinline__ Total fold(const Group& group, Total start, const T* from, int count,
                                      Op op, Widen widen) {
  using order = ::cuda::std::conditional_t<may_reorder<Op>, wl::striped, wl::blocked>;
  const int round = batch_of<T> * static_cast<int>(group.num_threads());
#pragma unroll 1
  for (int done = 0; done < count; done += round) {
    const auto loaded = wl::load_items<batch_of<T>, order>(group, from + done, count - done);
    start = op(start, wl::reduce(group, loaded.map(widen), op));
  }
  return start;
}

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
