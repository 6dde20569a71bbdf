// Lays out the trees in the scratch, and queues the kernels of a plan.
#pragma once

#include <warpline/kernels/top_k/plan.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

/// The levels above the rows. Each row of a level starts a 32-byte sector.
template <class T>
struct tree_scratch {
  using bits = bits_of<T>;
  wl::scratch_layout layout;
  wl::scratch_layout::array<bits> arrays[max_levels + 1];
  tree<bits> shape{};

  tree_scratch(const plan& chosen, int64_t rows, int columns) {
    constexpr int sector = 32 / sizeof(T);
    shape.top = chosen.top;
    int length = columns + wl::vec<T>::size - 1;  // With the greatest skew.
    for (int l = 1; l <= chosen.top; ++l) {
      length = wl::ceil_div(length, 1 << chosen.run_bits[l]);
      const int64_t pitch = int64_t{sector} * wl::ceil_div(length, sector);
      shape.levels[l] = {nullptr, pitch, length, chosen.run_bits[l]};
      arrays[l] = layout.add<bits>(rows * pitch);
    }
  }

  tree<bits> over(const problem<T>& p, void* scratch) const {
    tree<bits> t = shape;
    // Level 0 is only read.
    t.levels[0] = {reinterpret_cast<bits*>(const_cast<T*>(p.in)), p.pitch, p.columns, 0};
    for (int l = 1; l <= t.top; ++l) t.levels[l].data = arrays[l].in(scratch);
    return t;
  }
};

/// Queues the passes that build the levels, each as many as a tile reaches.
template <class Order>
void build(const plan& chosen, const tree<typename Order::bits>& t, int64_t rows,
           cudaStream_t stream) {
  using bits = typename Order::bits;
  for (int from = 0, to = 0; from < t.top; from = to) {
    to = detail::reach_from<bits>(chosen, from);
    const auto& made = t.levels[from + 1];
    const int tiles = wl::ceil_div(made.length << made.run_bits, tile_size<bits>);
    auto how =
        wl::config(stream).grid(wl::ceil_div(rows * tiles, maxima_warps)).block(32 * maxima_warps);
    if (from > 0) how.dependent();
    wl::launch(how, from == 0 ? build_levels<Order, true> : build_levels<order<bits, true>, false>,
               t, from, to, static_cast<unsigned>(rows), static_cast<unsigned>(tiles));
  }
}

template <class Order>
void launch(const problem<typename Order::element>& p, const plan& chosen,
            const tree<typename Order::bits>& t, cudaStream_t stream) {
  auto how = wl::config(stream);
  if (p.columns <= max_short_row) {
    const int lane_bits = detail::log2_of((2 * wl::ceil_div(p.columns, lane_share)) - 1);
    wl::launch(
        how.grid(wl::ceil_div(int64_t{p.rows} << lane_bits, short_threads)).block(short_threads),
        short_rows<Order>, p, lane_bits);
    return;
  }
  if (t.top > 0 && !chosen.fused) {
    detail::build<Order>(chosen, t, p.rows, stream);
    how.dependent();
  }
  const shared_layout<typename Order::key> each(chosen.room, chosen.threads);
  how.grid(p.rows).block(chosen.threads).shared(each.bytes);
  wl::launch(how, descend<Order>, p, t, chosen.room, chosen.fused, each);
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
