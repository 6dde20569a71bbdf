// The method for Ampere: four warps copy with cp.async and multiply with mma.sync. A block sums a
// part of one tile's K.
#pragma once

#include <warpline/kernels/gemm/epilogue.cuh>
#include <warpline/kernels/gemm/plan.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

template <class Job, int Rows, int Columns>
struct plan<Job, tile<kind::multistage, Rows, Columns>> {
  static constexpr int warps = 4;
  static constexpr int warps_down = Rows >= 32 ? 2 : 1;
  static constexpr int own_rows = Rows / warps_down;
  static constexpr int own_columns = Columns * warps_down / warps;
  static_assert(own_rows % 16 == 0 && own_columns % 16 == 0 && own_rows * own_columns <= 64 * 64,
                "warpline: a multistage tile is four pieces, of 16 x 16 to 64 x 64");
  static constexpr int least_rows = Rows;
  static constexpr int most_across = 1;
  static constexpr int most_down = 1;

  using loop = operands<Job, Rows, Columns, wl::via_cp_async>;
  using Sum = typename Job::sum;
  using fragment =
      ::std::conditional_t<Job::is_sparse, wl::warp_fragment<own_columns, own_rows, Sum>,
                           wl::warp_fragment<own_rows, own_columns, Sum>>;
  using split = wl::split_k<Rows, Columns, Sum>;

  using own_products = products<Job, loop, fragment, Job::is_sparse>;
  static constexpr bool carries = !Job::promotes && !Job::is_sparse && !Job::is_double;
  using accumulator =
      ::std::conditional_t<carries,
                           wl::carried_accumulator<fragment, typename Job::in, typename Job::b_in>,
                           typename own_products::template sums<>>;
  static_assert(
      !(Job::is_double || Job::promotes) || Rows * Columns <= 64 * 128,
      "warpline: with doubles or promoted sums, a multistage tile has at most 64 x 128 elements");

  /// At most 96 KB, which every GPU from sm_80 has.
  static constexpr int stages = (::std::max<int>)(3, 64 * 1024 / sizeof(typename loop::stage));
  using ring = wl::multistage<stages, typename loop::stage, wl::via_cp_async>;
  union shared {
    ring loads;
    typename split::sums sums;
  };

  static extent grid(const Job& job, const method&) {
    return {job.template tile_count<Rows, loop::width>(), 1};
  }
  __device__ static auto own_tile(const Job& job) {
    return job.template only_tile<Rows, loop::width>();
  }

  static wl::config configure(cudaStream_t stream) {
    return wl::config(stream).block(32 * warps).shared(wl::dynamic_shared_bytes<shared>);
  }
};

template <class P, class Job>
static __global__ void __launch_bounds__(32 * P::warps, 2)
    multistage_kernel(const __grid_constant__ typename P::loop::sources in,
                      const __grid_constant__ Job job, const typename P::split split) {
  if constexpr (kernels::detail::compiles_mma_sync) {
    using loop = typename P::loop;
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
    const auto own = P::own_tile(job);
    if (!own) return;
    const wl::matrix_tile tile = *own;
    const wl::step_range steps = split.steps(job.steps());
    auto& shared = wl::dynamic_shared<typename P::shared>();

    const auto block = wl::block_team<P::warps>();
    const int row = static_cast<int>(block.warp_rank()) % P::warps_down * P::own_rows;
    const int column = static_cast<int>(block.warp_rank()) / P::warps_down * P::own_columns;
    typename loop::loader next(in, tile, steps.first);
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    const typename P::own_products of{in, tile, row, column};
    typename P::accumulator sum(warp);

    // In two parts, half of a later stage's copies go out with each half of this one's products.
    constexpr int parts = P::carries ? 2 : 1;
    constexpr int depth = Job::depth / parts;
    shared.loads.run(
        block, steps.count, wl::in_parts<parts>{},
        [&](auto& slot, int i) { next.fill(slot, steps.first + i); },
        [&](const typename loop::stage& s, [[maybe_unused]] int i, int part) {
          const auto left = of.template left<depth>(warp, s, depth * part);
          if constexpr (P::carries) {
            sum.add(left, of.template right<depth>(s, depth * part));
          } else {
            of.add(sum, left, s, steps.first + i);
          }
        });

    const auto sums = sum.wait();
    const auto meeting = split.meet(shared.sums, tile.row_end - tile.row);
    if constexpr (Job::is_sparse) {
      meeting.put_transposed(row, column, sums);
    } else {
      meeting.put(row, column, sums);
    }
    detail::write_totals(job, meeting, tile, tile);
  }
}

template <class Job, int Rows, int Columns>
static auto kernel_of(plan<Job, tile<kind::multistage, Rows, Columns>> chosen) {
  return multistage_kernel<decltype(chosen), Job>;
}

template <class Job, int Rows, int Columns>
static void launch(plan<Job, tile<kind::multistage, Rows, Columns>> chosen, const Job& job,
                   const method& m, scratch room, cudaStream_t stream) {
  using P = decltype(chosen);
  detail::launch_in_parts<P>(detail::kernel_of(chosen), P::loop::describe(job), job, m, room,
                             stream);
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
