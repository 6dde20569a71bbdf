// C = alpha * A * B^T + beta * C, by the method and the tile that suit the shape.
#pragma once

#include <map>
#include <vector>

#include <warpline/kernels/gemm/checks.cuh>
#include <warpline/kernels/gemm/timing.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

template <class Job, class Tiles>
static void run(const request<Job, Tiles>& r, cudaStream_t stream) {
  const wl::named_range range("warpline::gemm::multiply");
  const bool has_work = detail::accept(r.job, r.wished.room) > 0;
  const candidate<Job> best = detail::best_candidate(r, stream);
  if (has_work) best.tile->launch(r.job, best.way, r.wished.room, stream);
}

template <class Job, class Tiles>
static ::std::vector<candidate<Job>> ranked(const request<Job, Tiles>& r, cudaStream_t stream) {
  detail::best_candidate(r, stream);                // Says why, if there is none.
  ::std::multimap<double, candidate<Job>> by_time;  // Of equals, `multiply` takes the first.
  detail::each_candidate(r, detail::catalogue_of(r, stream),
                         [&](const candidate<Job>& c) { by_time.emplace(c.cycles, c); });
  ::std::vector<candidate<Job>> all;
  all.reserve(by_time.size());
  for (const auto& entry : by_time) all.push_back(entry.second);
  return all;
}

}  // namespace detail

/// Queues the product. It needs a build for sm_80 or newer, and for sm_90a to use wgmma. Addresses
/// and pitches are multiples of 16 bytes, and C overlaps neither A nor B.
template <class T>
static void multiply(const problem<T>& p, cudaStream_t stream) {
  detail::run(detail::sorted(p), stream);
}

/// The same for any problem. The `options` are `batches` or `groups`, `gated`, `scales` or
/// `block_scales`, `sparse`, `fast_sums`, `scratch`, `same_bits_for_any_m`, a `method`, `among`,
/// and epilogues, which apply in the order given.
template <class T, class Out, order AOrder, order BOrder, class B, class... Options>
static void multiply(const problem<T, Out, AOrder, BOrder, B>& p, cudaStream_t stream,
                     const Options&... options) {
  detail::run(detail::sorted(p, options...), stream);
}

/// The methods that `multiply` chooses from with these arguments, from the one that it would take
/// to the slowest by its model. It queues nothing.
template <class Problem, class... Options>
static ::std::vector<method> methods(const Problem& p, cudaStream_t stream,
                                     const Options&... options) {
  const auto r = detail::sorted(p, options...);
  detail::accept(r.job, r.wished.room);
  ::std::vector<method> ways;
  for (const auto& c : detail::ranked(r, stream)) ways.push_back(c.way);
  return ways;
}

/// The size of the `scratch` with which `multiply` would be fastest. It is 0 if none would help.
template <class Problem, class... Options>
static size_t scratch_bytes(const Problem& p, cudaStream_t stream, const Options&... options) {
  auto r = detail::sorted(p, options...);
  detail::accept(r.job, {nullptr, 0});
  r.wished.room.bytes = ~size_t{0};
  return detail::best_candidate(r, stream).scratch_bytes;
}

/// Times the most promising `methods`, and returns the fastest, to keep and to pass to `multiply`.
/// It allocates and synchronises. It leaves C alone, but calls the epilogues many times.
template <class Problem, class... Options>
static method fastest(const Problem& p, cudaStream_t stream, const Options&... options) {
  const auto r = detail::sorted(p, options...);
  const size_t c_bytes = detail::accept(r.job, r.wished.room);
  const auto offered = detail::ranked(r, stream);
  if (c_bytes == 0) return offered.at(0).way;
  return detail::fastest_of(offered, r.job, c_bytes, r.wished.room, stream);
}

}  // namespace kernels::gemm
WARPLINE_END
