// The cost model: how long a method takes on a GPU, in cycles of an SM at its highest clock.
//
// A step takes as long as the slowest thing that it needs. The constants were fitted to the times
// of tens of thousands of methods on an H100 and an H200, so that the model both predicts and ranks
// them well, in a graph with cold weights and alone. The shapes were the benchmarks' fixed ones,
// and others from seeds that no benchmark uses.
#pragma once

#include <cmath>

#include <warpline/kernels/gemm/method.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// What the model knows of the GPU.
struct machine {
  int sms;              // That run the stream.
  double products;      // Multiply-adds that one SM's tensor cores do in a cycle.
  double memory_bytes;  // That all of memory delivers in a cycle.
};

/// And of the product.
struct workload {
  int m, n;
  int steps;         // Stages along K, each with 128 bytes of a row of A.
  double row_bytes;  // Of A.
  double b_share;    // What a row of B has of that. It is less than 1 if B is sparse.
  double pace;       // The tensor cores' time for a stage, where 1 is that of 16-bit types.
  int matrices;      // Of B.
  int weights;       // 2 in the gated form.
  bool promotes;     // Whether each step waits for its own product.
  bool grouped;
  bool straddles;  // Whether rows of A or B start within the 128-byte lines of L2.
};

/// And of a method's kernel.
struct footprint {
  double blocks;    // If each took one tile, or one part. With groups, the most there can be.
  double resident;  // How many fit at once.
  int stages;
};

/// Close to the largest, but a little more when others come near it.
inline double slowest_of(::std::initializer_list<double> times) {
  double sum = 0;
  for (double t : times) {
    for (int i = 0; i < 4; ++i) t *= t;
    sum += t;
  }
  return ::std::sqrt(::std::sqrt(::std::sqrt(::std::sqrt(sum))));
}

/// The terms that both models share.
struct estimate {
  const machine& gpu;
  const workload& w;
  const method& m;
  const footprint& kernel;

  double area = m.rows * m.columns;
  double b_lines = m.columns * w.b_share;
  double steps = wl::ceil_div((::std::max)(w.steps, 1), m.parts);
  // Rows that are dealt to groups at random leave some groups empty, and half a tile in the others.
  double matrices = w.grouped ? -w.matrices * ::std::expm1(-1.0 * w.m / w.matrices) : w.matrices;
  double across = ::std::ceil(1.0 * w.n * w.weights / m.columns);
  double rows_each = w.grouped ? w.m / matrices : w.m;
  double tiles_each = (::std::max)((rows_each / m.rows) + 0.5, 1.0);
  double blocks = w.grouped ? matrices * tiles_each * across * m.parts : kernel.blocks;
  // With groups the blocks are an average, so the rounds are too.
  double rounds = w.grouped ? (::std::max)((blocks / kernel.resident) + 0.37, 1.0)
                            : ::std::ceil(blocks / kernel.resident);
  double a_bytes = w.row_bytes * rows_each * matrices;
  double b_bytes = w.row_bytes * w.b_share * w.n * w.weights * matrices;

  bool persistent = m.kernel == kind::persistent;
  int cluster = m.down * m.across * m.parts;
  bool shares = m.down * m.across > 1;
  double active = blocks / rounds;
  double load = (::std::min)(active / gpu.sms, 1.0);
  // Where two blocks fit an SM, the next kernel starts early in the room that this one leaves. But
  // blocks then share an SM while others are idle, and more often in clusters.
  bool paired = kernel.resident > gpu.sms;
  double exposed = paired ? ::std::clamp(2 - (kernel.resident / active), 0.0, 1.0) : 1;
  double doubled = (::std::max)(exposed, load*(cluster > 1 ? 0.886 : 0.69));
  double crowd = !paired ? 1 : (active > gpu.sms ? 2 : 1 + doubled);

  /// The rows of a tile that lie outside A and B, which TMA is slow to fill with zeros.
  double rows_outside() const {
    const auto of = [&](double size, int tile_size, int together) {
      // A split tile moves back inside, if it fits.
      const double span = persistent ? tile_size * together : tile_size;
      const double covered = persistent ? ::std::ceil(size / span) * span : span;
      return ::std::clamp<double>(covered - size, 0, tile_size);
    };
    return (w.grouped ? 0 : of(w.m, m.rows, m.down)) +
           of(1.0 * w.n * w.weights, m.columns, m.across);
  }

