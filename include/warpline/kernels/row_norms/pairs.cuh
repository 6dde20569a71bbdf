// The arithmetic of the row kernels that read two matrices: a norm of their sum, and the gradients.
//
// With d for an element's distance from its row's centre, and g for its gradient times its weight,
// all of them need only some of the row's sums of d * d, d * g, d and g.
#pragma once

#include <warpline/kernels/row_norms/problem.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {

/// What a norm adds to its input first. `values` has the input's size, and `sum` gets the rounded
/// sum, which is what the norm then reads. `pitch` and `sum_pitch` count the elements from one row
/// to the next. `sum` may be `values` or the input.
template <class T>
struct residual {
  const T* values;
  int64_t pitch;
  T* sum;
  int64_t sum_pitch;
};

/// The matrices of a backward pass, each of `rows` x `columns`. `saved` is a norm's input, which
/// with a residual is the sum, or softmax's output. `d_out` is the gradient of the output, and
/// `d_in` gets that of the input. `d_sum`, unless it is null, is added to it: the gradient that
/// reaches a residual's sum by other ways. `d_in` may be any of the others. `saved_pitch`,
/// `d_out_pitch`, `d_in_pitch` and `d_sum_pitch` count the elements from one row to the next.
template <class T>
struct gradients {
  const T* saved;
  int64_t saved_pitch;
  const T* d_out;
  int64_t d_out_pitch;
  T* d_in;
  int64_t d_in_pitch;
  int64_t rows;
  int64_t columns;
  const T* d_sum = nullptr;
  int64_t d_sum_pitch = 0;
};

namespace detail {

enum class task : unsigned char { add_and_norm, norm_gradient, softmax_gradient };

/// `Centred` is true for LayerNorm.
template <task Task, bool Centred>
struct pair_op {
  static constexpr task does = Task;
  static constexpr bool centred = Centred;
  /// How many sums run down the columns: the gradients of the weight and of the bias.
  static constexpr int column_sums = Task != task::norm_gradient ? 0 : (Centred ? 2 : 1);
};

template <class T>
struct pitched {
  T* data;
  int64_t pitch;

  __device__ T* row(int64_t index) const { return data + (index * pitch); }
};

/// What a task does not use is null.
template <class T>
struct pair_job {
  pitched<const T> a, b, added;
  pitched<T> out, sum;
  int64_t rows;
  int64_t columns;
  const T* weight = nullptr;
  const T* bias = nullptr;
  float epsilon = 0;
  float* partial = nullptr;  // [column sum][block][column]
};

inline constexpr int pair_vectors = 2;

template <class T>
using pair_part = wl::row_part<T, pair_vectors>;

/// A thread's column sums, in the columns of a `pair_part<T>`.
template <class T>
using column_part = wl::row_part<float, pair_part<T>::size / 4>;

/// A thread's elements of one row of each input. Those outside the row are zeros.
template <class T>
struct operands {
  pair_part<T> a, b;

  __device__ __forceinline__ operands(const pair_job<T>& job, int64_t row, wl::row_share share)
      : a(wl::load_row<pair_vectors>(share, job.a.row(row), T{})),
        b(wl::load_row<pair_vectors>(share, job.b.row(row), T{})) {}

  /// The element that is normalised.
  template <class Op>
  __device__ __forceinline__ pair_part<T> input(Op) const {
    pair_part<T> x = a;
    if constexpr (Op::does == task::add_and_norm)
      x.assign([&](int i) { return a.as_float(i) + b.as_float(i); });
    return x;
  }
};

struct row_sums {
  float dd = 0, dg = 0, d = 0, g = 0;
};

/// Adds only the sums that `Op` needs, so that the compiler drops the others' shuffles.
template <class Op>
struct add_sums {
  static constexpr bool commutative = true;
  __device__ row_sums operator()(row_sums x, row_sums y) const {
    constexpr bool backward = Op::does != task::add_and_norm;
    return {Op::does != task::softmax_gradient ? x.dd + y.dd : 0, backward ? x.dg + y.dg : 0,
            Op::centred ? x.d + y.d : 0, Op::centred && backward ? x.g + y.g : 0};
  }
};

template <class Op, class T>
__device__ __forceinline__ float weighted(const pair_part<T>& d_out, const pair_part<T>& weight,
                                          int i) {
  if constexpr (Op::does == task::norm_gradient) return d_out.as_float(i) * weight.as_float(i);
  return d_out.as_float(i);
}

/// What a row's outputs need to know of the whole row.
template <class Op>
struct row_statistics {
  float centre = 0;
  float shift = 0;  // From the centre to the mean, which a float near the centre may not hold.
  float scale = 1;
  float mean_g = 0;
  float along = 0;  // The part of g that lies along the row.

