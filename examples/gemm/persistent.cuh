// Step 3: blocks stay resident and take tiles in an order that suits L2. Two blocks of a cluster
// share each load of B, and TMA stores a finished tile while the next is being summed.
#pragma once

#include "problem.cuh"

namespace gemm::persistent {

/// The tiles, roles and shared memory of the kernel. A block's tile of C has `Teams` x 64 rows.
/// `Blocks` blocks, one above another, share their tile of B.
template <class T, int Teams = 2, int Columns = 256, int Blocks = 2>
struct plan {
  static constexpr int rows = 64 * Teams;  ///< Of a block's tile of C.
  static constexpr int columns = Columns;  ///< Of a block's tile of C.
  static constexpr int blocks = Blocks;    ///< In a cluster.
  /// Whether a finished tile waits in registers, to be stored during the next tile's first
  /// products. Three teams have no registers for that.
  static constexpr bool defers = Teams == 2;
  using tiles = wl::banded_tiles<rows, columns, Blocks>;  ///< The schedule.
  /// One producer warp, which gives most of its registers to `Teams` consumer warpgroups.
  using roles = wl::roles<wl::producer<1, wl::registers<Teams == 2 ? 40 : 32>>,
                          wl::consumer<4, wl::teams<Teams>, wl::registers<Teams == 2 ? 232 : 160>>>;
  using stage = operands<T, rows, columns>;  ///< One step along k.
  /// As many stages as fit 192 KB.
  using ring = wl::pipeline<192 * 1024 / sizeof(stage), roles, stage, wl::multicast<Blocks>>;
  /// A, which each block loads for itself.
  using a_source = wl::source<operand<T, rows>>;
  /// B, which the blocks of a cluster load together.
  using b_source = wl::source<operand<T, columns>, wl::multicast<Blocks>>;

  /// The block's shared memory: the ring of `loads`, and a ring of `stores` for each team.
  struct shared {
    ring loads;
    wl::store_ring<4 / Teams, piece<T, 64>> stores[Teams];
  };
};

template <class P, class T>
__global__ void __launch_bounds__(P::roles::threads, 1)
    kernel(const __grid_constant__ typename P::a_source a,
           const __grid_constant__ typename P::b_source b,
           const __grid_constant__ wl::sink<piece<T, 64>> c, const problem<T> p) {
  if (threadIdx.x == 32) wl::prefetch_maps(a, b, c);  // While warp 0 sets up the ring.
  auto& shared = wl::dynamic_shared<typename P::shared>();
  const typename P::tiles tiles(p.m, p.n);
  const int steps = wl::ceil_div(p.k, depth);

  const auto produce = [&](auto& producer) {
    for (const auto at : tiles) {
      // Every tile sums k in the same order, so that equal rows of A or B give equal bits.
      for (int k = 0; k < p.k; k += depth) {
        auto slot = producer.acquire();
        slot.load(&P::stage::a, a, {at[0], k});
        slot.load(&P::stage::b, b, {at[1], k});
      }
    }
  };

  const auto consume = [&](auto& consumer) {
    using fragment = wl::warpgroup_fragment<64, P::columns>;
    constexpr int pieces = P::defers ? P::columns / piece_width : 0;
    const auto team = consumer.team();
    const int own = 64 * team.index();
    auto out = shared.stores[team.index()].open(team);
    auto finished = wl::pack<T>(fragment(team));  // The previous tile's result, which is at `at`.
    bool has_finished = false;
    wl::coord<2> at{0, 0};

    for (auto next = tiles.begin(); next != tiles.end(); has_finished = true) {
      wl::accumulator<fragment, typename P::ring::stage> sum(team);
      const auto add_stage = [&] {
        auto s = consumer.next();
        sum.add(wl::submatrix<64, depth>(s->a, own), wl::transposed(s->b), ::cuda::std::move(s));
      };
      // The previous tile is stored while this one's first products run: 64 columns during each.
#pragma unroll
      for (int j = 0; j < pieces; ++j) {
        if (j < steps) add_stage();
        if (has_finished) {
          wl::column_piece<piece_width>(finished, j).store(out.acquire());
          out.store(c, {at[0] + own, at[1] + (j * piece_width)});
        }
      }
      at = *next;
      ++next;
      for (int step = pieces; step < steps; ++step) add_stage();
      const fragment sums = sum.wait();
      if constexpr (P::defers) {
        const fragment total = gemm::result(team, p, sums, at[0] + own, at[1]);
        if (next != tiles.end()) {
          finished.repack(total);
          continue;
        }
        gemm::write_by_tma(out, c, total, at[0] + own, at[1]);
        return;  // Shows the compiler that `finished` is not needed again.
      } else {
        // There are registers for only one piece of the old C beside the sums.
#pragma unroll
        for (int j = 0; j < P::columns / piece_width; ++j) {
          const int column = at[1] + (j * piece_width);
          const auto total =
              gemm::result(team, p, wl::column_piece<piece_width>(sums, j), at[0] + own, column);
          gemm::write_by_tma(out, c, total, at[0] + own, column);
        }
      }
    }
  };

  shared.loads.run(produce, consume);
}

/// `gemm::multiply` by this method and plan. Without `multicast`, or where such clusters cannot
/// run, each block loads all of its B.
template <class T, class P = plan<T>>
void multiply(const problem<T>& given, cudaStream_t stream, bool multicast = true) {
  const problem<T> p = gemm::simplified(given);
  if (!gemm::accept(p, kernel<P, T>)) return;
  wl::config how(stream);
  how.roles<typename P::ring>();
  how.shared<typename P::shared>();
  how.fill_evenly(P::tiles::count(p.m, p.n), P::blocks);
  if (multicast && wl::can_launch(wl::config(how).cluster(P::blocks), kernel<P, T>))
    how.cluster(P::blocks);
  wl::launch(
      how, kernel<P, T>, wl::make_source<operand<T, P::rows>>(p.a, p.m, p.k, p.a_pitch),
      wl::make_source<operand<T, P::columns>, wl::multicast<P::blocks>>(p.b, p.n, p.k, p.b_pitch),
      wl::make_sink<piece<T, 64>>(p.c, p.m, p.n, p.c_pitch), p);
}

}  // namespace gemm::persistent
