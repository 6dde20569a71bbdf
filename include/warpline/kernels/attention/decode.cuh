// The forward pass for a few queries on many keys, contiguous or paged. Memory limits its speed.
//
// Several blocks take a part of the keys each. Within a block the warps take pieces of 16 keys in
// turn, each through a ring of its own, so no warp waits for another until the end. The parts then
// meet in a cluster's shared memory, or in scratch, where a second kernel merges them.
#pragma once

#include <warpline/kernels/attention/decode_tile.cuh>
#include <warpline/kernels/attention/mask.cuh>
#include <warpline/kernels/attention/partial.cuh>
#include <warpline/kernels/detail/targets.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

template <class T, int HeadSize, int Rows>
struct decode_plan {
  using value_type = T;
  static constexpr int head_size = HeadSize;
  static constexpr int rows = Rows;
  static constexpr int most_warps = 8;

  using tile = typename decode_tiles<Rows>::tile;
  using piece = wl::swizzled_tile<T, 128, 1, 1, key_pieces::size, HeadSize>;
  using partial = partial_row<HeadSize>;
  struct stage {
    piece k, v;
  };
  /// The block's shared memory is an array of these.
  union of_warp {
    wl::multistage<3, stage> ring;
    struct {
      partial own[Rows];
      partial of_block[Rows / 2];  // The first two warps hold these.
    } results;
  };

  struct arrays {
    wl::source<piece, wl::read_only> k, v;
    tensor<const T> q;
    tensor<T> out;
    float* log_sum_exp;
    partial* scratch;  // [query, part], or null if the parts meet in a cluster.
    decode_tiles<Rows> tiles;
    key_pieces pieces;
    divisor parts, warps, all_warps;
  };

  static wl::config configure(cudaStream_t stream, int warps) {
    wl::config launch(stream);
    launch.shared(wl::dynamic_shared_bytes<of_warp> + ((warps - 1) * sizeof(of_warp)));
    return launch.block(32 * warps).dependent();
  }
};

/// The calling warp's share of part number `part` of the keys, which ends in its `results.own`.
template <class P, class Score>
__device__ __forceinline__ void decode_by_warp(const typename P::arrays& in, const problem& p,
                                               const typename P::tile& t, int part,
                                               const mask<Score>& seen, float scale) {
  using T = typename P::value_type;
  using scores = wl::warp_fragment<P::rows, key_pieces::size>;
  using values = wl::warp_fragment<P::rows, P::head_size>;
  using query_registers = wl::packed_fragment<T, values>;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int own = warp.shfl(static_cast<int>(warp.meta_group_rank()), 0);  // Known to be uniform.
  auto& memory = (&wl::dynamic_shared<typename P::of_warp>())[own];

  const int warps = in.warps.value();
  const int begin = seen.keys().begin(t.query(0));
  const int end = seen.keys().end(t.query(P::rows - 1));
  const int lowest = in.pieces.holding(begin);
  const int total = begin < end ? in.pieces.holding(end - 1) + 1 - lowest : 0;
  const int each = in.all_warps.quotient(total + in.all_warps.value() - 1);
  const int skipped = (part * each * warps) + own;
  const int steps = (::min)(each, in.warps.quotient((::max)(total - skipped, 0) + warps - 1));
  const auto piece_of = [&](int step) {
    return in.pieces.at(t.s, lowest + skipped + (step * warps));
  };

  // Each lane looks up the page of one step in every 32, a round before it is needed.
  const auto look_up = [&](int first) {
    const int step = first + static_cast<int>(warp.thread_rank());
    if (p.pages.table == nullptr || step >= steps) return t.s.keys.batch;
    return p.pages.table[(t.s.batch * p.pages.stride) + piece_of(step).page];
  };
  int pages = 0;
  int later_pages = look_up(0);

  values sums(warp);
  auto query = query_registers::from_registers(warp, [](wl::cell) { return 0U; });
  const auto of_query = [&](wl::cell at) {
    const T* const row = t.s.queries.in(in.q, t.head(at.row), t.query(at.row));
    return at.column < p.head_size ? *reinterpret_cast<const unsigned*>(row + at.column) : 0;
  };
  partial_softmax<scores> softmax(scale);
  memory.ring.run(
      warp, steps,
      [&](auto& slot, int step) {
        if (step % 32 == 0) pages = ::cuda::std::exchange(later_pages, look_up(step + 32));
        const auto at = piece_of(step);
        const wl::coord<4> from{warp.shfl(pages, step % 32), t.kv_head, t.s.keys.start + at.row, 0};
        slot.load(&P::stage::k, in.k, from, wl::row_limit{from[2] + at.count});
        slot.load(&P::stage::v, in.v, from, wl::row_limit{from[2] + at.count});
        // Any sooner, the first keys would wait for it.
        if (step == 0) query = query_registers::from_registers(warp, of_query);
      },
      [&](const typename P::stage& stage, int step) {
        const auto at = piece_of(step);
        wl::accumulator<scores> qk(warp);
        qk.add(query, wl::transposed(stage.k));
        scores x = qk.wait();
        x.each([&](float& score, wl::cell c) {
          score = seen.changed(score, t.head(c.row), t.query(c.row), at.key + c.column);
        });
        if (at.count < key_pieces::size || at.key < seen.keys().begin(t.query(P::rows - 1)) ||
            at.key + key_pieces::size > seen.keys().end(t.query(0))) {
          x.each([&](float& score, wl::cell c) {
            const int key = at.key + c.column;
            if (c.column >= at.count || key < seen.keys().begin(t.query(c.row)) ||
                key >= seen.keys().end(t.query(c.row)))
              score = -INFINITY;
          });
        }
        softmax.weigh(x, sums);
        wl::accumulator<values> pv(warp);
        pv = sums;
        pv.add(wl::pack<T>(x), stage.v);
        sums = pv.wait();
      });
  softmax.store(memory.results.own, t.count, sums);
}

