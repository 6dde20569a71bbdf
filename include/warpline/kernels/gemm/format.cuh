// The options that say how A and B are stored and summed, and the types that follow from them.
#pragma once

#include <warpline/kernels/gemm/problem.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// The `values` in device memory that multiply an operand. Get it from `per_tensor` or `per_row`.
struct scale {
  const float* values;
  int step;        ///< Elements from one row's value to the next: 0 or 1.
  int64_t stride;  ///< Elements from one batch's values to the next, or for B from one group's.
};

/// One value for the whole operand.
inline scale per_tensor(const float* value, int64_t stride = 0) { return {value, 0, stride}; }
/// One value for each row of the operand. Those of B are the columns of C.
inline scale per_row(const float* values, int64_t stride = 0) { return {values, 1, stride}; }

/// Option: each sum is multiplied by its scales of `a` and `b`. The gated form also has `up`.
struct scales {
  scale a;
  scale b;
  scale up = {};
};

/// Option for the 8-bit types: A has a scale for each 1 x 128 elements, and B for each 128 x 128,
/// as `kernels::quantize` writes them. Those of the next batch or group follow without a gap.
struct block_scales {
  const float* a;             ///< A row for every 128 of K, with a value for each row of A.
  int64_t a_pitch;            ///< Elements from one such row to the next. It is a multiple of 4.
  const float* b;             ///< A row for every 128 rows of B, with a value for every 128 of K.
  const float* up = nullptr;  ///< The same for the gated form's second matrix.
};

/// Option: B has 2:4 sparsity. The problem's `b` is its values, and `pattern` their places, as
/// `kernels::sparsity` writes them. The next batch's or group's pattern follows without a gap.
struct sparse {
  const unsigned* pattern;
  const unsigned* up = nullptr;  ///< The same for the gated form's second matrix.
};

/// Option for fp8: the tensor cores keep the whole sum. That is faster, and loses more bits.
struct fast_sums {};

namespace detail {

/// Stands for an option that was not given. As an epilogue it changes nothing.
struct none {
  template <class Value, class Position>
  __device__ __forceinline__ Value operator()(Value x, Position) const {
    return x;
  }
};

template <class Option>
inline constexpr bool is_given = !::std::is_same_v<Option, none>;

/// Those of the options above that a call has.
template <class Scales = none, class Sparse = none, bool Fast = false>
struct format {
  Scales scaling;
  Sparse sparsity;
};

template <class Option>
inline constexpr bool is_format = is_among_types<Option, scales, block_scales, sparse, fast_sums>;

template <class Scales, class Sparse, bool Fast, class Option>
auto with_format(format<Scales, Sparse, Fast> f, [[maybe_unused]] const Option& option) {
  if constexpr (::std::is_same_v<Option, fast_sums>) {
    return format<Scales, Sparse, true>{f.scaling, f.sparsity};
  } else if constexpr (::std::is_same_v<Option, sparse>) {
    static_assert(!is_given<Sparse>, "warpline: gemm takes the option sparse once");
    return format<Scales, sparse, Fast>{f.scaling, option};
  } else {
    static_assert(!is_given<Scales>, "warpline: gemm takes one option of scales and block_scales");
    return format<Option, Sparse, Fast>{option, f.sparsity};
  }
}

template <class Problem, class Format>
struct parts_of;
template <class T, class Out, order AOrder, order BOrder, class B, class Scales, class Sparse,
          bool Fast>
struct parts_of<problem<T, Out, AOrder, BOrder, B>, format<Scales, Sparse, Fast>> {
  using traits = wl::mma_traits<T, B>;
  static constexpr order a_order = AOrder;
  static constexpr order b_order = BOrder;
  static constexpr bool is_sparse = is_given<Sparse>;
  static constexpr bool has_scales = ::std::is_same_v<Scales, scales>;
  static constexpr bool has_block_scales = ::std::is_same_v<Scales, block_scales>;
  static constexpr bool promotes = has_block_scales || (traits::has_narrow_sums && !Fast);
  static constexpr bool is_double = sizeof(T) == 8;

  using in = T;
  using b_in = B;
  using sum = ::std::conditional_t<promotes, float, typename traits::sum>;
  using value = value_for<Out>;  // Of alpha, beta and the epilogues.
  using out = Out;

  /// How much of K a stage holds: 128 bytes, one row of the widest swizzle.
  static constexpr int depth = 128 / sizeof(T);
  /// A split tile has a loop for each multiple of this many rows.
  static constexpr int row_step = sizeof(T) == 2 && !is_sparse ? 8 : 16;

  static_assert(traits::exists,
                "warpline: gemm multiplies half, bfloat16, wl::tf32, double, fp8 by fp8, or 8-bit "
                "integers; pass floats as wl::as_tf32(array)");
  static_assert(is_double ? ::std::is_same_v<Out, double>
                          : ::std::is_same_v<Out, float> || ::std::is_same_v<Out, sum> ||
                                (sizeof(Out) <= 2 && wl::mma_traits<Out>::exists),
                "warpline: gemm's C is float, half, bfloat16 or an 8-bit type; or int for integers "
                "without block_scales; or double, and only that, for doubles");
  static_assert(traits::any_order || (AOrder == order::k_major && BOrder == order::k_major),
                "warpline: tf32 and 8-bit operands are k_major; use kernels::transpose first");
  static_assert(!is_sparse || (traits::has_sparse && BOrder == order::k_major),
                "warpline: a sparse B is k_major, and holds half, bfloat16 or an 8-bit type");
  static_assert(!has_block_scales || (sizeof(T) == 1 && !Fast),
                "warpline: block_scales are for the 8-bit types, and always promote their sums");
  static_assert(!Fast || traits::has_narrow_sums, "warpline: fast_sums is for fp8");
  static_assert(!has_scales || !::std::is_same_v<Out, int>,
                "warpline: scales need a C that is not int");
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
