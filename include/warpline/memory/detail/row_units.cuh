// Moves the first `Count` elements of a row part, a unit at a time. A unit is as many elements as
// are consecutive both in the row and in one of the thread's vectors.
#pragma once

#include <cuda/std/limits>

#include <warpline/memory/cache.cuh>
#include <warpline/memory/row_part.cuh>

WARPLINE_BEGIN
namespace detail {

/// The most elements that a unit can have.
template <class T, int Count>
inline constexpr int row_unit_size = detail::smaller(vec<T>::size, Count & -Count);

/// The part that has room for `Count` elements.
template <class T, int Count>
using part_for = row_part<T, warpline::ceil_div(Count, vec<T>::size)>;

/// The promise of `whole_vectors`, for a row that moves `N` elements at a time.
template <int N, class T>
WARPLINE_DEVICE void expect_whole(const row_share& share, const T* row, call_site site) {
  const int run = detail::larger(share.run, N);
  constexpr size_t bytes = N * sizeof(T);
  detail::expect(share.length % run == 0, site,
                 "whole_vectors was promised, but a row of {} elements is no multiple of {}",
                 share.length, run);
  detail::expect(share.first >= 0 && share.first % run == 0, site,
                 "a whole share starts at column {}, and not at 0 or a later multiple of {}",
                 share.first, run);
  detail::expect(share.length <= 0 || detail::is_aligned(row, bytes), site,
                 "whole_vectors was promised, but a row starts {} bytes past a multiple of {}",
                 reinterpret_cast<::cuda::std::uintptr_t>(row) % bytes, bytes);
}

/// Where a thread's units of `N` elements lie. Unit u starts at its element `u * N`.
template <int N, int Count>
struct unit_columns {
  int first;
  int length;
  int to_run[Count / N];  // Columns from `first` to the unit's run,
  int in_run[Count / N];  // and from there to the unit.

  WARPLINE_DEVICE explicit unit_columns(const row_share& share)
      : first(share.first), length(share.length) {
#pragma unroll
    for (int u = 0; u < Count / N; ++u) {
      to_run[u] = u * N / share.run * share.stride;
      in_run[u] = (u * N) & (share.run - 1);
    }
  }

  WARPLINE_DEVICE int at(int u) const { return first + to_run[u] + in_run[u]; }

  /// From one base, so that what is constant becomes the instruction's offset.
  template <class T>
  WARPLINE_DEVICE T* address(T* row, int u) const {
    return row + first + to_run[u] + in_run[u];
  }

