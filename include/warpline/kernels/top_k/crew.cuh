// The block that searches a row.
#pragma once

#include <warpline/kernels/top_k/problem.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

/// A block of whole warps. A search is a long chain of short steps, so its collectives take one
/// barrier each where the general ones take two: calls alternate between two sets of entries.
template <class Key>
class crew {
 public:
  using entries = Key[2][2][32];

  __device__ __forceinline__ explicit crew(entries& shared) : shared_(shared) {}

  __device__ __forceinline__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ __forceinline__ static int threads() { return static_cast<int>(blockDim.x); }

  /// Replaces `a` and `b` each by its minimum over the block. It is also a barrier.
  __device__ __forceinline__ void minima(Key& a, Key& b) {
    a = wl::reduce(warp(), a, wl::minimum{});
    b = wl::reduce(warp(), b, wl::minimum{});
    if (threads() == 32) return __syncwarp();  // The reductions order no memory.
    auto& set = shared_[side_ ^= 1];
    if (lane() == 0) set[0][rank() / 32] = a, set[1][rank() / 32] = b;
    __syncthreads();  // This set is written, and the other is no longer read.
    const int from = (::min)(lane(), (threads() / 32) - 1);
    a = wl::reduce(warp(), set[0][from], wl::minimum{});
    b = wl::reduce(warp(), set[1][from], wl::minimum{});
  }

  /// The sums of `x` over the lower ranks and over all.
  __device__ __forceinline__ wl::scan_result<int> scan(int x) {
    const int own_warp = wl::reduce(warp(), x, wl::plus{});
    const int before = wl::exclusive_scan(warp(), x, 0, wl::plus{});
    if (threads() == 32) return {before, own_warp};
    int* const set = reinterpret_cast<int*>(shared_[side_ ^= 1]);
    if (lane() == 0) set[rank() / 32] = own_warp;
    __syncthreads();  // This set is written, and the other is no longer read.
    const int entry = lane() < threads() / 32 ? set[lane()] : 0;
    return {before + wl::reduce(warp(), lane() < rank() / 32 ? entry : 0, wl::plus{}),
            wl::reduce(warp(), entry, wl::plus{})};
  }

 private:
  __device__ __forceinline__ static int lane() { return rank() % 32; }
  __device__ __forceinline__ static auto warp() {
    return cg::tiled_partition<32>(cg::this_thread_block());
  }

  entries& shared_;
  int side_ = 0;
};

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
