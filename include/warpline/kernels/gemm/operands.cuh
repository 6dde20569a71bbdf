// The main loop's side of every method: the tiles of A and B, their loads, and their views.
#pragma once

#include <warpline/kernels/detail/targets.cuh>
#include <warpline/kernels/gemm/side_inputs.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The widest swizzle that divides a row of this many bytes.
__host__ __device__ constexpr int swizzle_for(size_t bytes) {
  return bytes % 128 == 0 ? 128 : (bytes % 64 == 0 ? 64 : 32);
}

/// `Rows` of A or B in either order. A stage has `Stored` elements of each.
template <class T, order Order, int Rows, int Stored, bool Many, class... Options>
struct operand {
  static constexpr int depth = Stored;
  static constexpr bool along_k = Order == order::k_major;
  static_assert(along_k || Rows % 16 == 0,
                "warpline: a tile has a multiple of 16 rows of an mn_major operand");
  static constexpr int swizzle = detail::swizzle_for((along_k ? depth : Rows) * sizeof(T));
  using array = tiling<T, swizzle, along_k ? Rows : depth, along_k ? depth : Rows, Many>;
  using tile = typename array::tile;
  using source = wl::source<tile, wl::read_only, Options...>;

  static source describe(const T* data, int rows, int k, int64_t pitch, repeated many,
                         [[maybe_unused]] wl::slicing cut) {
    const auto shape = array::shape(along_k ? rows : k, along_k ? k : rows, pitch, many);
    if constexpr ((::std::is_same_v<Options, wl::sliced> || ...)) {
      if (!along_k) cut.rows = 0;  // The tile's rows are K.
      return wl::make_source<tile, wl::read_only, Options...>(data, shape, cut);
    } else {
      return wl::make_source<tile, wl::read_only, Options...>(data, shape);
    }
  }

  __device__ static auto at(int matrix, int row, int step) {
    return along_k ? array::at(matrix, row, step * depth) : array::at(matrix, step * depth, row);
  }

  /// `Count` rows from `row`, over `Depth` of K from `k`, of `Tiles` tiles that lie back to back.
  /// In either order those are the same bytes as one tile of all their rows.
  template <int Count, int Depth, int Tiles = 1>
  __device__ __forceinline__ static auto view(const tile& first, int row, int k) {
    using whole = typename tiling<T, swizzle, along_k ? Tiles * Rows : depth,
                                  along_k ? depth : Tiles * Rows, false>::tile;
    if constexpr (along_k) {
      return wl::submatrix<Count, Depth>(reinterpret_cast<const whole&>(first), row, k);
    } else {
      return wl::transposed(
          wl::submatrix<Depth, Count>(reinterpret_cast<const whole&>(first), k, row));
    }
  }

  /// Loads the tiles of some rows, step after step.
  struct reader {
    const source& in;
    int matrix;
    int row;
    wl::cursor<tile, wl::read_only, Options...> next;  // Saves cp.async the work of an address.

    __device__ reader(const source& from, int own_matrix, int own_row, int step)
        : in(from), matrix(own_matrix), row(own_row), next(in, at(matrix, row, step)) {}

    template <class Slot, class Member>
    __device__ __forceinline__ void load(Slot& slot, Member to, [[maybe_unused]] int step,
                                         wl::cache_hint hint) {
      if constexpr (along_k) {
        slot.load(to, next, hint);
      } else {
        slot.load(to, in, at(matrix, row, step), hint);
      }
    }
  };
};

/// What a block needs of A and B for `Rows` x `Columns` of sums. `AOption` and `BOption` are for
/// their sources.
template <class Job, int Rows, int Columns, class AOption = wl::read_only, class BOption = AOption>
struct operands {
  /// The columns of C that the sums become. In the gated form, the right half is the second
  /// product's.
  static constexpr int width = Columns / Job::weights;
  using left = operand<typename Job::in, Job::a_order, Rows, Job::depth, Job::is_batched, AOption>;
  using right = operand<typename Job::b_in, Job::b_order, width,
                        Job::depth / (Job::is_sparse ? 2 : 1), Job::has_many, BOption>;

  using side_option =
      ::std::conditional_t<::std::is_same_v<AOption, wl::via_cp_async>, AOption, wl::read_only>;
  using patterns =
      ::std::conditional_t<Job::is_sparse, pattern_input<Job, width, side_option>, no_input<0>>;
  using scalings = ::std::conditional_t<Job::has_block_scales,
                                        scales_input<Job, Rows, width, side_option>, no_input<1>>;