  /// `each(use)` calls `use(operands, weights)` for all of the thread's columns. `across(value,
  /// op)` reduces over the threads of the row.
  template <class T, class Each, class Across>
  __device__ __forceinline__ row_statistics(const pair_job<T>& job, Each each, Across across) {
    const auto count = static_cast<float>(job.columns);
    if constexpr (Op::centred) {
      float total = 0;
      each([&](const operands<T>& own, const pair_part<T>& /*weight*/) {
        const auto x = own.input(Op{});
#pragma unroll
        for (int i = 0; i < x.size; ++i) total += x.as_float(i);
      });
      centre = __fdividef(across(total, wl::plus{}), count);
    }
    row_sums s;
    each([&](const operands<T>& own, const pair_part<T>& weight) {
      const auto x = own.input(Op{});
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        const float d = !Op::centred || x.holds(i) ? x.as_float(i) - centre : 0;
        const float g = detail::weighted<Op>(own.b, weight, i);
        s = add_sums<Op>{}(s, {d * d, d * g, d, g});
      }
    });
    s = across(s, add_sums<Op>{});
    if constexpr (Op::does == task::softmax_gradient) {
      along = s.dg;
    } else {
      if constexpr (Op::centred) {
        shift = __fdividef(s.d, count);
        mean_g = __fdividef(s.g, count);
      }
      // Rounding may leave a variance below zero. Unlike fmaxf, this keeps a NaN.
      const float variance = __fdividef(s.dd, count) - (shift * shift);
      scale = ::rsqrtf((variance < 0 ? 0 : variance) + job.epsilon);
      along = __fdividef(s.dg - (shift * s.g), count) * scale;
    }
  }

  __device__ float normalised(float x) const { return (x - centre - shift) * scale; }

  /// Writes the thread's columns of `row`.
  template <class T>
  __device__ __forceinline__ void write(const pair_job<T>& job, int64_t row, const operands<T>& own,
                                        const pair_part<T>& weight,
                                        const pair_part<T>& extra) const {
    auto x = own.input(Op{});
    if constexpr (Op::does == task::add_and_norm) wl::store_row(job.sum.row(row), x);
    x.assign([&](int i) {
      const float g = detail::weighted<Op>(own.b, weight, i);
      const float y = normalised(x.as_float(i));
      if constexpr (Op::does == task::add_and_norm) {
        return (y * weight.as_float(i)) + extra.as_float(i);
      } else if constexpr (Op::does == task::norm_gradient) {
        return ((g - mean_g - (y * along)) * scale) + extra.as_float(i);
      } else {
        return (y * (g - along)) + extra.as_float(i);
      }
    });
    wl::store_row(job.out.row(row), x);
  }

  /// Adds this row to column sum number `which`.
  template <class T>
  __device__ __forceinline__ void add_to(column_part<T>& sums, int which,
                                         const operands<T>& own) const {
    sums.assign([&](int i) {
      return sums[i] + (own.b.as_float(i) * (which == 0 ? normalised(own.a.as_float(i)) : 1));
    });
  }
};

/// The thread's columns of `array`, or zeros if that is null.
template <class T>
__device__ __forceinline__ pair_part<T> load_if_given(wl::row_share share, const T* array) {
  if (array == nullptr) share.length = 0;
  return wl::load_row<pair_vectors>(share, array, T{});
}

/// What is added to each output last: the bias, or the gradient of the sum.
template <class Op, class T>
__device__ __forceinline__ pair_part<T> load_extra(const pair_job<T>& job, int64_t row,
                                                   wl::row_share share) {
  if constexpr (Op::does != task::add_and_norm)
    return detail::load_if_given(share, job.added.row(row));
  return Op::centred ? detail::load_if_given(share, job.bias) : pair_part<T>{};
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
