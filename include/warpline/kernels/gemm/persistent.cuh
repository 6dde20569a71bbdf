// The method for Hopper when there are many tiles. Blocks stay resident and take tiles in an order
// that suits L2, and TMA stores a finished tile while the next is being summed.
#pragma once

#include <warpline/kernels/gemm/persistent_plan.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

// Without their register budgets the consumers would spill their sums.
#if defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__)
inline constexpr bool compiles_persistent = false;
#else
inline constexpr bool compiles_persistent = kernels::detail::compiles_wgmma;
#endif

template <class P, class Job, class Consumer, class Tiles>
__device__ __forceinline__ void sum_tiles(Consumer& consumer, const Job& job, const Tiles& tiles,
                                          const typename P::loop::sources& in,
                                          const typename P::sink& c, typename P::stores* stores) {
  using Out = typename Job::out;
  constexpr int deferred = P::deferred;
  constexpr int width = (deferred > 0 ? deferred : 1) * P::piece_width;
  const int steps = job.steps();
  const auto team = consumer.team();
  const int own = P::own_rows * team.index();
  auto out = stores[team.index()].open(team);
  // The end of the previous tile, which is at `at`.
  auto waiting = P::rounded(wl::warpgroup_fragment<P::own_rows, width, typename Job::value>(team));
  bool is_waiting = false;
  wl::matrix_tile at{};
  const auto store_waiting = [&](int j) {
    P::store(out, c, wl::column_piece<P::piece_width>(waiting, j), at, P::at_once + j);
  };

  for (auto next = tiles.begin(); next != tiles.end(); is_waiting = true) {
    using own_products = products<Job, typename P::loop, typename P::fragment, false>;
    const own_products of{in, Job::has_block_scales ? *next : wl::matrix_tile{}, own, 0};
    typename own_products::template sums<typename P::ring::stage> sum(team);
    const auto add_stage = [&](int step) {
      auto s = consumer.next();
      of.add(sum, of.left(team, s.tile()), s.tile(), step, ::cuda::std::move(s));
    };
    // The previous tile is stored while this one's first products run: a piece during each.
    if constexpr (deferred > 0) {
#pragma unroll
      for (int j = 0; j < deferred; ++j) {
        if (j < steps) add_stage(j);
        if (is_waiting) store_waiting(j);
      }
    }
    at = *next;
    at.row += own;
    ++next;
    [[maybe_unused]] typename P::ahead ahead;
    if constexpr (P::reads_ahead) {
#pragma unroll
      for (int i = 0; i < P::ahead::steps; ++i) {
        if (deferred + i < steps) add_stage(deferred + i);
        ahead.read(job, team, at, i);
      }
    }
    constexpr int done = deferred + P::ahead::steps;
    if (steps > done) {
      // The first call stands apart, so that in the loop the compiler knows that a product is in
      // flight: each instruction there takes time from the tensor cores.
      add_stage(done);
#pragma unroll 1
      for (int step = done + 1; step < steps; ++step) add_stage(step);
    }
    const typename P::fragment sums = sum.wait();

    // There are registers for only one piece of the old C beside the sums.
    if constexpr (P::at_once > 0) {
#pragma unroll
      for (int j = 0; j < P::at_once; ++j)
        P::store(out, c, P::rounded(P::template finished<P::piece_width>(job, team, sums, at, j)),
                 at, j);
    }
    if constexpr (deferred > 0) {
      if constexpr (P::reads_ahead) {
        waiting.repack(ahead.finished(job, team, sums, at));
      } else if constexpr (sizeof(Out) == 2) {
        waiting.repack(P::template finished<width>(job, team, sums, at, 0));
      } else {
        waiting = P::template finished<width>(job, team, sums, at, 1);
      }
      if (next != tiles.end()) continue;
#pragma unroll
      for (int j = 0; j < deferred; ++j) store_waiting(j);
      break;  // Shows the compiler that `waiting` is not needed again.
    }
  }
  out.close();
}

template <class P, class Job>
static __global__ void __launch_bounds__(P::roles::threads, 1)
    persistent_kernel(const __grid_constant__ typename P::loop::sources in,
                      const __grid_constant__ typename P::sink c, const __grid_constant__ Job job,
                      bool b_once) {
  if constexpr (compiles_persistent) {
    if (threadIdx.x == 32) wl::prefetch_maps(in.a, in.b[0], c);  // While warp 0 sets up the ring.
    auto& shared = wl::dynamic_shared<typename P::shared>();
    const auto tiles = P::tiles(job);
    const int steps = job.steps();
    shared.loads.run(
        [&](auto& producer) {
          wl::wait_for_previous_kernel();
          wl::allow_next_kernel();
          const wl::cache_hint hint = P::loop::hint_for_b(b_once);
          for (const wl::matrix_tile tile : tiles) {
            // Every tile sums K in the same order, so that equal rows of A or B give equal bits.
            typename P::loop::loader next(in, tile, 0);
            for (int step = 0; step < steps; ++step) {
              next.fill(producer.acquire(), step, hint);
              if constexpr (P::reads_ahead)
                P::ahead::template prefetch<P::least_rows>(job, producer.team(), tile, step);
            }
          }
        },
        [&](auto& consumer) __attribute__((always_inline)) {  // A call would serialise wgmma.
          wl::wait_for_previous_kernel();
          detail::sum_tiles<P>(consumer, job, tiles, in, c, shared.out);
        });
  }
}

template <class Job, int Rows, int Columns>
static auto kernel_of(plan<Job, tile<kind::persistent, Rows, Columns>> chosen) {
  return persistent_kernel<decltype(chosen), Job>;
}

template <class Job, int Rows, int Columns>
static void launch(plan<Job, tile<kind::persistent, Rows, Columns>> chosen, const Job& job,
                   const method& m, scratch, cudaStream_t stream) {
  using P = decltype(chosen);
  const auto& p = job.p;
  wl::config how = P::configure(stream);
  how.fill_evenly(P::grid(job, m).x, P::blocks).dependent();
  how.cluster(static_cast<unsigned>(m.down));
  wl::launch(how, detail::kernel_of(chosen), P::loop::describe(job),
             wl::make_sink<typename P::c_array::tile>(
                 p.c, P::c_array::shape(p.m, p.n, p.c_pitch, job.each_c())),
             job, job.reads_b_once(Rows));
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
