// What some formats bring into a stage beside A and B: a sparse B's pattern, and the scales of
// blocks.
#pragma once

#include <warpline/kernels/gemm/job.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// An array of matrices as tiles of `Rows` x `Columns`. It has rank 3 if there can be `Many`.
template <class T, int Swizzle, int Rows, int Columns, bool Many>
struct tiling {
  using tile = ::std::conditional_t<Many, wl::swizzled_tile<T, Swizzle, 1, Rows, Columns>,
                                    wl::swizzled_tile<T, Swizzle, Rows, Columns>>;

  static wl::shape<tile::rank> shape(int rows, int columns, int64_t pitch, repeated many) {
    if constexpr (Many) {
      return {{many.count, rows, columns}, {many.stride, pitch}};
    } else {
      return {{rows, columns}, {pitch}};
    }
  }

  __device__ static wl::coord<tile::rank> at([[maybe_unused]] int matrix, int row, int column) {
    if constexpr (Many) {
      return {matrix, row, column};
    } else {
      return {row, column};
    }
  }
};

/// The pattern of `Width` rows of B, and in the gated form of the second matrix right after it.
template <class Job, int Width, class Option>
struct pattern_input {
  static constexpr int words = Job::depth / 2;
  using array = tiling<unsigned, 0, Width / 16, words, Job::has_many>;
  using tile = typename array::tile;

  struct first {
    tile pattern;
  };
  struct second : first {
    tile up_pattern;
  };
  using stage = ::std::conditional_t<Job::is_gated, second, first>;

  wl::source<tile, wl::read_only, Option> from[Job::weights];

  void describe(const Job& job) {
    const side_array size = job.pattern_size();
    const auto shape = array::shape(size.rows, size.columns, size.pitch, size.many);
    const sparse& given = job.stored.sparsity;
    for (int i = 0; i < Job::weights; ++i)
      from[i] =
          wl::make_source<tile, wl::read_only, Option>(i == 0 ? given.pattern : given.up, shape);
  }

  template <class Slot>
  __device__ __forceinline__ void load(Slot& slot, wl::matrix_tile at, int step,
                                       wl::cache_hint hint) const {
    const auto corner = array::at(at.matrix, at.column / 16, step * words);
    slot.load(&first::pattern, from[0], corner, hint);
    if constexpr (Job::is_gated) slot.load(&second::up_pattern, from[1], corner, hint);
  }

  __device__ __forceinline__ static const auto& whole(const stage& s) {
    return reinterpret_cast<const wl::pattern_tile<Job::weights * Width, Job::depth>&>(s);
  }
};

/// The scales of `Rows` of A and of `Width` rows of B. A copy moves 16 bytes at a time, so the ones
/// that are needed may lie up to 3 floats into what it brings.
template <class Job, int Rows, int Width, class Option>
struct scales_input {
  static_assert(
      (Width % 128 == 0 || 128 % Width == 0) && (Rows < 256 || !Job::is_grouped),
      "warpline: with block_scales, a tile has 32, 64, 128 or 256 columns, and with groups "
      "fewer than 256 rows");
  static constexpr int blocks = (Width + 127) / 128;  // Of each matrix.
  using a_array = tiling<float, 0, 1, Job::is_grouped ? Rows + 4 : Rows, Job::is_batched>;
  using a_tile = typename a_array::tile;
  using b_tile = wl::tile<float, 1, 4>;  // All of B's scales count as one row.

  struct stage {
    a_tile a_scales;
    b_tile b_scales;
    b_tile more_scales;  // Of the tile's right half, where those differ.
  };
  static constexpr bool has_more = Job::weights * blocks == 2;

  wl::source<a_tile, wl::read_only, Option> a;
  wl::source<b_tile, wl::read_only, Option> b[Job::weights];
  int per_row;  // Of B's scales.
  int per_matrix;

  void describe(const Job& job) {
    const block_scales& given = job.stored.scaling;
    const side_array of_a = job.a_scales_size();
    const side_array of_b = job.b_scales_size();
    a = wl::make_source<a_tile, wl::read_only, Option>(
        given.a, a_array::shape(of_a.rows, of_a.columns, of_a.pitch, of_a.many));
    for (int i = 0; i < Job::weights; ++i) {
      b[i] = wl::make_source<b_tile, wl::read_only, Option>(i == 0 ? given.b : given.up, 1,
                                                            of_b.elements(), of_b.elements());
    }
    per_row = of_b.columns;
    per_matrix = static_cast<int>(of_b.many.stride);
  }

  /// The index of a tile's scale of B, or that of its right `half`.
  __device__ __forceinline__ int index(wl::matrix_tile at, int step, int half) const {
    return (at.matrix * per_matrix) + (((at.column >> 7) + (half * (blocks - 1))) * per_row) + step;
  }

  template <class Slot>
  __device__ __forceinline__ void load(Slot& slot, wl::matrix_tile at, int step) const {
    slot.load(&stage::a_scales, a, a_array::at(at.matrix, step, at.row & ~3));
    slot.load(&stage::b_scales, b[0], {0, index(at, step, 0) & ~3});
    if constexpr (has_more)
      slot.load(&stage::more_scales, b[Job::weights - 1], {0, index(at, step, 1) & ~3});
  }

  /// The scale of the sum at (row, column) of the tile.
  __device__ __forceinline__ float of(const stage& s, wl::matrix_tile at, int step, int row,
                                      int column) const {
    const float of_b = has_more && column >= Job::weights * Width / 2
                           ? s.more_scales(0, index(at, step, 1) & 3)
                           : s.b_scales(0, index(at, step, 0) & 3);
    return s.a_scales.data()[row + (Job::is_grouped ? at.row & 3 : 0)] * of_b;
  }
};

/// Stands for an input that a job lacks. `Which` keeps two of them apart as bases.
template <int Which>
struct no_input {
  struct stage {};

  template <class Job>
  void describe(const Job&) {}
  template <class... Arguments>
  __device__ __forceinline__ void load(const Arguments&...) const {}
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
