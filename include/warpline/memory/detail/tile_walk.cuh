// How a group's threads move a tile where TMA cannot.
//
// Working out an address and clipping it costs many times the copy. So the tile is cut into equal
// slabs along one dimension. A thread does that work once for a unit of the first slab, and then
// moves the same unit of every slab, which lies a constant further on:
//
//     slab 0   | 0 1 2 3 4 5 |      the thread of each unit, for 12 threads
//              | 6 7 8 9 a b |
//     slab 1   | 0 1 2 3 4 5 |
//              | 6 7 8 9 a b |
#pragma once

#include <warpline/memory/detail/placed_tile.cuh>

WARPLINE_BEGIN
namespace detail {

/// Part `index` of `count`, for a load that `in_parts` issues in several steps.
struct load_part {
  unsigned index = 0;
  unsigned count = 1;
};

/// `count` slabs along dimension `along`.
struct slabs {
  int along;
  int count;
};

/// The cut that gives the busiest of `threads` the fewest instructions.
template <class Layout>
WARPLINE_HOST_DEVICE constexpr slabs cheapest_slabs(int units, int threads) {
  constexpr int to_place = 48;
  constexpr int to_move = 4;
  slabs best{0, 1};
  int least = warpline::ceil_div(units, threads) * (to_place + to_move);
  for (int d = 0; d < Layout::rank - 1; ++d) {
    for (int count = 2; count <= Layout::stored(d); ++count) {
      if (Layout::stored(d) % count != 0) continue;
      const int cost = warpline::ceil_div(units / count, threads) * (to_place + (count * to_move));
      if (cost >= least) continue;
      least = cost;
      best = {d, count};
    }
  }
  return best;
}

/// How many of a tile's rows lie between neighbours along dimension `d`.
template <class Layout>
WARPLINE_HOST_DEVICE constexpr int rows_per_index(int d) {
  int rows = 1;
  while (++d < Layout::rank - 1) rows *= Layout::stored(d);
  return rows;
}

template <int Bytes, bool Unrolled, class Group, class Place, class Rows, class Move>
WARPLINE_DEVICE void each_unit_in_slabs(const Group& group, const Place& place, Rows rows,
                                        load_part part, Move move) {
  using layout = typename Place::layout;
  constexpr int last = Place::last;
  constexpr int threads = group_traits<Group>::threads;
  // Slabs take a few more registers than a producer with the least budget has to spare.
  constexpr slabs cut =
      Unrolled ? detail::cheapest_slabs<layout>(layout::bytes / Bytes, threads > 0 ? threads : 256)
               : slabs{0, 1};
  constexpr unsigned per_row = layout::row_bytes / Bytes;
  constexpr unsigned depth = layout::stored(cut.along) / cut.count;
  constexpr unsigned slab_rows = depth * detail::rows_per_index<layout>(cut.along);
  const unsigned first = cut.count * part.index / part.count;
  const unsigned end = cut.count * (part.index + 1) / part.count;
  if (first == end) return;
  const int64_t step = depth * place.stride(cut.along);
#pragma unroll 1
  for (unsigned unit = group.thread_rank(); unit < layout::bytes / Bytes / cut.count;
       unit += group.num_threads()) {
    const unsigned byte = unit % per_row * Bytes;
    const int64_t column = (place.origin()[last] * int64_t{layout::element_bytes}) + byte;
    const int64_t left = (place.end(last) * layout::element_bytes) - column;
    bool within = column >= 0 && left > 0;
    char* at = place.address() + byte + (first * step);
    unsigned rest = unit / per_row;
    unsigned row = 0;
    unsigned rows_apart = 1;
    unsigned start = 0;  // The unit's coordinate along the cut. A negative one wraps round.
    unsigned edge = 0;
#pragma unroll
    for (int d = last - 1; d >= 0; --d) {
      const unsigned extent = d == cut.along ? depth : layout::stored(d);
      const unsigned index = d == 0 ? rest : rest % extent;
      rest /= extent;
      row += index * rows_apart;
      rows_apart *= layout::stored(d);
      at += index * place.stride(d);
      const unsigned where = place.origin()[d] + index;
      const auto limit = static_cast<unsigned>(detail::larger<int64_t>(place.end(d), 0));
      if (d == cut.along) {
        start = where;
        edge = limit;
      } else {
        within = within && where < limit;
      }
    }
    if (!within) edge = 0;
    ptx::compute_now(at);  // Or every copy would add the array's base again.
    const auto is_inside = [&](unsigned slab) {
      return start + (slab * depth) < edge && place.keeps(row + (slab * slab_rows));
    };
    const auto visit = [&](unsigned slab, int bytes) {
      move(rows.template at<slab_rows>(row, byte, slab), at, bytes);
      at += step;
    };
    // Only a unit of several elements can cross the end of a row.
    const int bytes = Bytes > layout::element_bytes
                          ? static_cast<int>(detail::smaller<int64_t>(left, Bytes))
                          : Bytes;
    if (Unrolled && bytes == Bytes && is_inside(first) && is_inside(end - 1)) {
#pragma unroll 16
      for (unsigned slab = first; slab < end; ++slab) visit(slab, Bytes);
    } else if (Unrolled && edge == 0) {
#pragma unroll 16
      for (unsigned slab = first; slab < end; ++slab) visit(slab, 0);
    } else {
#pragma unroll 1
      for (unsigned slab = first; slab < end; ++slab) visit(slab, is_inside(slab) ? bytes : 0);
    }
  }
}

template <int Bytes, bool Unrolled, class Group, class Place, class Rows, class Move>
WARPLINE_DEVICE void each_unit_in_line(const Group& group, const Place& place, Rows line,
                                       load_part part, Move move) {
  constexpr unsigned units = Place::layout::bytes / Bytes;
  const unsigned first = units * part.index / part.count;
  const unsigned count = (units * (part.index + 1) / part.count) - first;
  char* const start = place.address();
  if (Unrolled && Bytes == 16 && place.inside()) {
    warpline::for_each(group, count, [&](unsigned i) {
      move(line.at(0, (first + i) * Bytes), start + ((first + i) * Bytes), Bytes);
    });
    return;
  }
  const int begin = place.offset_of(0);
  const int end = place.offset_of(place.end(0));
  constexpr int unrolled = Unrolled && Bytes < 16 ? 4 : 1;
#pragma unroll unrolled
  for (unsigned i = group.thread_rank(); i < count; i += group.num_threads()) {
    const auto byte = static_cast<int>((first + i) * Bytes);
    const int valid =
        Bytes > Place::layout::element_bytes ? detail::smaller(end - byte, Bytes) : Bytes;
    move(line.at(0, byte), start + byte, byte >= begin && byte < end ? valid : 0);
  }
}

/// Spreads a tile over `group` in units of `Bytes`, calling `move(address in shared memory, address
/// in the array, bytes of the unit within the array)`. `Unrolled` trades code and registers for
/// speed.
template <int Bytes, bool Unrolled, class Group, class Place, class Rows, class Move>
WARPLINE_DEVICE void each_unit(const Group& group, const Place& place, Rows rows, load_part part,
                               Move move) {
  if constexpr (Place::rank == 1) {
    detail::each_unit_in_line<Bytes, Unrolled>(group, place, rows, part, move);
  } else {
    detail::each_unit_in_slabs<Bytes, Unrolled>(group, place, rows, part, move);
  }
}

/// Whether the group, at 16 bytes a thread, covers whole rows of a matrix's tile in each round, and
/// whole swizzle periods. Each thread then stays in one column, and its addresses differ by
/// constants.
template <class Group, class Tile>
WARPLINE_DEVICE constexpr bool threads_keep_columns() {
  using layout = layout_of<Tile>;
  constexpr int round = 16 * group_traits<Group>::threads;
  if constexpr (is_matrix_tile<Tile> && round > 0) {
    return round % (layout::row_bytes * (layout::swizzle == 0 ? 1 : 8)) == 0 &&
           layout::bytes % round == 0;
  } else {
    return false;
  }
}

/// The path without branches for such a group. Calls `move(address in shared memory, address in the
/// array, fast)` for each of the thread's vectors, and returns `fast`. That is true, in all threads
/// alike, if the tile needs no clipping. Otherwise `move` must do nothing.
template <class Group, class Place, class Rows, class Move>
WARPLINE_DEVICE bool each_in_column(const Group& group, const Place& place, Rows rows,
                                    load_part part, Move move) {
  constexpr unsigned per_row = Place::layout::row_bytes / 16;
  constexpr unsigned per_round = group_traits<Group>::threads / per_row;
  constexpr unsigned rounds = Place::layout::rows / per_round;
  const bool fast = place.needs_no_clipping();
  const int64_t pitch = place.stride(Place::row);
  const unsigned top = group.thread_rank() / per_row;
  const unsigned byte = group.thread_rank() % per_row * 16;
  const unsigned first = rounds * part.index / part.count;
  char* at = place.address() + ((top + (first * per_round)) * static_cast<unsigned>(pitch) + byte);
#pragma unroll 16
  for (unsigned i = first; i < rounds * (part.index + 1) / part.count; ++i) {
    move(rows.template at<per_round>(top, byte, i), at, fast);
    at += per_round * pitch;
  }
  return fast;
}

}  // namespace detail
WARPLINE_END
