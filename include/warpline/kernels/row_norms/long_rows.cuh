// The method for longer rows, which wait in the shared memory of a block or a cluster.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int long_row_threads = 256;

/// Each block of a cluster takes `slice` columns of a row, and if `staged` keeps them in shared
/// memory between its two passes.
template <class T, class Op>
__global__ void __launch_bounds__(long_row_threads, 3)
    long_rows(matrices<T> m, Op op, int slice, bool staged, int64_t ahead) {
  constexpr int n = wl::vec<T>::size;
  constexpr int stride = long_row_threads * n;
  constexpr typename Op::merge merge;
  __shared__ wl::cluster_scratch<typename Op::summary> scratch;
  __shared__ wl::barrier landed;
  const auto block = cg::this_thread_block();
  const auto cluster = wl::this_cluster();
  const int rank = static_cast<int>(threadIdx.x);
  const int columns = static_cast<int>(m.columns);
  const int64_t row = blockIdx.x / cluster.num_blocks();
  const T* in = m.in + (row * m.in_pitch);
  // Slices start on 16-byte boundaries, so the first may start before the row.
  const int begin = (static_cast<int>(cluster.block_rank()) * slice) - wl::row_skew(in);
  const int end = (::min)(begin + slice, columns);

  landed.init(block);
  if (staged) {
    T* const copy = reinterpret_cast<T*>(&wl::dynamic_shared<uint4>()) - begin;
    const int body = begin < 0 ? begin + n : begin;
    if (begin < 0 && rank < body) copy[rank] = in[rank];
    wl::copy_async(block, copy + body, in + body, (::max)(end - body, 0), landed);
    // Prefetch the same slice of a later row, for a block that starts when this one has ended.
    if (ahead > 0 && row + ahead < m.rows)
      wl::prefetch(block, in + (ahead * m.in_pitch) + body, (::max)(end - body, 0));
    in = copy;
  }
  auto opened = scratch.open(cluster);
  landed.arrive_and_wait();

  const auto load = [&](int first) {
    return wl::load_row<vectors>({first, stride, end}, in, wl::convert<T>(Op::padding));
  };
  typename Op::summary s{};
  for (int first = begin + (rank * n); first < end; first += vectors * stride)
    s = merge(s, Op::summarise(load(first)));
  s = wl::reduce(cluster, s, merge, opened);
  for (int first = begin + (rank * n); first < end; first += vectors * stride) {
    auto x = load(first);
    op.rewrite(x, s, columns);
    wl::store_row(m.out + (row * m.out_pitch), x);
  }
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
