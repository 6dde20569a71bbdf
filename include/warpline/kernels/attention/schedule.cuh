// Which tiles of queries a block takes.
#pragma once

#include <warpline/kernels/attention/problem.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// A tile of queries, and the first key of the last tile of keys that it sees.
struct task {
  int batch, head, row, last_key;
};

/// A job is one tile of `queries`. Under a causal mask a tile's cost grows with its row, so a job
/// is a late tile and then an early one.
__host__ __device__ inline int jobs_per_head(const problem& p, int queries) {
  return wl::ceil_div(p.queries, p.causal ? 2 * queries : queries);
}

/// The calling block's tasks, as a schedule. Jobs are dealt round robin.
template <class P>
class tasks {
 public:
  struct sentinel {};

  __device__ explicit tasks(const problem& p) : p_(p), per_head_(P::jobs_per_head(p)) {}

  __device__ tasks begin() const { return *this; }
  __device__ sentinel end() const { return {}; }
  __device__ bool operator!=(sentinel) const { return job_ < per_head_ * p_.batches * p_.heads; }

  __device__ __forceinline__ task operator*() const {
    const int head = static_cast<int>(job_ / per_head_);
    const int row = (second_ ? early() : late()) * P::queries;
    const int keys = p_.causal ? (::min)(p_.keys, row + P::queries) : p_.keys;
    return {head / p_.heads, head % p_.heads, row, (keys - 1) / P::keys * P::keys};
  }

  __device__ __forceinline__ void operator++() {
    second_ = !second_ && p_.causal && early() != late();
    if (!second_) job_ += gridDim.x;
  }

 private:
  __device__ int early() const { return static_cast<int>(job_ % per_head_); }
  __device__ int late() const { return ((p_.queries - 1) / P::queries) - early(); }

  const problem& p_;
  unsigned per_head_;
  unsigned job_ = blockIdx.x;
  bool second_ = false;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
