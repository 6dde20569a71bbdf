// The method for Hopper when there are many tiles. Blocks stay resident and take tiles in an order
// that suits L2, and TMA stores a finished tile while the next is being summed.
#pragma once

#include <warpline/kernels/gemm/epilogue.cuh>
#include <warpline/kernels/gemm/plan.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

// Without their register budgets the consumers would spill their sums.
#if defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__)
inline constexpr bool compiles_persistent = false;
#else
inline constexpr bool compiles_persistent = kernels::detail::compiles_wgmma;
#endif

template <class Job, int Rows, int Columns>
struct plan<Job, tile<kind::persistent, Rows, Columns>> {
  static_assert((Rows == 128 || Rows == 192 || Rows == 256) && Columns % 32 == 0 &&
                    Columns <= 256 && Rows * Columns <= (Rows == 192 ? 192 * 192 : 256 * 160),
                "warpline: a persistent tile has 128, 192 or 256 rows, a multiple of 32 columns, "
                "and at most 128 x 256, 192 x 192 or 256 x 160 elements");
  using Out = typename Job::out;
  static constexpr int teams = Rows == 192 ? 3 : 2;
  static constexpr int own_rows = Rows / teams;
  /// Multicast cuts a tile along its first dimension, so it needs one matrix.
  static constexpr int blocks = Job::has_many ? 1 : 2;
  static constexpr int least_rows = Rows;
  static constexpr int most_across = 1;
  static constexpr int most_down = blocks;

  using loop = operands<Job, Rows, Columns, wl::read_only, wl::multicast<blocks>>;
  using roles = wl::roles<wl::producer<1, wl::registers<teams == 2 ? 40 : 32>>,
                          wl::consumer<4, wl::teams<teams>, wl::registers<teams == 2 ? 232 : 160>>>;
  using fragment = wl::warpgroup_fragment<own_rows, Columns, typename Job::sum>;
  static_assert(!Job::is_double || Rows * Columns <= 128 * 128,
                "warpline: a persistent tile of doubles has at most 128 x 128 elements");
  static_assert(!Job::promotes || Rows * Columns <= (teams == 2 ? 128 * 256 : 192 * 128),
                "warpline: where sums are promoted, a persistent tile has at most 128 x 256, 256 x "
                "128 or 192 x 128 elements");
  static_assert(loop::width * sizeof(Out) % 32 == 0,
                "warpline: a persistent tile covers a multiple of 32 bytes of a row of C");

  // C leaves in pieces, each as wide as its swizzle.
  static constexpr int piece_bytes =
      (::std::min)(detail::swizzle_for(loop::width * sizeof(Out)),
                   own_rows == 64 && Columns != 192 && !Job::has_block_scales ? 128 : 64);
  static constexpr int piece_width = piece_bytes / sizeof(Out);
  static constexpr int pieces = loop::width / piece_width;
  using c_array = tiling<Out, piece_bytes, own_rows, piece_width, Job::is_batched>;
  using sink = wl::sink<typename c_array::tile>;
  using stores = wl::store_ring<2, typename c_array::tile>;

  /// How many of a finished tile's pieces have registers to wait in, to be stored during the next
  /// tile's first products. They are its last ones.
  static constexpr bool has_room = teams == 2 && fragment::size <= 128 && Job::needs_few_registers;
  static constexpr int deferred = !has_room ? 0
                                  : sizeof(Out) == 2
                                      ? pieces
                                      : (sizeof(Out) == 4 && pieces % 2 == 0 ? pieces / 2 : 0);
  static constexpr int at_once = pieces - deferred;

  static constexpr int stages =
      ((224 * 1024) - (teams * sizeof(stores))) / sizeof(typename loop::stage);
  using ring = wl::pipeline<stages, roles, typename loop::stage, wl::multicast<blocks>>;
  struct shared {
    ring loads;
    stores out[teams];
  };

  static extent grid(const Job& job, const method&) {
    return {job.template tile_count<Rows, loop::width, blocks>(), 1};
  }
  __device__ static auto tiles(const Job& job) {
    return job.template tiles<Rows, loop::width, blocks>();
  }

  static wl::config configure(cudaStream_t stream) {
    return wl::config(stream).roles<ring>().shared(wl::dynamic_shared_bytes<shared>);
  }

  /// `values` as they wait for their store: packed, if C has 1 or 2 bytes.
  template <class Values>
  __device__ __forceinline__ static auto rounded(const Values& values) {
    if constexpr (sizeof(Out) >= 4) {
      return values;
    } else {
      return wl::pack<Out>(values);
    }
  }

  /// Stores `values`, which are `rounded`, as piece `j` from `at` on.
  template <class Writer, class Values>
  __device__ __forceinline__ static void store(Writer& out, const sink& c, const Values& values,
                                               wl::matrix_tile at, int j) {
    using flat = typename tiling<Out, piece_bytes, own_rows, piece_width, false>::tile;
    auto& piece = reinterpret_cast<flat&>(out.acquire());
    if constexpr (sizeof(Out) >= 4) {
      wl::store_fragment(piece, 0, 0, values);
    } else {
      values.store(piece);
    }
    const auto to = c_array::at(at.matrix, at.row, at.column + (j * piece_width));
    if constexpr (Job::is_grouped) {
      out.store(c, to, wl::row_limit{at.row_end});  // The next rows are another group's.
    } else {
      out.store(c, to);
    }
  }

  /// Part `j` of C's values, which is `Width` columns wide.
  template <int Width, class Team>
  __device__ __forceinline__ static auto finished(const Job& job, const Team& team,
                                                  const fragment& sums, wl::matrix_tile at, int j) {
    at.column += j * Width;
    return detail::finished(job, team, wl::column_piece<Width>(sums, j),
                            wl::column_piece<Width>(sums, j + ((Columns - loop::width) / Width)),
                            at);
  }
};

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
    if (steps > deferred) {
      // The first call stands apart, so that in the loop the compiler knows that a product is in
      // flight: each instruction there takes time from the tensor cores.
      add_stage(deferred);
#pragma unroll 1
      for (int step = deferred + 1; step < steps; ++step) add_stage(step);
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
      const auto values = P::template finished<width>(job, team, sums, at, P::at_once / deferred);
      if constexpr (sizeof(Out) == 2) {
        waiting.repack(values);
      } else {
        waiting = values;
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
            for (int step = 0; step < steps; ++step) next.fill(producer.acquire(), step, hint);
          }
        },
        [&](auto& consumer) {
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
             job, job.reads_b_once());
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
