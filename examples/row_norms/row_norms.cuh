// Softmax, RMSNorm and LayerNorm over rows of half, bfloat16 or float, computed in float.
//
// Each summarises a row, merges the summaries across threads, and rewrites the row. To be read only
// once, a short row waits in the registers of a few lanes, a warp or a block, and a long one in the
// shared memory of a block or a cluster. A row that fits nowhere is read twice.
#pragma once

#include <warpline/warpline.cuh>

namespace row_norms {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

constexpr int vectors = 4;  // What a thread holds at a time.
constexpr int min_threads = 64;
constexpr int max_threads = 512;
constexpr int long_row_threads = 256;
constexpr size_t slice_bytes = 65536;  // A block's part of a long row, if the cluster can grow.
constexpr int max_cluster = 8;
constexpr size_t l2_share = 24;  // Prefetching runs this fraction of L2 ahead.

template <class T>
using part = wl::row_part<T, vectors>;

template <class T>
struct softmax_op {
  using summary = wl::softmax_state;
  using merge = wl::online_softmax;
  static constexpr float padding = -::cuda::std::numeric_limits<float>::infinity();

  /// Where everything is -inf, subtracting the maximum would give NaN.
  __device__ static float shift(float max) { return max == padding ? 0 : max; }

  __device__ static summary summarise(const part<T>& x) {
    summary s;
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.max = ::fmaxf(s.max, x.as_float(i));
#pragma unroll
    for (int i = 0; i < x.size; ++i) s.sum += wl::fast_exp(x.as_float(i) - shift(s.max));
    return s;
  }

  __device__ void rewrite(part<T>& x, summary s, int /*columns*/) const {
    const float scale = s.sum == 0 ? 0 : __fdividef(1, s.sum);
    x.assign([&](int i) { return wl::fast_exp(x.as_float(i) - shift(s.max)) * scale; });
  }
};

template <class T>
struct rms_norm_op {
  using summary = float;
  using merge = wl::plus;
  static constexpr float padding = 0;
  const T* weight;
  float epsilon;

  __device__ static summary summarise(const part<T>& x) {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < x.size; ++i) squares += x.as_float(i) * x.as_float(i);
    return squares;
  }

  __device__ void rewrite(part<T>& x, summary squares, int columns) const {
    const auto w = wl::load_row<vectors>(x.share, weight, T{});
    const float scale = ::rsqrtf((squares / static_cast<float>(columns)) + epsilon);
    x.assign([&](int i) { return x.as_float(i) * scale * w.as_float(i); });
  }
};

template <class T>
struct layer_norm_op {
  using summary = wl::moments<float>;
  /// `wl::welford` with the approximate division, which is a tenth of the code.
  struct merge {
    static constexpr bool commutative = true;
    __device__ summary operator()(summary a, summary b) const {
      const float count = a.count + b.count;
      // An empty side must hand the other's mean on exactly.
      const float step = a.count == 0 || b.count == 0 ? 0 : b.mean - a.mean;
      const float moved = step * __fdividef(b.count, ::fmaxf(count, 1));
      return {count, (a.count == 0 ? b.mean : a.mean) + moved,
              a.squares + b.squares + (moved * (step * a.count))};
    }
  };
  static constexpr float padding = 0;
  const T* weight;
  const T* bias;
  float epsilon;

  /// The mean is one of the elements plus the mean distance from it, which is exact if all are
  /// equal. The squares are of distances too, since those of large values would cancel.
  __device__ static summary summarise(const part<T>& x) {
    const auto over = [&](auto holds) {
      float base = 0;
#pragma unroll
      for (int i = x.size - 1; i >= 0; --i) base = holds(i) ? x.as_float(i) : base;
      summary s;
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        s.count += holds(i) ? 1.0F : 0.0F;
        s.mean += holds(i) ? x.as_float(i) - base : 0;
      }
      s.mean = base + (s.mean / ::fmaxf(s.count, 1));
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        const float distance = holds(i) ? x.as_float(i) - s.mean : 0;
        s.squares += distance * distance;
      }
      return s;
    };
    return x.holds_all() ? over([](int) { return true; }) : over([&](int i) { return x.holds(i); });
  }

  __device__ void rewrite(part<T>& x, summary s, int /*columns*/) const {
    const float scale = ::rsqrtf(s.variance() + epsilon);
    const auto w = wl::load_row<vectors>(x.share, weight, T{});
    const auto b = wl::load_row<vectors>(x.share, bias, T{});
    x.assign(
        [&](int i) { return ((x.as_float(i) - s.mean) * scale * w.as_float(i)) + b.as_float(i); });
  }
};

/// The rows to read and to write. A pitch counts the elements from one row to the next.
template <class T>
struct matrices {
  const T* in;
  int64_t in_pitch;
  T* out;
  int64_t out_pitch;
  int64_t rows;
  int64_t columns;
};

