// How decoding cuts its queries into tiles, and its keys into pieces.
//
// The heads that share keys become the rows of one tile, so the keys are read once:
//
//     row      0  1  2  3  4  5  6  7        with 4 heads for each of K and V
//     query    0  0  0  0  1  1  1  1
//     head     0  1  2  3  0  1  2  3
#pragma once

#include <warpline/kernels/attention/divisor.cuh>
#include <warpline/kernels/attention/sequences.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// A kernel parameter: numbers the tiles of `Rows` rows, with the head of K and V counting fastest.
template <int Rows>
class decode_tiles {
 public:
  explicit decode_tiles(const problem& p)
      : kv_heads_(p.kv_heads),
        group_(p.heads / p.kv_heads),
        per_sequence_(wl::ceil_div(p.queries * (p.heads / p.kv_heads), Rows)) {}

  static int64_t count(const problem& p) {
    return detail::query_tiles<Rows>(p, p.heads / p.kv_heads).count() * p.kv_heads;
  }

  struct tile {
    sequence s;
    int kv_head;
    int first;  // Its first row, among those of the sequence.
    int count;  // How many of its rows there are. The others stand for the last of these.
    const divisor& group;

    __device__ int query(int row) const { return group.quotient(first + (::min)(row, count - 1)); }
    __device__ int head(int row) const {
      return (kv_head * group.value()) + group.remainder(first + (::min)(row, count - 1));
    }
  };

  __device__ __forceinline__ tile at(const problem& p, unsigned number) const {
    const int rest = kv_heads_.quotient(number);
    typename tile_numbers<Rows>::found own{per_sequence_.quotient(rest),
                                           per_sequence_.remainder(rest) * Rows};
    if (p.query_starts != nullptr) own = detail::query_tiles<Rows>(p, group_.value()).find(rest);
    const sequence s(p, own.batch);
    return {s, kv_heads_.remainder(number), own.row,
            detail::clamped((s.queries.count * group_.value()) - own.row, Rows), group_};
  }

 private:
  divisor kv_heads_, group_, per_sequence_;
};

/// A kernel parameter: numbers a sequence's pieces of keys. None crosses the end of a page, and
/// keys that are not paged count as one page.
class key_pieces {
 public:
  static constexpr int size = 16;

  explicit key_pieces(const problem& p)
      : page_rows_(p.pages.table != nullptr ? p.pages.rows : INT_MAX),
        per_page_(wl::ceil_div(p.pages.table != nullptr ? p.pages.rows : INT_MAX, size)) {}

  __device__ int holding(int key) const {
    return (page_rows_.quotient(key) * per_page_.value()) + (page_rows_.remainder(key) / size);
  }

  struct piece {
    int page, row;  // Which of the sequence's pages, and where in it.
    int key, count;
  };
  __device__ __forceinline__ piece at(const sequence& s, int number) const {
    const int page = per_page_.quotient(number);
    const int row = per_page_.remainder(number) * size;
    const int key = (page * page_rows_.value()) + row;
    return {page, row, key, (::min)(size, (::min)(page_rows_.value() - row, s.keys.count - key))};
  }

 private:
  divisor page_rows_, per_page_;
};

/// How a launch shares out one tile's keys. A cluster's blocks need two warps or more.
struct key_split {
  int parts = 1;
  int warps = 1;  // In a block: 1, 2, 4 or 8.
  bool in_scratch = false;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
