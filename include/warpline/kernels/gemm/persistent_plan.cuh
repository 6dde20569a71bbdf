// The persistent method's tiles, roles and shared memory, and how its sums become pieces of C.
#pragma once

#include <warpline/kernels/gemm/addend.cuh>
#include <warpline/kernels/gemm/plan.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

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
  /// tile's first products. They are its last ones. 256 x 128 of a residual would spill.
  static constexpr bool has_room =
      teams == 2 && fragment::size <= 128 && Job::needs_few_registers &&
      !(is_residual<typename Job::ahead> && Rows == 256 && loop::width == 128);
  static constexpr int deferred = !has_room ? 0
                                  : sizeof(Out) == 2
                                      ? pieces
                                      : (sizeof(Out) == 4 && pieces % 2 == 0 ? pieces / 2 : 0);
  static constexpr int at_once = pieces - deferred;
  /// Once those pieces have left, their registers take a bias or a residual.
  static constexpr bool reads_ahead = at_once == 0 && is_given<typename Job::ahead>;
  using ahead = ::std::conditional_t<reads_ahead, addend<Job, own_rows, loop::width>, no_addend>;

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

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