  double wgmma_step() const {
    // The clock falls as more SMs multiply.
    const double slowdown = 0.748 + (0.148 * load) + (persistent && m.rows > 128 ? 0.057 : 0);
    const double products = crowd * ((area * 64 * w.pace / gpu.products * slowdown) + 142);
    const double into_sm = crowd * (((m.rows + b_lines) * 128 / 67.7) + (0.816 * rows_outside()));
    // Without multicast, some of the reads that a cluster's blocks make together are still merged.
    const double a_readers = m.multicast ? m.across : 1 + (0.477 * (m.across - 1));
    const double b_readers = m.multicast ? m.down : 1 + (0.195 * (m.down - 1));
    const double lines =
        ((::std::min)(1.0 * m.rows, rows_each) / a_readers) + (b_lines / b_readers);
    const double straddling = persistent ? 2.58 : 2.26;
    const double from_l2 =
        active * lines * (persistent ? 0.654 : 1) * (w.straddles ? straddling : 1) * 128 / 6200;
    const double from_memory = (a_bytes + b_bytes) / (1.19 * gpu.memory_bytes) / (rounds * steps);
    const double latency =
        (273 + (3270 * from_memory / (from_memory + products))) / (kernel.stages - 1);

    // These do not hide wholly behind the slowest. `apart` is the share of B's readers that are not
    // in the first cluster to ask for it, and a `loose` cluster only runs close together.
    const double apart = 1 - (1 / ::std::ceil(rows_each / (m.rows * m.down)));
    // A group's tile also loads the rows of A that follow the group.
    const double rereading = w.grouped ? (0.0929 * (1 - (1 / tiles_each))) +
                                             (0.682 * (::std::min)(m.rows / rows_each / 4, 1.0))
                                       : 0.585 * apart;
    const bool loose = !m.multicast;
    const double waits = (0.246 * (from_l2 + latency)) + (rereading * from_memory) +
                         (loose && cluster > 4 ? 0.0556 * from_l2 : 0) +
                         (loose && shares && !persistent ? 0.0316 * into_sm : 0);
    const double saved = m.down == 1 ? 0 : (loose ? 0.15 * from_memory : 13.9);
    return detail::slowest_of(
               {products, into_sm, from_l2, from_memory, latency, w.promotes ? 450.0 : 260.0}) +
           waits - saved;
  }

  double by_wgmma() const {
    const double loop = steps * wgmma_step();
    const double storing = 0.142 * area;
    if (persistent) return (rounds * (loop + 1050)) + 2200 + storing;
    const double meeting =
        m.parts == 1 ? 0
                     : (735 + (0.401 * area * crowd) + (1280 * m.parts)) * (0.7 + (0.3 * exposed));
    const double starting = ((1410 + (shares ? 384 : 0)) * exposed) + (m.multicast ? 1360 : 0) +
                            (cluster > 2 ? 181 : 0);
    return (rounds * (starting + loop + meeting + storing)) + (1430 * (rounds - 1)) +
           (w.grouped ? 987 * rounds : 0) + in_scratch();
  }

  double by_mma_sync() const {
    const double on_each_sm = ::std::ceil(blocks / gpu.sms);
    const double work = (0.96 * area * 64 * w.pace / gpu.products) + (1.50 * (m.rows + b_lines));
    const double loop =
        detail::slowest_of({on_each_sm * steps * work, rounds * steps * (work + 520),
                            (a_bytes + b_bytes) / gpu.memory_bytes});
    return loop + (2800 * rounds) + (0.55 * on_each_sm * area) + (m.parts > 1 ? 1000 : 0) +
           in_scratch();
  }

  /// A memset, and then one block that reads all the parts.
  double in_scratch() const {
    return m.in_scratch
               ? 3000 + (0.13 * m.parts * (::std::min)(1.0 * m.rows, rows_each) * m.columns)
               : 0;
  }
};

inline double predicted_cycles(const machine& gpu, const workload& w, const method& m,
                               const footprint& kernel) {
  const estimate terms{gpu, w, m, kernel};
  return m.kernel == kind::multistage ? terms.by_mma_sync() : terms.by_wgmma();
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