  /// Whether the row has the unit, with `before` more columns before it and `after` after it.
  WARPLINE_DEVICE bool within(int u, int before = 0, int after = 0) const {
    return at(u) >= before && at(u) <= length - N - after;
  }
  WARPLINE_DEVICE bool all_within() const {
    return first >= 0 && at((Count / N) - 1) <= length - N;
  }
  /// `within` for whole vectors, where one test serves all the units of a run.
  WARPLINE_DEVICE bool run_within(int u) const { return first + to_run[u] < length; }
  /// Whether the row has element k of the unit.
  WARPLINE_DEVICE bool holds(int u, int k) const {
    return static_cast<unsigned>(at(u) + k) < static_cast<unsigned>(length);
  }
};

/// Loads units of narrow elements that are not aligned, as the words that hold them and a shift.
/// Those words have `before` and `after` more columns, which the row must have too. Units without
/// them keep the fill, which is the same however it is shifted.
///
///     halves | . a | b c | d e | f g | h . |    five words, with one column before and one after
template <int N, int Count, class T, int Vectors>
WARPLINE_DEVICE void load_shifted(row_part<T, Vectors>& part, const T* row,
                                  const unit_columns<N, Count>& columns, int before, int after,
                                  const cache_hint& hint) {
  constexpr int per_word = 4 / sizeof(T);
  constexpr int count = N / per_word;
  unsigned loaded[Count / N][count + 1];
#pragma unroll
  for (int u = 0; u < Count / N; ++u) {
#pragma unroll
    for (unsigned& word : loaded[u]) word = row_access::get_unit<unsigned>(part, 0);
    if (!columns.within(u, before, after)) continue;
    const auto* const first = reinterpret_cast<const unsigned*>(columns.address(row, u) - before);
#pragma unroll
    for (int k = 0; k <= count; ++k) loaded[u][k] = warpline::load(first + k, hint);
  }
#pragma unroll
  for (int i = 0; i < Count; i += per_word) {
    const unsigned* const low = &loaded[i / N][i % N / per_word];
    row_access::set_unit(part, i, __funnelshift_r(low[0], low[1], before * 32 / per_word));
  }
}

/// Loads in units of `N` elements, or of the share's run if that is less. After inlining the run is
/// a constant, and one size is left. `Follows` says that the share was made for this row, and so
/// has a run of `N` and the row's alignment.
template <int N, int Count, bool Follows, class T, int Vectors>
WARPLINE_DEVICE void load_units(row_part<T, Vectors>& part, const T* row, T fill,
                                const cache_hint& hint, call_site site) {
  const row_share share = part.share;
  if constexpr (N > 1 && !Follows) {
    if (share.run < N) return detail::load_units<N / 2, Count, false>(part, row, fill, hint, site);
  }
  using unit_type = unit<N * sizeof(T)>;
  constexpr bool natural = alignof(T) == sizeof(T);  // Else its skew may be a fraction.
  const unit_columns<N, Count> columns(share);
  const auto load_unit = [&](int u) {
    const auto* at = reinterpret_cast<const unit_type*>(columns.address(row, u));
    row_access::set_unit(part, u * N, warpline::load(at, hint));
  };
  const bool aligned =
      (natural && (Follows || N == 1)) || detail::is_aligned(row + share.first, sizeof(unit_type));
  if (!share.whole && aligned && columns.all_within()) {
#pragma unroll
    for (int u = 0; u < Count / N; ++u) load_unit(u);
    return;
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) part.set(i, fill);
  if (share.whole) {
    detail::expect_whole<N>(share, row, site);
#pragma unroll
    for (int u = 0; u < Count / N; ++u) {
      if (columns.run_within(u)) load_unit(u);
    }
    return;
  }

  // All whole units are on their way before one at an edge makes the thread wait.
  constexpr bool shifts = natural && !Follows && sizeof(T) < 4 && sizeof(unit_type) >= 8;
  int before = aligned ? 0 : (::cuda::std::numeric_limits<int>::max)();  // No unit has that many.
  int after = 0;
  if (aligned || !shifts) {
#pragma unroll
    for (int u = 0; u < Count / N; ++u) {
      if (columns.within(u, before)) load_unit(u);
    }
  } else if constexpr (shifts) {
    constexpr int per_word = 4 / sizeof(T);
    before = warpline::row_skew(row + share.first) % per_word;
    after = per_word - before;
    detail::load_shifted(part, row, columns, before, after, hint);
  }
  if constexpr (N > 1 || !natural) {
#pragma unroll
    for (int u = 0; u < Count / N; ++u) {
      if (columns.within(u, before, after) || columns.at(u) >= share.length) continue;
#pragma unroll
      for (int k = 0; k < N; ++k)
        part.set((u * N) + k, columns.holds(u, k) ? columns.address(row, u)[k] : fill);
    }
  }
}

/// Stores in units of `N` elements, or of the share's run if that is less.
template <int N, int Count, class T, int Vectors>
WARPLINE_DEVICE void store_units(T* row, const row_part<T, Vectors>& part, const row_share& share,
                                 const cache_hint& hint, call_site site) {
  if constexpr (N > 1) {
    if (share.run < N) return detail::store_units<N / 2, Count>(row, part, share, hint, site);
  }
  using unit_type = unit<N * sizeof(T)>;
  const unit_columns<N, Count> columns(share);
  const auto store_unit = [&](int u) {
    warpline::store(reinterpret_cast<unit_type*>(columns.address(row, u)),
                    row_access::get_unit<unit_type>(part, u * N), hint);
  };
  if (share.whole) {
    detail::expect_whole<N>(share, row, site);
#pragma unroll
    for (int u = 0; u < Count / N; ++u) {
      if (columns.run_within(u)) store_unit(u);
    }
    return;
  }
  const bool aligned = detail::is_aligned(row + share.first, sizeof(unit_type));
  if (aligned && columns.all_within()) {
#pragma unroll
    for (int u = 0; u < Count / N; ++u) store_unit(u);
    return;
  }
#pragma unroll
  for (int u = 0; u < Count / N; ++u) {
    if (aligned && columns.within(u)) {
      store_unit(u);
    } else if (columns.at(u) < share.length) {
#pragma unroll
      for (int k = 0; k < N; ++k) {
        if (columns.holds(u, k)) columns.address(row, u)[k] = part[(u * N) + k];
      }
    }
  }
}

/// Sets the first `Count` elements of `to` from those of `from`, as `round_to` does.
template <int Count, class To, int ToVectors, class From, int FromVectors>
WARPLINE_DEVICE void round_elements(row_part<To, ToVectors>& to,
                                    const row_part<From, FromVectors>& from) {
  static_assert(fits_float<To> && fits_float<From>,
                "warpline: rows convert among float, half, bfloat16, fp8, int8_t and uint8_t");
#pragma unroll
  for (int i = 0; i < Count; i += 4 / int{sizeof(To)})
    row_access::set_unit(to, i,
                         detail::rounded_word<To>([&](int k) { return from.as_float(i + k); }));
}

}  // namespace detail
WARPLINE_END
