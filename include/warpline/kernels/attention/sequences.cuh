// Where each sequence's rows lie, and which sequence a tile belongs to.
//
// The tiles of packed sequences are numbered without a prefix sum. Those of sequence b start at
// `starts[b] / tile + b`, which leaves room for its last, partial tile. Some numbers go unused:
//
//     starts      0         300   400        in tiles of 128 rows
//     number      0  1  2   3  4
//     sequence    0  0  0   1  none
#pragma once

#include <warpline/kernels/attention/problem.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// One sequence's rows of a tensor: `count` of them, from row `start` of batch `batch`.
struct rows {
  int batch, start, count;

  /// The coordinates of one of these rows, for a source or a sink.
  __device__ wl::coord<4> at(int head, int row) const { return {batch, head, start + row, 0}; }
  __device__ wl::row_limit limit() const { return {start + count}; }
  /// The same for TMA, which takes no tile that a limit cuts, but stops by itself at `total` rows.
  __device__ wl::row_limit limit_within(int total) const {
    return {start + count == total ? INT_MAX : start + count};
  }

  template <class T>
  __device__ T* in(const tensor<T>& t, int head, int row) const {
    return t.data + (batch * t.batch_stride) + (head * t.head_stride) +
           ((start + row) * t.row_stride);
  }
};

__host__ __device__ inline int clamped(int x, int most) {
  return x < 0 ? 0 : (x < most ? x : most);
}

/// Whatever the device's numbers are, the rows lie within the `total` that the tensor has.
__device__ __forceinline__ rows rows_of(int batch, const int* starts, int total) {
  if (starts == nullptr) return {batch, 0, total};
  const int start = detail::clamped(starts[batch], total);
  return {0, start, (::max)(detail::clamped(starts[batch + 1], total) - start, 0)};
}

__host__ __device__ inline bool has_lengths_on_device(const problem& p) {
  return p.query_starts != nullptr || p.key_starts != nullptr || p.key_lengths != nullptr;
}

struct sequence {
  int batch = 0;
  rows queries = {};
  rows keys = {};

  sequence() = default;
  __device__ __forceinline__ sequence(const problem& p, int number)
      : batch(number), queries{number, 0, p.queries}, keys{number, 0, p.keys} {
    if (!detail::has_lengths_on_device(p)) return;
    queries = detail::rows_of(number, p.query_starts, p.queries);
    keys = detail::rows_of(number, p.key_starts, p.keys);
    if (p.key_lengths != nullptr) keys.count = detail::clamped(p.key_lengths[number], keys.count);
  }

  /// The index of a query's log-sum-exp.
  __device__ int64_t index_of(const problem& p, int head, int query) const {
    return (((int64_t{queries.batch} * p.heads) + head) * p.queries) + queries.start + query;
  }
};

/// Numbers the tiles of all sequences, as drawn above. A tile has `Rows` rows, and each row of the
/// tensor counts `each` times.
template <int Rows>
struct tile_numbers {
  const int* starts;
  int total;
  int batches;
  int each = 1;

  __host__ __device__ int64_t count() const {
    return starts != nullptr ? (int64_t{total} * each / Rows) + batches : batches * per_sequence();
  }

  __device__ __forceinline__ int first_of(int batch) const {
    if (starts == nullptr) return batch * static_cast<int>(per_sequence());
    return static_cast<int>(static_cast<uint64_t>(detail::clamped(starts[batch], total)) * each /
                            Rows) +
           batch;
  }

  /// The sequence that tile `number` may belong to, and its first row there. If the number is
  /// unused, that row lies past the sequence's end.
  struct found {
    int batch, row;
  };
  __device__ __forceinline__ found find(unsigned number) const {
    if (starts == nullptr) {
      const auto own = static_cast<unsigned>(per_sequence());
      return {static_cast<int>(number / own), static_cast<int>(number % own * Rows)};
    }
    int batch = 0;
#pragma unroll 1
    for (int left = batches; left > 1; left -= left / 2) {
      if (first_of(batch + (left / 2)) <= static_cast<int>(number)) batch += left / 2;
    }
    const int tile = static_cast<int>(number) - first_of(batch);
    return {batch, tile < 0 ? INT_MAX : tile * Rows};
  }

 private:
  __host__ __device__ int64_t per_sequence() const {
    return static_cast<int64_t>(((static_cast<uint64_t>(total) * each) + Rows - 1) / Rows);
  }
};

template <int Rows>
__host__ __device__ tile_numbers<Rows> query_tiles(const problem& p, int each = 1) {
  return {p.query_starts, p.queries, p.batches, each};
}

template <int Rows>
__host__ __device__ tile_numbers<Rows> key_tiles(const problem& p) {
  return {p.key_starts, p.keys, p.batches};
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