  struct plain_stage {
    typename left::tile a;
    typename right::tile b;
  };
  struct gated_stage : plain_stage {
    typename right::tile up;
  };
  /// It is aligned for the widest swizzle, since a piece of C may leave through its first bytes.
  struct alignas(1024) stage : ::std::conditional_t<Job::is_gated, gated_stage, plain_stage>,
                               patterns::stage,
                               scalings::stage {};

  struct sources : patterns, scalings {
    typename left::source a;
    typename right::source b[Job::weights];
  };

  static sources describe(const Job& job, wl::slicing of_a = {}, wl::slicing of_b = {}) {
    const auto& p = job.p;
    sources in;
    in.a = left::describe(p.a, p.m, p.k, p.a_pitch, job.each_a(), of_a);
    in.b[0] = right::describe(p.b, p.n, job.b_columns(), p.b_pitch, job.each_b(), of_b);
    if constexpr (Job::is_gated)
      in.b[1] = right::describe(job.gate.up, p.n, job.b_columns(), p.b_pitch, job.each_b(), of_b);
    in.patterns::describe(job);
    in.scalings::describe(job);
    return in;
  }

  /// For the loads of B. Where it is read only `once`, its lines should not push those of A out.
  __device__ static wl::cache_hint hint_for_b(bool once) {
    return once ? wl::cache_hint::evict_first() : wl::cache_hint::evict_unchanged();
  }

  /// Starts bringing B into L2 for some `steps` of a tile. B is most often a model's weights,
  /// which are in memory, while the kernel before is still making A.
  template <class Group>
  __device__ static void prefetch(const Group& group, const sources& in, wl::matrix_tile tile,
                                  wl::step_range steps) {
#pragma unroll 1
    for (int step = steps.first; step < steps.first + steps.count; ++step) {
      for (const auto& b : in.b) wl::prefetch(group, b, right::at(tile.matrix, tile.column, step));
    }
  }

  /// Fills the stages of one tile of C, in order from step `first`.
  class loader {
   public:
    __device__ loader(const sources& in, wl::matrix_tile tile, int first)
        : in_(in),
          tile_(tile),
          a_(in.a, tile.matrix, tile.row, first),
          b_(in.b[0], tile.matrix, tile.column, first),
          up_(in.b[Job::weights - 1], tile.matrix, tile.column, first) {}

    template <class Slot>
    __device__ __forceinline__ void fill(Slot&& slot, int step, wl::cache_hint of_b = {}) {
      b_.load(slot, &stage::b, step, of_b);
      if constexpr (Job::is_gated) up_.load(slot, &stage::up, step, of_b);
      a_.load(slot, &stage::a, step, {});
      in_.patterns::load(slot, tile_, step, of_b);
      in_.scalings::load(slot, tile_, step);
    }

    /// Calls `body`, compiled apart for each way in which the sources may be shared. A test at
    /// every load would make the producer slower than the products of a small tile.
    template <class Body>
    __device__ __forceinline__ void knowing_sharing(Body body) const {
      // NOLINTBEGIN(bugprone-branch-clone)
      const bool alike = up_.next.is_multicast() == b_.next.is_multicast();
      __builtin_assume(alike);
      const auto knowing_b = [&] {
        if (b_.next.is_multicast()) {
          body();
        } else {
          body();
        }
      };
      if (a_.next.is_multicast()) {
        knowing_b();
      } else {
        knowing_b();
      }
      // NOLINTEND(bugprone-branch-clone)
    }

   private:
    const sources& in_;
    wl::matrix_tile tile_;
    typename left::reader a_;
    typename right::reader b_;
    typename right::reader up_;
  };

  /// `Count` x `Depth` of the stage's A, from (row, k).
  template <int Count, int Depth>
  __device__ __forceinline__ static auto of_a(const stage& s, int row, int k = 0) {
    return left::template view<Count, Depth>(s.a, row, k);
  }
  /// The same of its B, which in the gated form goes on into the second matrix.
  template <int Count, int Depth>
  __device__ __forceinline__ static auto of_b(const stage& s, int row, int k = 0) {
    return right::template view<Count, Depth, Job::weights>(s.b, row, k);
  }
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
