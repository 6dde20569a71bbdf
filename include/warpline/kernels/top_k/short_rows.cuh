// The method for rows of up to 256 elements, which 1 to 32 lanes hold. Each lane sorts its eight
// neighbouring elements. Then, k times, the lane whose next element is the best gives it up.
#pragma once

#include <warpline/kernels/top_k/problem.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int short_threads = 128;
inline constexpr int lane_share = 8;
inline constexpr int max_short_row = 32 * lane_share;

/// An element that waits for its turn. A column of -1 ends a lane's queue.
template <class Key>
struct alignas(2 * sizeof(Key)) waiting {
  Key key;
  int column;
};

/// Lists the columns of a row's `k` best in `won`. `next` is the head of the lane's queue.
template <int Lanes, class Key>
__device__ __forceinline__ void take_turns(const waiting<Key>* next, int k, unsigned char* won) {
  const auto lanes = cg::tiled_partition<Lanes>(cg::this_thread_block());
  const unsigned own = lanes.thread_rank();
  const unsigned earlier_lanes = ((1U << own) - 1) << ((threadIdx.x % 32) - own);
#pragma unroll 2
  for (int i = 0; i < k; ++i) {
    const waiting<Key> head = *next;
    Key best = head.key;
    if constexpr (Lanes == 32) {
      best = wl::reduce(lanes, best, wl::maximum{});
    } else {  // The whole warp is here, so one mask serves all its rows.
#pragma unroll
      for (int d = 1; d < Lanes; d *= 2) best = wl::maximum{}(best, __shfl_xor_sync(~0U, best, d));
    }
    bool wins = head.key == best && head.column >= 0;
    if constexpr (Lanes > 1) wins &= (__ballot_sync(~0U, wins ? 1 : 0) & earlier_lanes) == 0;
    if (wins) won[i] = static_cast<unsigned char>(head.column);
    next += wins ? short_threads : 0;
  }
}

/// A row has 2^`lane_bits` lanes.
template <class Order>
__global__ void __launch_bounds__(short_threads)
    short_rows(const __grid_constant__ problem<typename Order::element> p, int lane_bits) {
  using T = typename Order::element;
  using key = typename Order::key;
  __shared__ waiting<key> queues[lane_share + 1][short_threads];
  __shared__ unsigned char winners[lane_share * short_threads];
  const unsigned rank = threadIdx.x;
  const int lanes = 1 << lane_bits;
  const int own = static_cast<int>(rank) & (lanes - 1);
  const unsigned row = (blockIdx.x * (short_threads >> lane_bits)) + (rank >> lane_bits);
  const int first = own * lane_share;
  const T* const in = p.in + ((::min)(row, p.rows - 1) * p.pitch);
  using bits = typename Order::bits;
  const auto x = detail::same_bits<wl::vec<bits, lane_share>>(detail::load_padded<lane_share>(
      reinterpret_cast<const bits*>(in), first, p.columns, detail::same_bits<bits>(Order::worst()),
      wl::row_skew(in) == 0));
  key keys[lane_share];
#pragma unroll
  for (int i = 0; i < lane_share; ++i) keys[i] = Order::key_for(detail::same_bits<T>(x[i]));

  // Four bits for each element hold its place in the queue. They start as if all keys were equal.
  // Padding follows the row and loses every tie, so it never wins.
  unsigned places = 0x76543210;
#pragma unroll
  for (int i = 0; i < lane_share; ++i) {
#pragma unroll
    for (int j = i + 1; j < lane_share; ++j) {
      if (keys[j] > keys[i]) places += (1U << (4 * i)) - (1U << (4 * j));
    }
  }
  waiting<key>* const queue = &queues[0][rank];
#pragma unroll
  for (int i = 0; i < lane_share; ++i)
    queue[((places >> (4 * i)) & 7) * short_threads] = {keys[i], first + i};
  queue[lane_share * short_threads] = {0, -1};

  unsigned char* const won = winners + ((rank - own) * lane_share);
  switch (lane_bits) {
    case 0:
      detail::take_turns<1>(queue, p.k, won);
      break;
    case 1:
      detail::take_turns<2>(queue, p.k, won);
      break;
    case 2:
      detail::take_turns<4>(queue, p.k, won);
      break;
    case 3:
      detail::take_turns<8>(queue, p.k, won);
      break;
    case 4:
      detail::take_turns<16>(queue, p.k, won);
      break;
    default:
      detail::take_turns<32>(queue, p.k, won);
  }
  __syncwarp();  // Each lane must see the winners of its row.
  if (row >= p.rows) return;
  if (own < p.k) p.write(row, own, won[own]);
#pragma unroll 1
  for (int i = own + lanes; i < p.k; i += lanes) p.write(row, i, won[i]);
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
