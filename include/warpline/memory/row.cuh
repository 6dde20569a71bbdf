// Rows of any length, alignment and element type, between memory and a group's registers.
#pragma once

#include <warpline/memory/detail/row_units.cuh>

WARPLINE_BEGIN
namespace detail {

template <class To, int Vectors, bool Follows, class From>
WARPLINE_DEVICE row_part<To, Vectors> load_share(row_share share, const From* row, To fill,
                                                 const cache_hint& hint, call_site site) {
  constexpr int size = row_part<To, Vectors>::size;
  if (share.run == 0) share.run = vec<To>::size;
  row_part<To, Vectors> part{};
  part.share = share;
  if constexpr (::cuda::std::is_same_v<To, From>) {
    detail::load_units<row_unit_size<From, size>, size, Follows>(part, row, fill, hint, site);
  } else {
    part_for<From, size> stored{};
    stored.share = share;
    detail::load_units<row_unit_size<From, size>, size, Follows>(stored, row, From{}, hint, site);
    detail::round_elements<size>(part, stored);
    // `From` may have no value that converts to `fill`. Zero converts to zero.
    if (words<To>(fill).at[0] != 0) {
#pragma unroll
      for (int i = 0; i < size; ++i) part.set(i, part.holds(i) ? part[i] : fill);
    }
  }
  return part;
}

template <class To, int Vectors, class Group, class From>
WARPLINE_DEVICE row_part<To, Vectors> load_over(const Group& group, const From* row, int length,
                                                bool whole, To fill, const cache_hint& hint,
                                                call_site site) {
  constexpr int size = row_part<To, Vectors>::size;
  constexpr int run = row_unit_size<From, size>;
  const auto threads = static_cast<int>(group.num_threads());
  const int skew = whole ? 0 : warpline::row_skew(row) % run;
  detail::expect(length >= 0 && skew + length <= size * threads, site,
                 "a row of {} elements at skew {} does not fit the {} that the group holds", length,
                 skew, size * threads);
  const row_share share{(static_cast<int>(group.thread_rank()) * run) - skew, threads * run, length,
                        run, whole};
  return detail::load_share<To, Vectors, true>(share, row, fill, hint, site);
}

// Not an `enable_if`, whose condition would make a checked build name this file as the caller.
template <class Group, class Result>
struct if_group {
  using type = Result;
};
template <class Result>
struct if_group<row_share, Result> {};

}  // namespace detail

/// Loads the columns of `share` from `row`, at any alignment. Elements outside the row are `fill`,
/// and their memory is not touched. Pass another part's `share`, of any element type, to load the
/// weights that go with it: element i of both is then in the same column. Without a hint, `row` may
/// be shared memory.
template <int Vectors, class T>
WARPLINE_DEVICE row_part<T, Vectors> load_row(row_share share, const T* row, detail::same<T> fill,
                                              const cache_hint& hint = {}, WARPLINE_SITE) {
  return detail::load_share<T, Vectors, false>(share, row, fill, hint, site);
}

/// Each member of `group` loads its part of `row`. The vectors follow the row's alignment, so the
/// first and last may be partly filled. The group must hold `row_skew(row) + length` elements: a
/// checked build reports a longer row, and any other leaves out its end. Nothing is synchronised.
template <int Vectors, class Group, class T>
WARPLINE_DEVICE typename detail::if_group<Group, row_part<T, Vectors>>::type load_row(
    const Group& group, const T* row, int length, detail::same<T> fill, const cache_hint& hint = {},
    WARPLINE_SITE) {
  return detail::load_over<T, Vectors>(group, row, length, false, fill, hint, site);
}

/// The same for a row of whole vectors, with no code for partial ones.
template <int Vectors, class Group, class T>
WARPLINE_DEVICE typename detail::if_group<Group, row_part<T, Vectors>>::type load_row(
    const Group& group, const T* row, whole_vectors whole, detail::same<T> fill,
    const cache_hint& hint = {}, WARPLINE_SITE) {
  return detail::load_over<T, Vectors>(group, row, whole.length, true, fill, hint, site);
}

/// `load_row` that converts each element as `round_to<To>` does. `Vectors` counts vectors of `To`,
/// so the same number serves rows of every type.
template <class To, int Vectors, class From>
WARPLINE_DEVICE row_part<To, Vectors> load_row_as(row_share share, const From* row,
                                                  detail::same<To> fill,
                                                  const cache_hint& hint = {}, WARPLINE_SITE) {
  return detail::load_share<To, Vectors, false>(share, row, fill, hint, site);
}

/// The same for each member of `group`.
template <class To, int Vectors, class Group, class From>
WARPLINE_DEVICE typename detail::if_group<Group, row_part<To, Vectors>>::type load_row_as(
    const Group& group, const From* row, int length, detail::same<To> fill,
    const cache_hint& hint = {}, WARPLINE_SITE) {
  return detail::load_over<To, Vectors>(group, row, length, false, fill, hint, site);
}

/// The same for a row of whole vectors.
template <class To, int Vectors, class Group, class From>
WARPLINE_DEVICE typename detail::if_group<Group, row_part<To, Vectors>>::type load_row_as(
    const Group& group, const From* row, whole_vectors whole, detail::same<To> fill,
    const cache_hint& hint = {}, WARPLINE_SITE) {
  return detail::load_over<To, Vectors>(group, row, whole.length, true, fill, hint, site);
}

/// Stores the calling thread's part in `row`, and touches nothing outside the row. If the types
/// differ, it converts each element as `round_to<To>` does. It moves a run at a time if `row +
/// part.share.first` is aligned to that, and otherwise single elements.
template <class T, int Vectors, class To>
WARPLINE_DEVICE void store_row(To* row, const row_part<T, Vectors>& part,
                               const cache_hint& hint = {}, WARPLINE_SITE) {
  constexpr int size = row_part<T, Vectors>::size;
  constexpr int unit = detail::row_unit_size<To, size>;
  row_share share = part.share;
  if (share.run == 0) share.run = vec<T>::size;
  if constexpr (::cuda::std::is_same_v<To, T>) {
    detail::store_units<unit, size>(row, part, share, hint, site);
  } else {
    detail::part_for<To, size> rounded{};
    detail::round_elements<size>(rounded, part);
    detail::store_units<unit, size>(row, rounded, share, hint, site);
  }
}

WARPLINE_END
