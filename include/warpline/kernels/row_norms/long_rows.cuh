// The method for longer rows, which wait in the shared memory of a block or a cluster.
#pragma once

#include <warpline/kernels/row_norms/body.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int long_row_threads = 256;

/// The output's slice starts less than a vector before the input's, or less than a line after it.
inline constexpr size_t margin_bytes = 16 + line_bytes;

/// Writes a block's slice of the body. Each combination of alignments has a loop without branches.
template <class T, class Op, class Output>
__device__ __forceinline__ void write_slice(T* out, const T* in, const body_slice<T>& own,
                                            const Op& op, Output output) {
  // With a bias, a fourth block on an SM gains more than longer shares do.
  constexpr int count = has_bias<Op> ? vectors / 2 : vectors;
  const auto whole = [&](const wl::row_share& share, const T* row) {
    return wl::load_row<count>(share, row + own.begin, T{});
  };
  const auto shifted = [&](const wl::row_share& share, const T* row) {
    return detail::load_shifted<count>(share, row + own.begin);
  };
  const auto write = [&](auto load_input, auto load_parameter) {
    own.template each_share<count>([&](const wl::row_share& share) {
      auto x = load_input(share, in);
      op.arrays.rewrite(x, output, [&](const T* array) { return load_parameter(share, array); });
      wl::store_row(out + own.begin, x);
    });
  };
  if (wl::row_skew(in + own.begin) != 0) {
    write(shifted, shifted);
  } else if (!op.arrays.aligned_at(own.begin)) {
    write(whole, shifted);
  } else {
    write(whole, whole);
  }
}

/// Each block of a cluster takes `slice` columns of a row, and if `staged` keeps them in shared
/// memory between its two passes. The first pass follows the input's alignment, and the second the
/// output's.
template <class T, class Op>
__global__ void __launch_bounds__(long_row_threads, has_bias<Op> ? 4 : 3)
    long_rows(matrices<T> m, Op op, int slice, bool staged, int64_t ahead) {
  constexpr int n = wl::vec<T>::size;
  constexpr typename Op::merge merge;
  __shared__ wl::cluster_scratch<typename Op::summary> scratch;
  __shared__ wl::barrier landed;
  const auto block = cg::this_thread_block();
  const auto cluster = wl::this_cluster();
  const int columns = static_cast<int>(m.columns);
  const int64_t row = blockIdx.x / cluster.num_blocks();
  const T* in = m.in + (row * m.in_pitch);
  T* const out = m.out + (row * m.out_pitch);
  const auto index = static_cast<int>(cluster.block_rank());
  // Rows of the same skew are summed in the same order, and stores fill whole lines.
  const body_slice<T> read(in, columns, slice, index, 16);
  const body_slice<T> written(out, columns, slice, index,
                              blockDim.x > 64 ? line_bytes : (blockDim.x > 32 ? 64 : 16));

  const auto at_edge = [&](const T* array) {
    return written.edge < columns ? array[written.edge] : T{};
  };
  const T edge_input = at_edge(in);
  const auto edge_parameters = op.arrays.load(at_edge);
  const T edge_read = read.edge < columns ? in[read.edge] : T{};

  landed.init(block);
  if (staged) {
    T* const copy = reinterpret_cast<T*>(&wl::dynamic_shared<uint4>());
    const int first = read.begin - n;
    const int last = (::min)(read.end + (line_bytes / int{sizeof(T)}), read.body_end + n);
    const int count = (::max)(last - first, 0);
    wl::copy_async<wl::width<16>>(block, copy, in + first, count, landed);
    // Prefetch the same slice of a later row, for a block that starts when this one has ended.
    if (ahead > 0 && row + ahead < m.rows)
      wl::prefetch(block, in + (ahead * m.in_pitch) + first, count);
    in = copy - first;
  }
  auto opened = scratch.open(cluster);
  landed.arrive_and_wait();

  typename Op::summary s{};
  read.template each_share<vectors>([&](const wl::row_share& share) {
    s = merge(s, Op::summarise(
                     wl::load_row<vectors>(share, in + read.begin, wl::convert<T>(Op::padding))));
  });
  if (read.edge < columns) s = merge(s, Op::summarise(wl::convert<float>(edge_read)));
  const auto output = op.output(wl::reduce(cluster, s, merge, opened), columns);
  if (written.edge < columns) {
    out[written.edge] = wl::convert<T>(output(wl::convert<float>(edge_input),
                                              wl::convert<float>(edge_parameters[0]),
                                              wl::convert<float>(edge_parameters[1])));
  }
  detail::write_slice(out, in, written, op, output);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