/// Reduces over `lanes` neighbouring lanes, a power of two, or over the block if that is above 32.
template <int Lanes = 32, class Summary, class Merge>
__device__ __forceinline__ Summary merge_across(int lanes, Summary s, Merge merge) {
  if constexpr (Lanes == 1) {
    return s;
  } else {
    const auto block = cg::this_thread_block();
    if (Lanes == 32 && lanes > 32) return wl::reduce(block, s, merge);
    if (lanes == Lanes) return wl::reduce(cg::tiled_partition<Lanes>(block), s, merge);
    return row_norms::merge_across<Lanes / 2>(lanes, s, merge);
  }
}

/// The threads along x hold a row in their registers. Those along y take different rows.
template <class T, class Op>
__global__ void __launch_bounds__(max_threads, 2) short_rows(matrices<T> m, Op op) {
  constexpr int n = wl::vec<T>::size;
  const int lanes = static_cast<int>(blockDim.x);
  const int64_t row = (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
  const int columns = row < m.rows ? static_cast<int>(m.columns) : 0;
  const T* const in = m.in + (row * m.in_pitch);
  const wl::row_share share{(static_cast<int>(threadIdx.x) * n) - wl::row_skew(in), lanes * n,
                            columns};
  auto x = wl::load_row<vectors>(share, in, wl::convert<T>(Op::padding));
  op.rewrite(x, row_norms::merge_across(lanes, Op::summarise(x), typename Op::merge{}), columns);
  wl::store_row(m.out + (row * m.out_pitch), x);
}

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
    // The block that will take this one's place then finds its slice in L2.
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

/// Checks the arguments, and chooses who holds a row.
template <class T, class Op, class... Parameters>
void run(const matrices<T>& m, Op op, cudaStream_t stream, const Parameters&... parameters) {
  constexpr int n = wl::vec<T>::size;
  const auto input = wl::require_matrix("in", m.in, m.rows, m.columns, m.in_pitch);
  const auto output = wl::require_matrix("out", m.out, m.rows, m.columns, m.out_pitch);
  wl::require(m.columns <= 1 << 30, "columns is ", m.columns, "; it must be at most 2^30");
  if (m.in != m.out || m.in_pitch != m.out_pitch) wl::require_apart(input, output);
  (wl::require_apart(parameters, output), ...);
  if (m.rows == 0 || m.columns == 0) return;

  const int skew = m.in_pitch % n == 0 ? wl::row_skew(m.in) : n - 1;
  const int row_vectors = wl::ceil_div(static_cast<int>(m.columns) + skew, n);
  if (const int needed = wl::ceil_div(row_vectors, vectors); needed <= max_threads) {
    int lanes = 1;
    while (lanes < needed) lanes += (::std::min)(lanes, 32);
    const int rows = lanes <= 32 ? min_threads / lanes : 1;
    wl::launch(wl::config(stream).grid(wl::ceil_div(m.rows, rows)).block(dim3(lanes, rows)),
               short_rows<T, Op>, m, op);
    return;
  }
  const auto& code = wl::facts(long_rows<T, Op>);
  const auto bytes_each = [&](int blocks) {
    return size_t{16} * wl::ceil_div(row_vectors, blocks);
  };
  const auto fits = [&](int blocks) {
    return bytes_each(blocks) + code.static_shared <= wl::facts().shared_per_block;
  };
  const auto config_for = [&](int blocks) {
    return wl::config(stream)
        .grid(m.rows * blocks)
        .block(long_row_threads)
        .cluster(static_cast<unsigned>(blocks))
        .shared(fits(blocks) ? bytes_each(blocks) : 0);
  };
  int blocks = 1;
  while (blocks < max_cluster && bytes_each(blocks) > slice_bytes + 16) blocks *= 2;
  // An older build has no clusters, and a green context may have only small ones.
  while (blocks > 1 && !wl::can_launch(config_for(blocks), long_rows<T, Op>)) blocks /= 2;
  const size_t bytes = bytes_each(blocks);
  const auto ahead = static_cast<int64_t>(wl::facts().l2 / l2_share / (bytes * blocks));
  wl::launch(config_for(blocks), long_rows<T, Op>, m, op, static_cast<int>(bytes / sizeof(T)),
             fits(blocks), ahead);
}

/// `out = exp(in) / sum(exp(in))` along each row. A row of -inf gives zeros. Here and below, `out`
/// may be `in`.
template <class T>
void softmax(const matrices<T>& m, cudaStream_t stream) {
  row_norms::run(m, softmax_op<T>{}, stream);
}

/// `out = in / sqrt(mean(in^2) + epsilon) * weight`, with one weight for each column.
template <class T>
void rms_norm(const matrices<T>& m, const T* weight, float epsilon, cudaStream_t stream) {
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  row_norms::run(m, rms_norm_op<T>{weight, epsilon}, stream,
                 wl::require_array("weight", weight, m.columns));
}

/// `out = (in - mean(in)) / sqrt(variance(in) + epsilon) * weight + bias`.
template <class T>
void layer_norm(const matrices<T>& m, const T* weight, const T* bias, float epsilon,
                cudaStream_t stream) {
  wl::require(epsilon >= 0, "epsilon is ", epsilon, "; it must be 0 or more");
  row_norms::run(m, layer_norm_op<T>{weight, bias, epsilon}, stream,
                 wl::require_array("weight", weight, m.columns),
                 wl::require_array("bias", bias, m.columns));
}

}  // namespace row_norms