/// Calls `visit(row, column)` for every fourth column of a tile, spread over `blocks` blocks.
template <class P, class Visit>
__device__ __forceinline__ void each_share(const typename P::tile& t, unsigned block,
                                           unsigned blocks, Visit visit) {
  constexpr unsigned across = P::head_size / 4;
  // Neighbouring warps of shares go to different blocks, since often there are only a few.
  const unsigned first = (((threadIdx.x / 32 * blocks) + block) * 32) + (threadIdx.x % 32);
#pragma unroll 1
  for (unsigned i = first; i < t.count * across; i += blocks * blockDim.x)
    visit(static_cast<int>(i / across), static_cast<int>(i % across * 4));
}

template <class P>
__device__ __forceinline__ void store_share(const typename P::arrays& in, const problem& p,
                                            const typename P::tile& t, int row, int column,
                                            const partial_share& all, float scale) {
  using T = typename P::value_type;
  const float inverse = all.total == 0 ? 0 : __fdividef(1, all.total);
  wl::vec<T, 4> means;
#pragma unroll
  for (int i = 0; i < 4; ++i) means[i] = wl::convert<T>(all.sums[i] * inverse);
  if (column < p.head_size) {
    T* const to = t.s.queries.in(in.out, t.head(row), t.query(row)) + column;
    wl::store(reinterpret_cast<wl::vec<T, 4>*>(to), means, {});
  }
  if (column == 0 && in.log_sum_exp != nullptr) {
    in.log_sum_exp[t.s.index_of(p, t.head(row), t.query(row))] =
        (all.total == 0 ? 0 : all.top * scale) + __logf(all.total);
  }
}

template <class P>
__device__ __forceinline__ typename P::partial* parts_of(const typename P::arrays& in,
                                                         const problem& p,
                                                         const typename P::tile& t, int row) {
  return in.scratch + (t.s.index_of(p, t.head(row), t.query(row)) * in.parts.value());
}

