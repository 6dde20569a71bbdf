// Reductions of fragments whose elements lie in several warps or teams.
//
// Each warp writes its share to its own entry of a scratch. After a barrier every thread combines
// the entries that it needs, in the order of the warps, so all get the same bits.
#pragma once

#include <warpline/core/detail/check.cuh>
#include <warpline/mma/fragment.cuh>

WARPLINE_BEGIN
namespace detail {

enum class reduced : unsigned char { columns, rows, elements };

/// What `column_scratch`, `row_scratch` and `fragment_scratch` name.
template <reduced What, class Fragment, int Teams>
struct fragment_entries {
  static_assert(Teams >= 1, "warpline: a reduction of fragments has one team or more");
  using T = typename Fragment::value_type;
  static constexpr int threads = Teams * Fragment::warps * warp_size;
  static constexpr int count = What == reduced::columns ? Teams * Fragment::warps : Teams;
  static constexpr int length = (What == reduced::rows ? 1 : Fragment::columns) *
                                (What == reduced::columns ? 1 : Fragment::rows);

  /// Collective. `write(entry)` fills the calling warp's part of its entry.
  template <class Group, class Write>
  WARPLINE_DEVICE void share(const Group& group, call_site site, Write write) {
    static_assert(within_block<Group> && (group_traits<Group>::threads == 0 ||
                                          group_traits<Group>::threads == threads),
                  "warpline: the group is all the teams that the scratch is for, and no others");
    detail::expect(group.num_threads() == threads, site,
                   "the group has {} threads, but the scratch is for {}", group.num_threads(),
                   threads);
    detail::sync_group(group, site);  // Nobody may still be reading the last call's entries.
    write(entries[group.thread_rank() / (threads / count)]);
    detail::sync_group(group, site);  // Every entry is complete.
  }

  template <class Op>
  WARPLINE_DEVICE T combined(int index, Op op) const {
    T x = entries[0][index];
#pragma unroll
    for (int i = 1; i < count; ++i) x = op(x, entries[i][index]);
    return x;
  }

  T entries[count][length];
};

struct column_access;

}  // namespace detail

/// Shared memory for `reduce_columns` over `Teams` fragments. It needs no set-up.
template <class Fragment, int Teams = 1>
using column_scratch = detail::fragment_entries<detail::reduced::columns, Fragment, Teams>;
/// The same for `reduce_rows`.
template <class Fragment, int Teams>
using row_scratch = detail::fragment_entries<detail::reduced::rows, Fragment, Teams>;
/// The same for `reduce_fragments`.
template <class Fragment, int Teams>
using fragment_scratch = detail::fragment_entries<detail::reduced::elements, Fragment, Teams>;

/// A value for each of the thread's columns of a fragment that is `Columns` wide.
template <int Columns, class T = float>
class per_column {
 public:
  /// The value for the column of a cell.
  WARPLINE_DEVICE T operator[](cell at) const { return values_[own(at)]; }

 private:
  friend struct detail::column_access;
  WARPLINE_DEVICE static int own(cell at) {
    return (at.index % (Columns / 2) / 4 * 2) + (at.index % 2);
  }
  T values_[Columns / 4];
};

namespace detail {

struct column_access {
  template <int Columns, class T>
  WARPLINE_DEVICE static T& at(per_column<Columns, T>& values, cell place) {
    return values.values_[values.own(place)];
  }
};

/// Each column reduced over the calling warp's rows.
template <int Warps, int Rows, int Columns, class T, class Op>
WARPLINE_DEVICE per_column<Columns, T> columns_of_warp(const fragment<Warps, Rows, Columns, T>& f,
                                                       Op op) {
  per_column<Columns, T> totals;
  f.each([&](auto x, cell at) {
    T& total = column_access::at(totals, at);
    total = at.own_row == 0 ? x : op(total, x);
    if (at.own_row + 1 < Rows / (8 * Warps)) return;
#pragma unroll
    for (int distance = 4; distance < warp_size; distance *= 2)
      total = op(total, detail::from_partner(whole_warp{}, total, distance));
  });
  return totals;
}

}  // namespace detail

/// The whole warp calls it. Each column of its fragment reduced by `op`, which must be commutative.
template <int Warps, int Rows, int Columns, class T, class Op>
WARPLINE_DEVICE per_column<Columns, T> reduce_columns(const fragment<Warps, Rows, Columns, T>& f,
                                                      Op op) {
  static_assert(
      Warps == 1,
      "warpline: a warpgroup's columns span four warps; give reduce_columns the group and "
      "a column_scratch");
  return detail::columns_of_warp(f, op);
}

/// Collective. The same for the fragments of `Teams` warps or warpgroups, which lie one above
/// another. `group` is all of them. It returns a `per_column`.
template <class Group, class Fragment, class Op, int Teams>
WARPLINE_DEVICE auto reduce_columns(const Group& group, const Fragment& f, Op op,
                                    column_scratch<Fragment, Teams>& scratch, WARPLINE_SITE) {
  auto totals = detail::columns_of_warp(f, op);
  scratch.share(group, site, [&](auto* entry) {
    f.each([&](auto, cell at) {
      if (at.own_row == 0 && at.row % 8 == 0) entry[at.column] = totals[at];
    });
  });
  f.each([&](auto, cell at) {
    if (at.own_row == 0) detail::column_access::at(totals, at) = scratch.combined(at.column, op);
  });
  return totals;
}

/// Collective. `fragment::reduce_rows` for the fragments of `Teams` warps or warpgroups, which lie
/// side by side. `group` is all of them.
template <class Group, class Fragment, class Op, int Teams>
WARPLINE_DEVICE typename Fragment::per_row reduce_rows(const Group& group, const Fragment& f, Op op,
                                                       row_scratch<Fragment, Teams>& scratch,
                                                       WARPLINE_SITE) {
  auto totals = f.reduce_rows(op);
  scratch.share(group, site, [&](auto* entry) {
#pragma unroll
    for (int r = 0; r < Fragment::own_rows; ++r) {
      if (group.thread_rank() % 4 == 0) entry[f.row(r)] = totals[r];
    }
  });
#pragma unroll
  for (int r = 0; r < Fragment::own_rows; ++r) totals[r] = scratch.combined(f.row(r), op);
  return totals;
}

/// Collective. The fragments of `Teams` warps or warpgroups, combined element by element in the
/// order of the teams, as when each has summed a part of K. `group` is all of them.
template <class Group, class Fragment, class Op, int Teams>
WARPLINE_DEVICE Fragment reduce_fragments(const Group& group, Fragment f, Op op,
                                          fragment_scratch<Fragment, Teams>& scratch,
                                          WARPLINE_SITE) {
  constexpr int owners = Fragment::warps * detail::warp_size;
  const auto place = [&](cell at) {
    return (at.index * owners) + static_cast<int>(group.thread_rank() % owners);
  };
  scratch.share(group, site,
                [&](auto* entry) { f.each([&](auto x, cell at) { entry[place(at)] = x; }); });
  f.each([&](auto& x, cell at) { x = scratch.combined(place(at), op); });
  return f;
}

WARPLINE_END
