// The method for Hopper when C has about one tile for each SM, or fewer. A block sums one tile, or
// a part of its K, and the blocks of a cluster may share their loads.
//
// wgmma takes 64 rows of its left operand, but any multiple of 8 of its right. So B is the left
// operand, the launch chooses how many rows of A a tile has, and the sums leave transposed.
//
// The grid's x runs down C, its y across, and its z along K.
#pragma once

#include <cuda/std/optional>

#include <warpline/kernels/gemm/epilogue.cuh>
#include <warpline/kernels/gemm/plan.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The transposed sums of 1 or more `steps`, for the team's 64 rows of B.
template <class Job, class Loop, class Fragment, class Stage, class Consumer>
__device__ __forceinline__ Fragment sum_steps(Consumer& consumer, const typename Loop::sources& in,
                                              wl::matrix_tile tile, wl::step_range steps) {
  using own_products = products<Job, Loop, Fragment, true>;
  const auto team = consumer.team();
  const own_products of{in, tile, 0, 64 * team.index()};
  typename own_products::template sums<Stage> total(team);
  // The first step stands apart, so that in the loop the compiler knows that a product is in
  // flight: each instruction there takes time from the tensor cores.
  auto first = consumer.next();
  auto left = of.left(team, first.tile());
  if constexpr (Job::promotes) {
    of.add(total, left, first.tile(), steps.first, ::cuda::std::move(first));
  } else {
    total.set(left, of.right(first.tile()), ::cuda::std::move(first));
  }
#pragma unroll 1
  while (--steps.count > 0) {
    auto s = consumer.next();
    left = of.left(team, s.tile());  // A pattern is read while the last product still runs.
    of.add(total, left, s.tile(), ++steps.first, ::cuda::std::move(s));
  }
  return total.wait();
}

template <class Job, int Rows, int Columns, int BlocksPerSm>
struct plan<Job, tile<kind::split, Rows, Columns, BlocksPerSm>> {
  static_assert((Rows == 16 || Rows % 32 == 0) && Rows <= 256 && Columns % 64 == 0 &&
                    Columns <= (Rows <= 192 ? 192 : 128),
                "warpline: a split tile has 16 rows or a multiple of 32, and a multiple of 64 "
                "columns, up to 256 x 128 or 192 x 192");
  static_assert(!Job::promotes || Rows * Columns <= 128 * 128,
                "warpline: where sums are promoted, a split tile has at most 128 x 128 elements");
  static_assert(!Job::is_double || Rows <= 64,
                "warpline: a split tile of doubles has at most 64 rows");
  using Sum = typename Job::sum;
  /// The kernel has a loop for each `row_step` rows from this up. Groups are cut at `Rows`.
  static constexpr int least_rows =
      Job::is_grouped ? Rows : (::std::max)(Rows - 64, 0) + Job::row_step;
  using loop = operands<Job, Rows, Columns, wl::sliced>;
  /// A block loads at least 8 rows of a tile that it shares.
  template <class Operand>
  static constexpr int most_sharing =
      Job::is_grouped ? 1 : (::std::min)(Operand::tile::extent(Operand::tile::rank - 2) / 8, 4);
  static constexpr int most_across = (::std::min)(most_sharing<typename loop::left>, Rows / 8);
  static constexpr int most_down = most_sharing<typename loop::right>;

  static constexpr int teams = Columns / 64;
  /// Sums, their piece and its scales need more than an equal share of the registers.
  static constexpr bool has_budgets = Job::has_block_scales && Rows > 96 && teams == 2;
  using roles = ::std::conditional_t<has_budgets,
                                     wl::roles<wl::producer<1, wl::registers<72>>,
                                               wl::consumer<4, wl::teams<2>, wl::registers<216>>>,
                                     wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<teams>>>>;
  using fragment = wl::warpgroup_fragment<64, Rows, Sum>;
  using split = wl::split_k<Rows, Columns, Sum>;

  static constexpr int stages =
      (BlocksPerSm == 1 ? 224 : 110) * 1024 / sizeof(typename loop::stage);
  static_assert(stages > teams, "warpline: this tile is too large for 2 blocks on an SM");
  using ring = wl::pipeline<stages, roles, typename loop::stage, wl::sliced>;
  union shared {
    ring loads;
    typename split::sums sums;
  };

  /// Whether sums that are whole can go to C by TMA, from a stage's tile of A. That saves half a
  /// microsecond, and an epilogue would have to be compiled twice for it.
  static constexpr bool has_shortcut = sizeof(typename Job::out) == 2 &&
                                       ::std::is_same_v<Sum, float> && !Job::has_scales &&
                                       !Job::is_gated && !Job::has_epilogue && !Job::is_grouped;
  using c_array = tiling<::std::conditional_t<has_shortcut, typename Job::out, __half>, 128, Rows,
                         64, Job::is_batched>;
  using sink =
      ::std::conditional_t<has_shortcut, wl::sink<typename c_array::tile, wl::sliced>, none>;