template <class P, class Score>
static __global__ void __launch_bounds__(32 * P::most_warps)
    decode_kernel(const __grid_constant__ typename P::arrays in, const __grid_constant__ problem p,
                  const __grid_constant__ Score score) {
  if constexpr (kernels::detail::compiles_wgmma || kernels::detail::compiles_mma_sync) {
    if (threadIdx.x == 0) wl::prefetch_maps(in.k, in.v);
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
    const int parts = in.parts.value();
    const int part = in.parts.remainder(blockIdx.x);
    const auto t = in.tiles.at(p, in.parts.quotient(blockIdx.x));
    if (t.count == 0) return;
    const mask<Score> seen(p, t.s, score);
    const float scale = seen.scale() * 1.44269504F;
    detail::decode_by_warp<P>(in, p, t, part, seen, scale);
    __syncthreads();  // Every warp's results are in place.

    auto* const of = &wl::dynamic_shared<typename P::of_warp>();
    const auto of_block = [&](int row) -> auto& { return of[row % 2].results.of_block[row / 2]; };
    detail::each_share<P>(t, 0, 1, [&](int row, int column) {
      const partial_share own =
          detail::merge_parts<4>(in.warps.value(), column, scale,
                                 [&](int warp) -> auto& { return of[warp].results.own[row]; });
      if (parts == 1) {
        detail::store_share<P>(in, p, t, row, column, own, seen.scale());
      } else if (in.scratch != nullptr) {
        own.store(detail::parts_of<P>(in, p, t, row)[part], column);
      } else {
        own.store(of_block(row), column);
      }
    });
    if (parts == 1 || in.scratch != nullptr) return;
    const wl::peers others(wl::this_cluster());
    detail::each_share<P>(t, part, parts, [&](int row, int column) {
      const partial_share all = detail::merge_parts<8>(
          parts, column, scale,
          [&](int block) -> auto& { return others.at(block, of_block(row)); });
      detail::store_share<P>(in, p, t, row, column, all, seen.scale());
    });
  }
}

/// `blockIdx.y` spreads a tile over several blocks.
template <class P>
static __global__ void __launch_bounds__(128)
    merge_kernel(const __grid_constant__ typename P::arrays in, const __grid_constant__ problem p,
                 float scale) {
  wl::allow_next_kernel();
  wl::wait_for_previous_kernel();
  const auto t = in.tiles.at(p, blockIdx.x);
  detail::each_share<P>(t, blockIdx.y, gridDim.y, [&](int row, int column) {
    const auto* const parts = detail::parts_of<P>(in, p, t, row);
    const partial_share all =
        detail::merge_parts<16>(in.parts.value(), column, scale * 1.44269504F,
                                [&](int part) -> auto& { return parts[part]; });
    detail::store_share<P>(in, p, t, row, column, all, scale);
  });
}

template <class P, class T, class Score>
static void decode(const call<T>& c, key_split split, void* scratch, const Score& score) {
  const typename P::arrays in{
      c.k.template source<typename P::piece, wl::read_only>(),
      c.v.template source<typename P::piece, wl::read_only>(),
      c.q,
      c.out,
      c.log_sum_exp,
      split.in_scratch ? static_cast<typename P::partial*>(scratch) : nullptr,
      decode_tiles<P::rows>(c.p),
      key_pieces(c.p),
      divisor(split.parts),
      divisor(split.warps),
      divisor(split.parts * split.warps)};
  const int64_t tiles = decode_tiles<P::rows>::count(c.p);
  wl::config launch = P::configure(c.stream, split.warps);
  wl::launch(launch.grid(tiles * split.parts).cluster(split.in_scratch ? 1 : split.parts),
             decode_kernel<P, Score>, in, c.p, score);
  if (!split.in_scratch) return;
  const int rows = (::std::min)(P::rows, c.p.queries * (c.p.heads / c.p.kv_heads));
  const dim3 grid(static_cast<unsigned>(tiles), wl::ceil_div(rows * P::head_size, 4 * 128));
  wl::launch(wl::config(c.stream).grid(grid).block(128).dependent(), merge_kernel<P>, in, c.p,
             changes_scores<Score> ? 1.0F : c.p.scale);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
