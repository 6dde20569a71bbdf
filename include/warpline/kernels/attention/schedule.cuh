// Which tiles of queries a block takes.
//
// Jobs are dealt in rounds, forwards and backwards in turn. Where their costs fall, that gives all
// blocks about the same:
//
//     block      0 1 2
//     round 0    0 1 2
//     round 1    5 4 3
#pragma once

#include <warpline/kernels/attention/divisor.cuh>
#include <warpline/kernels/attention/mask.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// What a job is, and in which order jobs come.
enum class order : unsigned char {
  by_head,   // A tile, head after head. Blocks that run together then read the same keys.
  in_pairs,  // A late tile and then an early one, whose costs under a causal mask add up alike.
  by_tile,   // A tile, the last of every head first. Packed queries always go so.
};

/// The order that suits a problem of many rounds.
__host__ __device__ inline order usual_order(const problem& p) {
  if (p.query_starts != nullptr) return order::by_tile;
  return p.causal ? order::in_pairs : order::by_head;
}

template <int Queries>
__host__ __device__ int jobs_per_head(const problem& p, order how) {
  const int tiles = wl::ceil_div(p.queries, Queries);
  return how == order::in_pairs ? (tiles + 1) / 2 : tiles;
}

template <int Queries>
__host__ __device__ int64_t jobs_of(const problem& p, order how) {
  if (p.query_starts != nullptr) return detail::query_tiles<Queries>(p).count() * p.heads;
  return int64_t{detail::jobs_per_head<Queries>(p, how)} * p.batches * p.heads;
}

/// A kernel parameter: the jobs, with all that can be worked out before the launch.
struct job_list {
  order how;
  unsigned count;
  int last_tile;
  divisor inner, heads, group;

  template <int Queries>
  __host__ __device__ static job_list of(const problem& p, order how) {
    const bool packed = p.query_starts != nullptr;
    const int64_t tiles = detail::query_tiles<Queries>(p).count();
    return {how,
            static_cast<unsigned>(detail::jobs_of<Queries>(p, how)),
            (packed ? static_cast<int>(tiles) : wl::ceil_div(p.queries, Queries)) - 1,
            divisor(how == order::by_tile ? (packed ? 1 : p.batches) * p.heads
                                          : detail::jobs_per_head<Queries>(p, how)),
            divisor(p.heads),
            divisor(p.kv_heads > 0 ? p.heads / p.kv_heads : 1)};
  }
};

/// The calling block's tasks.
template <int Queries, int Keys>
class tasks {
 public:
  __device__ tasks(const problem& p, const job_list& jobs) : p_(p), jobs_(jobs) {}

  /// After the last comes one that does not exist.
  __device__ __forceinline__ task next() {
    while (true) {
      const unsigned job =
          (round_ * gridDim.x) + (round_ % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
      if (job >= jobs_.count) return {};
      const bool by_tile = jobs_.how == order::by_tile;
      const int outer = jobs_.inner.quotient(job);
      const int inner = jobs_.inner.remainder(job);
      const int of_all_heads = by_tile ? inner : outer;
      const int early = by_tile ? outer : inner;
      const int late = jobs_.last_tile - early;
      typename tile_numbers<Queries>::found at{jobs_.heads.quotient(of_all_heads),
                                               (second_ ? early : late) * Queries};
      if (p_.query_starts != nullptr) at = detail::query_tiles<Queries>(p_).find(late);
      second_ = !second_ && jobs_.how == order::in_pairs && early != late;
      if (!second_) ++round_;
      const sequence s(p_, at.batch);
      const int head = jobs_.heads.remainder(of_all_heads);
      if (at.row < s.queries.count)
        return task::of<Queries, Keys>(p_, s, head, jobs_.group.quotient(head), at.row);
    }
  }

 private:
  const problem& p_;
  const job_list& jobs_;
  unsigned round_ = 0;
  bool second_ = false;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