  static wl::config configure(cudaStream_t stream) {
    return wl::config(stream).roles<ring>().shared(wl::dynamic_shared_bytes<shared>);
  }

  static extent grid(const Job& job, const method& m) {
    if constexpr (Job::is_grouped) return {job.template tile_count<Rows, loop::width>(), 1};
    return {job.matrices() * detail::whole_clusters(job.p.m, m.rows, m.down),
            detail::whole_clusters(job.p.n, loop::width, m.across)};
  }

  /// The calling block's tile, if it has one. Its `row_end` is that of the tile.
  __device__ __forceinline__ static ::cuda::std::optional<wl::matrix_tile> own_tile(const Job& job,
                                                                                    int rows) {
    if constexpr (Job::is_grouped) {
      return job.template only_tile<Rows, loop::width>();
    } else {
      const unsigned down = Job::is_batched ? gridDim.x / job.matrices() : 0;
      const unsigned matrix = Job::is_batched ? blockIdx.x / down : 0;
      const int row = static_cast<int>(blockIdx.x - (matrix * down)) * rows;
      return wl::matrix_tile{static_cast<int>(matrix), row,
                             static_cast<int>(blockIdx.y) * loop::width,
                             (::min)(row + rows, job.p.m)};
    }
  }

  /// What the block sums to get its `own` tile. TMA takes several times as long for a row outside
  /// its array as for one inside, so a tile that crosses an edge of C moves back over its
  /// neighbours.
  __device__ __forceinline__ static wl::matrix_tile moved_inside(const Job& job,
                                                                 wl::matrix_tile own, int rows) {
    const auto last_start = [](int size, int tile_size, int unit) {
      return (::max)(size - tile_size + unit - 1, 0) & -unit;
    };
    // Along an array's contiguous dimension, a copy starts at a multiple of 16 bytes. A tile of B
    // starts where its pattern does, and lies within a block of its scales.
    constexpr int row_unit = !loop::left::along_k ? 8 : (Job::has_block_scales ? 4 : 1);
    constexpr int column_unit = Job::has_block_scales ? loop::width : (Job::is_sparse ? 16 : 8);
    if constexpr (!Job::is_grouped) own.row = (::min)(own.row, last_start(job.p.m, rows, row_unit));
    own.column = (::min)(own.column, last_start(job.p.n, loop::width, column_unit));
    return own;
  }

  /// `sum_steps` for `rows` of A, times
  /// `factor`. Were they only copied, ptxas would give all these loops the same registers, and
  /// fail.
  template <int Most = Rows, class Consumer>
  __device__ __forceinline__ static fragment sum(Consumer& consumer,
                                                 const typename loop::sources& in,
                                                 wl::matrix_tile tile, int rows,
                                                 wl::step_range steps, Sum factor) {
    if constexpr (Most > least_rows) {
      if (rows < Most) return sum<Most - Job::row_step>(consumer, in, tile, rows, steps, factor);
    }
    using used = wl::warpgroup_fragment<64, Most, Sum>;
    const used sums =
        detail::sum_steps<Job, loop, used, typename ring::stage>(consumer, in, tile, steps);
    fragment all(consumer.team());
    all.each([&](Sum& x, wl::cell at) {
      if (at.index < used::size) x = detail::times(sums[at], factor);
    });
    return all;
  }
};

/// Stores a team's sums, which start at `at` in C, through a stage that the producer left empty.
/// Where tiles overlap, both blocks write the same bits.
template <class P, class Job, class Consumer>
__device__ __forceinline__ void store_by_tma(Consumer& consumer, const typename P::fragment& sums,
                                             const typename P::sink& c, wl::matrix_tile at) {
  consumer.drop(consumer.team().index());
  const auto s = consumer.next();
  auto& piece = reinterpret_cast<typename P::c_array::tile&>(s->a);
  wl::pack<typename Job::out>(sums).store(wl::transposed(piece));
  wl::store_async(consumer.team(), c, P::c_array::at(at.matrix, at.row, at.column), piece);
  wl::wait_stores_read(consumer.team());
}

/// What the launch chooses besides the grid.
struct split_launch {
  int rows;
  int sharing;  // The blocks that fill each other's stages.
  int ahead;    // The steps of B that are prefetched while the kernel before is still running.
  bool b_once;
  bool takes_shortcut;
};

