// Which methods can run a request, and which of them the model expects to be fastest.
#pragma once

#include <warpline/kernels/gemm/tiles.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// A method that can run.
template <class Job>
struct candidate {
  method way;
  double cycles;
  size_t scratch_bytes;
  const compiled_tile<Job>* tile;
};

/// The tensor cores' time for a stage, where 1 is that of 16-bit types.
template <class Job>
double pace_of() {
  if (Job::is_double) return 4;
  const bool converts = Job::traits::has_narrow_sums && !wl::has_wgmma() && wl::facts().arch != 89;
  return (Job::is_sparse ? 0.7 : 1) * (converts ? 2.5 : 1) * (Job::promotes ? 1.1 : 1);
}

template <class Job>
workload workload_of(const Job& job) {
  const auto straddles = [](const auto* data, int64_t pitch) {
    return (reinterpret_cast<uintptr_t>(data) | (static_cast<size_t>(pitch) * sizeof(*data))) %
               128 !=
           0;
  };
  const auto& p = job.p;
  return {(::std::max)(p.m, 1),
          (::std::max)(p.n, 1),
          job.steps(),
          1.0 * sizeof(*p.a) * p.k,
          Job::is_sparse ? 0.5 + (0.125 / sizeof(*p.b)) : 1,
          detail::pace_of<Job>(),
          (::std::max)(job.matrices(), 1),
          Job::weights,
          Job::promotes,
          Job::is_grouped,
          straddles(p.a, p.a_pitch) || straddles(p.b, p.b_pitch)};
}

/// Whether a tile's kernel has the method `m`.
template <class Job>
bool has_method(const compiled_tile<Job>& t, const method& m) {
  const auto shares = [](int blocks, int most) {
    return blocks <= most && (blocks == 1 || blocks == 2 || blocks == 4);
  };
  return m.kernel == t.kernel && m.columns == t.columns && m.rows >= t.least_rows &&
         m.rows <= t.rows && m.rows % Job::row_step == 0 && shares(m.across, t.most_across) &&
         shares(m.down, t.most_down) && m.parts >= (m.in_scratch ? 2 : 1) &&
         (m.multicast ? m.down * m.across > 1 : t.kernel != kind::persistent || m.down == 1) &&
         m.parts <= (t.kernel == kind::persistent ? 1 : 64);
}

/// Calls `offer(method)` for those of a tile that are worth a thought. `resident` blocks of it fit.
template <class Job, class Offer>
void each_method(const compiled_tile<Job>& t, const Job& job, int64_t resident, Offer offer) {
  const int steps = job.steps();
  for (int rows = t.least_rows; rows <= t.rows; rows += Job::row_step) {
    const int down = wl::ceil_div(job.p.m, rows);
    if (rows > t.least_rows && int64_t{down} * (rows - Job::row_step) >= job.p.m)
      continue;  // Fewer would do.
    const extent grid = t.grid(job, {t.kernel, rows, t.columns});
    for (const int parts : {1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32}) {
      // A split gains nothing once the grid fills the GPU twice, or a part has no step of its own.
      if (parts > 1 && (grid.x * grid.y > 2 * resident / (parts - 1) || parts > steps)) break;
      offer(method{t.kernel, rows, t.columns, parts, true});
      for (int above = 1; above <= t.most_down && above <= (::std::max)(down, 1); above *= 2) {
        for (int beside = 1; beside <= t.most_across; beside *= 2) {
          for (const bool multicast : {false, true})
            offer(method{t.kernel, rows, t.columns, parts, false, above, beside, multicast});
        }
      }
    }
  }
}

template <class Job, class Tiles>
static const auto& catalogue_of(const request<Job, Tiles>&, cudaStream_t stream) {
  return detail::catalogue_for<Job>(
      ::std::conditional_t<is_given<Tiles>, Tiles, decltype(detail::default_tiles<Job>())>{},
      stream);
}

/// Calls `visit(candidate)` for each of those methods that can run, or for the forced one.
template <class Job, class Tiles, class Catalogue, class Visit>
void each_candidate(const request<Job, Tiles>& r, const Catalogue& all, Visit visit) {
  const workload work = detail::workload_of(r.job);
  const wishes& wished = r.wished;
  for (size_t i = 0; i < all.tiles.size(); ++i) {
    const compiled_tile<Job>& t = all.tiles[i];
    const capacities& fit = all.resident[i];
    const auto offer = [&](const method& m) {
      if (!detail::has_method(t, m) || (m.parts > 1 && !wished.may_split)) return;
      const int cluster = m.across * m.down * (m.in_scratch ? 1 : m.parts);
      if (cluster > most_in_cluster || (m.in_scratch && wished.room.bytes == 0)) return;
      const extent grid = t.grid(r.job, m);
      const int64_t resident = fit[static_cast<size_t>(cluster)];
      if (resident == 0 || grid.x > 0x7fffffff || grid.y > 0xffff) return;
      const int64_t tiles = (::std::max<int64_t>)(grid.x * grid.y, 1);
      const size_t bytes = m.in_scratch ? t.scratch_bytes(tiles, m.parts) : 0;
      if (bytes > wished.room.bytes) return;
      const footprint kernel{static_cast<double>(tiles * m.parts), static_cast<double>(resident),
                             t.stages};
      visit(candidate<Job>{m, detail::predicted_cycles(all.gpu, work, m, kernel), bytes, &t});
    };
    if (wished.forced) {
      offer(*wished.forced);
    } else if (fit[1] > 0) {
      detail::each_method(t, r.job, fit[1], offer);
    }
  }
}

template <class Job, class Tiles, class Catalogue>
candidate<Job> cheapest(const request<Job, Tiles>& r, const Catalogue& all) {
  candidate<Job> best{};
  detail::each_candidate(r, all, [&](const candidate<Job>& c) {
    if (best.tile == nullptr || c.cycles < best.cycles) best = c;
  });
  if (best.tile != nullptr) return best;
  wl::require(
      !r.wished.forced, "the forced method, ", gemm::to_string(r.wished.forced.value_or(method{})),
      ", cannot run with this build, stream, scratch and options; gemm::methods lists those "
      "that can");
  wl::require(false, "none of gemm's tiles can run on ", wl::facts().name,
              "; a build for sm_90a needs a persistent one, or a split one with at most 65535 "
              "across C, and any other build a multistage one");
  return best;
}

/// The model takes tens of microseconds, so each thread remembers its recent choices.
template <class Job, class Tiles>
static candidate<Job> best_candidate(const request<Job, Tiles>& r, cudaStream_t stream) {
  constexpr size_t most_remembered = 4096;
  const auto& all = detail::catalogue_of(r, stream);
  if (r.wished.forced) return detail::cheapest(r, all);
  const auto& p = r.job.p;
  const ::std::tuple key(p.m, p.n, p.k, r.job.matrices(), detail::workload_of(r.job).straddles,
                         r.wished.may_split, r.wished.room.bytes, static_cast<const void*>(&all));
  thread_local ::std::map<::std::remove_const_t<decltype(key)>, candidate<Job>> remembered;
  if (const auto found = remembered.find(key); found != remembered.end()) return found->second;
  if (remembered.size() == most_remembered) remembered.clear();
  return remembered.emplace(key, detail::cheapest(r, all)).first->second;
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
