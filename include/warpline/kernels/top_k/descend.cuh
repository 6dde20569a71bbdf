// The method for rows of more than 256 elements. A block walks down a row's tree, which may have no
// level but the row. At each level it keeps the best k entries or a few more, and sorts the last.
#pragma once

#include <warpline/kernels/top_k/choose.cuh>
#include <warpline/kernels/top_k/maxima.cuh>
#include <warpline/kernels/top_k/sort.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

inline constexpr int max_room = 2304;  // With more, 64-bit keys would not fit the 64 KB of sm_75.

/// A block's dynamic shared memory. The search and then the sort use the same bins.
///
///     | search_space | bins | two lists of keys | two lists of places |
///
/// The search needs no keys, so its bins may reach into them. In the sort, the list of places that
/// is no longer needed holds two lists of 16-bit numbers.
template <class Key>
struct shared_layout {
  int list_size;
  bin_counts bins;  // The sort's.
  int keys;         // In bytes from the start, as are the next.
  int places;
  int bytes;

  shared_layout(int room, int threads) : list_size((room | 3) + 1) {
    constexpr int vector = sizeof(wl::vec<int>);
    constexpr int start = sizeof(search_space);
    const int lists = 2 * list_size;
    bins.vectors = (::std::min)(room / 2, sizeof(Key) == 8 ? 512 : 1024);
    bins.vectors_each = wl::ceil_div(bins.vectors, threads);
    keys = start + (vector * bins.vectors);
    places =
        (::std::max)(keys + (lists * static_cast<int>(sizeof(Key))), start + (vector * threads));
    bytes = places + (lists * static_cast<int>(sizeof(int)));
  }
};

/// A block takes a row. If `builds`, it first builds the row's tree. `room` bounds the entries that
/// it keeps at a level.
template <class Order>
__global__ void __launch_bounds__(1024)
    descend(const __grid_constant__ problem<typename Order::element> p,
            const __grid_constant__ tree<typename Order::bits> t, int room, bool builds,
            shared_layout<typename Order::key> layout) {
  using T = typename Order::element;
  using key = typename Order::key;
  constexpr int whole_level = 20;  // The bits of a run that is longer than any top level.
  __shared__ typename crew<key>::entries entries;
  crew<key> block(entries);
  const unsigned row = blockIdx.x;
  char* const memory = reinterpret_cast<char*>(&wl::dynamic_shared<search_space>());
  int* chosen = reinterpret_cast<int*>(memory + layout.places);
  int* spare = chosen + layout.list_size;

  if (block.rank() == 0) chosen[0] = 0;
  wl::wait_for_previous_kernel();  // It builds the trees.
  if (builds) {
    const int end = t.levels[1].length << t.levels[1].run_bits;
#pragma unroll 1
    for (int tile = block.rank() / 32; tile * tile_size<T> < end; tile += block.threads() / 32)
      detail::build_tile<Order>(t, 0, t.top, row, tile);
  }
  __syncthreads();  // All must see the tree, and the parent of its top.

  key threshold = Order::key_for(Order::worst());
  int count = 0;
#pragma unroll 1
  for (int l = t.top; l >= 0; --l) {
    const auto& here = t.levels[l];
    const auto* const data = here.data + (row * here.pitch);
    const bool is_top = l == t.top;
    const int run_bits = is_top ? whole_level : t.levels[l + 1].run_bits;
    count = is_top ? wl::row_skew(data) + here.length : count << run_bits;
    count = detail::choose<Order>(block, {data, here.length, chosen, run_bits, count}, l == 0,
                                  is_top, p.k, room, threshold, spare);
    ::cuda::std::swap(chosen, spare);
  }

  const T* const in = p.in + (row * p.pitch);
  key* const keys = reinterpret_cast<key*>(memory + layout.keys);
  auto* const numbers = reinterpret_cast<uint16_t*>(spare);
  const uint16_t* const sorted = detail::sorted_numbers<key>(
      block, count, [&](int i) { return Order::key_for(in[chosen[i]]); }, {keys, numbers},
      {keys + layout.list_size, numbers + layout.list_size},
      reinterpret_cast<int*>(memory + sizeof(search_space)), layout.bins);
#pragma unroll 2
  for (int i = block.rank(); i < p.k; i += block.threads()) p.write(row, i, chosen[sorted[i]]);
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