template <class P, class Job>
static __global__ void __launch_bounds__(P::roles::threads, P::has_budgets ? 1 : 0)
    split_kernel(const __grid_constant__ typename P::loop::sources in,
                 const __grid_constant__ Job job, const typename P::split split,
                 const __grid_constant__ typename P::sink c, const split_launch how) {
  if constexpr (kernels::detail::compiles_wgmma) {
    if (threadIdx.x == 32) wl::prefetch_maps(in.a, in.b[0]);  // While warp 0 sets up the ring.
    const auto own = P::own_tile(job, how.rows);
    if (!own) return;
    const wl::matrix_tile tile = P::moved_inside(job, *own, how.rows);
    const wl::step_range steps = split.steps(job.steps());
    auto& shared = wl::dynamic_shared<typename P::shared>();

    ::cuda::std::optional<typename P::fragment> sums;  // In the consumers.
    int column = 0;
    shared.loads.run(
        how.sharing,
        [&](auto& producer) {
          typename P::loop::loader next(in, tile, steps.first);
          if (tile.row == 0)
            P::loop::prefetch(producer.team(), in, tile,
                              {steps.first, (::min)(how.ahead, steps.count)});
          const auto hint = P::loop::hint_for_b(how.b_once);
          next.knowing_sharing([&] {
            wl::wait_for_previous_kernel();
#pragma unroll 1
            for (int i = 0; i < steps.count; ++i)
              next.fill(producer.acquire(), steps.first + i, hint);
          });
          wl::allow_next_kernel();  // Any sooner, its prefetches would slow these loads.
          if constexpr (P::has_shortcut) {
            if (!how.takes_shortcut) return;
            if (producer.team().thread_rank() == 0) wl::prefetch_maps(c);
            for (int team = 0; team < P::teams; ++team) static_cast<void>(producer.acquire());
          }
        },
        [&](auto& consumer) __attribute__((always_inline)) {  // A call would serialise wgmma.
          column = 64 * consumer.team().index();
          wl::wait_for_previous_kernel();
          const auto factor = static_cast<typename P::Sum>(how.takes_shortcut ? job.p.alpha : 1);
          sums = steps.count > 0 ? P::sum(consumer, in, tile, how.rows, steps, factor)
                                 : typename P::fragment(consumer.team());
          if constexpr (P::has_shortcut) {
            if (how.takes_shortcut)
              detail::store_by_tma<P, Job>(consumer, *sums, c,
                                           {tile.matrix, tile.row, tile.column + column, 0});
          }
        });
    if (P::has_shortcut && how.takes_shortcut) return;

    const auto meeting = split.meet(shared.sums, tile.row_end - tile.row);
    if (sums) meeting.put_transposed(0, column, *sums);
    detail::write_totals(job, meeting, tile, *own);
  }
}

template <class Job, int Rows, int Columns, int BlocksPerSm>
static auto kernel_of(plan<Job, tile<kind::split, Rows, Columns, BlocksPerSm>> chosen) {
  return split_kernel<decltype(chosen), Job>;
}

template <class Job, int Rows, int Columns, int BlocksPerSm>
static void launch(plan<Job, tile<kind::split, Rows, Columns, BlocksPerSm>> chosen, const Job& job,
                   const method& m, scratch room, cudaStream_t stream) {
  using P = decltype(chosen);
  // A cluster's ranks count along x first, where the blocks share B.
  const wl::slicing of_b{m.multicast ? m.down : 1, 1};
  const wl::slicing of_a{m.multicast ? m.across : 1, of_b.blocks, m.rows};
  // The kernel before would push a larger B out of L2 again.
  const auto l2 = static_cast<double>(wl::facts().l2);
  const bool prefetches = BlocksPerSm == 2 && !Job::is_grouped && job.b_bytes() <= l2 / 5;
  const double share = (::std::min)(l2 / 8 / (job.b_bytes() + 1), 1.0);
  const int ahead = prefetches ? static_cast<int>(share * wl::ceil_div(job.steps(), m.parts)) : 0;
  const auto& p = job.p;
  const bool takes_shortcut = P::has_shortcut && m.parts == 1 && p.beta == 0;
  typename P::sink c{};
  if constexpr (P::has_shortcut) {
    if (takes_shortcut)
      c = wl::make_sink<typename P::c_array::tile, wl::sliced>(
          p.c, P::c_array::shape(p.m, p.n, p.c_pitch, job.each_c()), m.rows);
  }
  detail::launch_in_parts<P>(detail::kernel_of(chosen), P::loop::describe(job, of_a, of_b), job, m,
                             room, stream, c,
                             split_launch{m.rows, of_a.blocks * of_b.blocks, ahead,
                                          job.reads_b_once(m.rows), takes_shortcut});
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
