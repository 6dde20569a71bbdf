// The scan of one word for each thread, behind a scan of items. It favours throughput over latency.
#pragma once

#include <warpline/collective/detail/dispatch.cuh>
#include <warpline/memory/load_items.cuh>

WARPLINE_BEGIN
namespace detail {

template <int First, int Count, class T, int N, class Arrangement, class Op>
WARPLINE_DEVICE T fold_as_tree(const items<T, N, Arrangement>& x, Op op) {
  if constexpr (Count == 1) {
    return x[First];
  } else {
    return op(detail::fold_as_tree<First, Count / 2>(x, op),
              detail::fold_as_tree<First + (Count / 2), Count - (Count / 2)>(x, op));
  }
}

/// An exclusive scan over a team in which the first warp does the work: each of its lanes scans a
/// run of `warps` threads' words. The other warps issue one store and one load, where a scan by
/// shuffles takes about 30 instructions in every warp.
template <bool Total, class Team, class Word, class Op>
WARPLINE_DEVICE scanned<Word> scan_in_one_warp(const Team& team, const Word& w, Op op,
                                               call_site site) {
  constexpr int warps = Team::warps;
  using run = item_units<Word, warps>;
  using moved = unit<run::width>;
  // Unit u of all runs is one row. The gap puts the rows in different banks, and holds the total.
  constexpr int per_unit = run::width / sizeof(Word);
  constexpr int pitch =
      (warp_size + detail::larger<int>(128 / run::width / run::count, 1)) * per_unit;
  constexpr int size = pitch * run::count;
  // Every shape of team has an array of its own.
  constexpr int shape = -(first_warp_of<Team> * 64) - warps;
  Word* const words =
      shared_words<Word, size * team_count_of<Team>, shape>() + (team.index() * size);
  const unsigned rank = team.thread_rank();
  Word* const own = ptx::pinned(words + (rank % warps / per_unit * pitch) +
                                (rank / warps * per_unit) + (rank % per_unit));
  Word* const total = words + (warp_size * per_unit);
  *own = w;
  detail::sync_group(team, site);  // All words are written, and the last call's total is read.
  if (team.warp_rank() == 0) {
    moved* const first = reinterpret_cast<moved*>(words) + ptx::lane();
    run units;
#pragma unroll
    for (int u = 0; u < run::count; ++u) units.at[u] = first[u * (pitch / per_unit)];
    auto x = detail::items_of<warps, blocked>({}, [&](int) { return w; });
    ::memcpy(static_cast<void*>(x.elements), &units, sizeof(run));
    const Word sum = detail::fold_as_tree<0, warps>(x, op);
    const Word inclusive = detail::scan_lanes(whole_warp{}, sum, op);
    constexpr bool starts_at_zero = is_integer<Word> && ::cuda::std::is_same_v<Op, plus>;
    using kind = scan_kind<false, false>;
    Word running = detail::scan_value<kind, Op>(whole_warp{}, sum, inclusive);
#pragma unroll
    for (int i = 0; i < warps; ++i) {
      const Word next = i == 0 && ptx::lane() == 0 && !starts_at_zero ? x[0] : op(running, x[i]);
      x[i] = running;
      running = next;
    }
    units = detail::from_bits<run>(x.elements);
#pragma unroll
    for (int u = 0; u < run::count; ++u) first[u * (pitch / per_unit)] = units.at[u];
    if (Total && ptx::lane() == warp_size - 1) *total = inclusive;
  }
  // The results are written. The next call writes only a thread's own word before its first
  // barrier.
  detail::sync_group(team, site);
  return {*own, Total ? *total : w};
}

/// The exclusive scan of one word for each thread's items.
template <bool Total, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE scanned<Word> scan_threads(const Group& group, const Word& w, Op op,
                                           [[maybe_unused]] Scratch& given, call_site site) {
  constexpr int warps = group_traits<Group>::threads / warp_size;
  if constexpr (is_team<Group> && ::cuda::std::is_same_v<Scratch, no_scratch> && warps >= 4 &&
                (sizeof(Word) == 4 || sizeof(Word) == 8) && warps * sizeof(Word) <= 64) {
    shake();
    return detail::scan_in_one_warp<Total>(group, w, op, site);
  } else {
    return detail::scan_words<scan_kind<false, Total>>(group, w, op, given, site);
  }
}

}  // namespace detail
WARPLINE_END
