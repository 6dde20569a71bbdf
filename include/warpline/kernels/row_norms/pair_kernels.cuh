// The row kernels that read two matrices, and their launch.
//
// The gradients of the weight and the bias are sums down the columns. Each block takes many rows
// and writes its own sums to the scratch. A second kernel adds those, in a fixed order.
#pragma once

#include <warpline/kernels/row_norms/pairs.cuh>
#include <warpline/kernels/row_norms/short_rows.cuh>

WARPLINE_BEGIN
namespace kernels::row_norms {
namespace detail {

inline constexpr int narrow_threads = 256;  // Of a block whose rows have a warp or less.

template <class T>
__device__ __forceinline__ float* own_sums(const pair_job<T>& job, int which) {
  return job.partial + (((int64_t{which} * gridDim.x) + blockIdx.x) * job.columns);
}

/// Adds up the sums of the threads along y, and writes the block's.
template <class T>
__device__ __forceinline__ void write_sums(float* out, const column_part<T>& sums, int columns) {
  if (blockDim.y == 1) return wl::store_row(out, sums);
  alignas(16) __shared__ float each[narrow_threads * pair_part<T>::size];
  const auto block = cg::this_thread_block();
  wl::store_row(each + (threadIdx.y * columns), sums);
  block.sync();  // A thread reads what others wrote.
  for (int column = static_cast<int>(block.thread_rank()); column < columns;
       column += narrow_threads) {
    float total = 0;
    for (unsigned y = 0; y < blockDim.y; ++y) total += each[(y * columns) + column];
    out[column] = total;
  }
  block.sync();  // The next call overwrites what was read.
}

/// The threads along x hold a row in their registers. Those along y take different rows.
/// `Whole` says that every row of every array is whole vectors.
template <class T, class Op, bool Whole>
__global__ void __launch_bounds__(max_threads, Op::column_sums > 0 || !Whole ? 1 : 2)
    short_pairs(const pair_job<T> job) {
  constexpr int n = wl::vec<T>::size;
  const int lanes = static_cast<int>(blockDim.x);
  const int columns = static_cast<int>(job.columns);
  const wl::row_share all{static_cast<int>(threadIdx.x) * n, lanes * n, columns, n, Whole};
  const auto share_of = [&](int64_t row) {
    return wl::row_share{all.first, all.stride, row < job.rows ? columns : 0, n, Whole};
  };
  wl::wait_for_previous_kernel();
  wl::allow_next_kernel();
  int64_t row = (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
  operands<T> own(job, row, share_of(row));
  const auto finish = [&](const pair_part<T>& weight, const pair_part<T>& extra) {
    const row_statistics<Op> s(
        job, [&](auto use) { use(own, weight); },
        [&](auto value, auto op) { return detail::merge_across(lanes, value, op); });
    s.write(job, row, own, weight, extra);
    return s;
  };

  if constexpr (Op::column_sums == 0) {
    finish(detail::load_if_given(all, job.weight), detail::load_extra<Op>(job, row, own.a.share));
  } else {
    column_part<T> sums[Op::column_sums]{};
    for (const int64_t step = int64_t{gridDim.x} * blockDim.y; row < job.rows; row += step) {
      // Outside the loop, the compiler would widen the weights to floats, and spill.
      const auto weight = detail::load_if_given(all, job.weight);
      const auto extra = detail::load_extra<Op>(job, row, all);
      // The next row is on its way while the threads wait for each other.
      const operands<T> next(job, row + step, share_of(row + step));
      const auto s = finish(weight, extra);
#pragma unroll
      for (int which = 0; which < Op::column_sums; ++which) s.add_to(sums[which], which, own);
      own = next;
    }
#pragma unroll
    for (int which = 0; which < Op::column_sums; ++which) {
      sums[which].share = all;
      detail::write_sums<T>(detail::own_sums(job, which), sums[which], columns);
    }
  }
}

/// A block loops over a row once for each reduction, and once more to write it. Its column sums
/// stay in the scratch, where each thread touches only its own.
template <class T, class Op, bool Whole>
__global__ void __launch_bounds__(max_threads, Whole ? 2 : 1) long_pairs(const pair_job<T> job) {
  constexpr int n = wl::vec<T>::size;
  const int columns = static_cast<int>(job.columns);
  const auto block = cg::this_thread_block();
  wl::wait_for_previous_kernel();
  wl::allow_next_kernel();
  for (int64_t row = blockIdx.x; row < job.rows; row += gridDim.x) {
    const auto each = [&](auto use) {
      for (int first = static_cast<int>(threadIdx.x) * n; first < columns;
           first += max_threads * pair_part<T>::size) {
        const wl::row_share share{first, max_threads * n, columns, n, Whole};
        use(operands<T>(job, row, share), detail::load_if_given(share, job.weight));
      }
    };
    const row_statistics<Op> s(job, each,
                               [&](auto value, auto op) { return wl::reduce(block, value, op); });
    each([&](const operands<T>& own, const pair_part<T>& weight) {
      s.write(job, row, own, weight, detail::load_extra<Op>(job, row, own.a.share));
#pragma unroll
      for (int which = 0; which < Op::column_sums; ++which) {
        float* const stored = detail::own_sums(job, which);
        wl::row_share earlier = own.a.share;
        if (row == blockIdx.x) earlier.length = 0;
        auto sums = wl::load_row<pair_part<T>::size / 4>(earlier, stored, 0.0F);
        s.add_to(sums, which, own);
        sums.share = own.a.share;
        wl::store_row(stored, sums);
      }
    });
  }
}

/// A block of 32 x 32 threads adds the `blocks` partial sums of 32 columns.
template <class T>
__global__ void __launch_bounds__(1024)
    add_column_sums(const float* partial, int64_t blocks, int64_t columns, T* d_weight, T* d_bias) {
  __shared__ float each[32][33];
  const auto block = cg::this_thread_block();
  const int64_t first = int64_t{blockIdx.x} * 32;
  wl::wait_for_previous_kernel();
  wl::allow_next_kernel();
  float total = 0;
  if (first + threadIdx.x < columns) {
    const float* const column = partial + (blockIdx.y * blocks * columns) + first + threadIdx.x;
#pragma unroll 8
    for (int64_t b = threadIdx.y; b < blocks; b += 32) total += column[b * columns];
  }
  each[threadIdx.x][threadIdx.y] = total;
  block.sync();  // Each warp now takes one column.
  total = wl::reduce(cg::tiled_partition<32>(block), each[threadIdx.y][threadIdx.x], wl::plus{});
  if (threadIdx.x == 0 && first + threadIdx.y < columns)
    (blockIdx.y == 0 ? d_weight : d_bias)[first + threadIdx.y] = wl::convert<T>(total);
}

/// Who holds a row, and how many blocks share the rows where there are column sums.
template <class T>
struct pair_plan {
  bool is_long;
  int lanes;
  int rows_at_once;
  int64_t groups;  // Of that many rows.

  pair_plan(int64_t rows, int64_t columns) : is_long(columns > max_threads * pair_part<T>::size) {
    wl::require(rows >= 0 && columns >= 0 && columns <= 1 << 30, "there are ", rows, " rows and ",
                columns, " columns; neither may be negative, nor the columns more than 2^30");
    const int needed = wl::ceil_div(static_cast<int>(columns), pair_part<T>::size);
    lanes = is_long ? max_threads : detail::lanes_for(needed);
    rows_at_once = lanes <= 32 ? narrow_threads / lanes : 1;
    groups = wl::ceil_div(rows, rows_at_once);
  }

  /// As many as the registers let run at once.
  int64_t summing_blocks() const {
    const int on_each_sm = is_long ? 2 : max_threads / (lanes * rows_at_once);
    return (::std::min)(groups, int64_t{wl::facts().sms} * on_each_sm);
  }
};

/// Checks the arguments and queues the kernel. Nothing may overlap the `others` that are written.
template <class Op, class T, class... Spans>
void run_pairs(const pair_job<T>& job, const ::std::array<const char*, 3>& names,
               cudaStream_t stream, const Spans&... others) {
  const pair_plan<T> plan(job.rows, job.columns);
  wl::require(job.epsilon >= 0, "epsilon is ", job.epsilon, "; it must be 0 or more");
  constexpr int n = wl::vec<T>::size;
  bool whole = job.columns % n == 0 && wl::row_skew(job.weight) == 0 && wl::row_skew(job.bias) == 0;
  const auto span = [&](const char* name, auto m, bool used) {
    whole = whole && (!used || (wl::row_skew(m.data) == 0 && m.pitch % n == 0));
    return wl::require_matrix(name, m.data, job.rows, used ? job.columns : 0, used ? m.pitch : 0);
  };
  constexpr bool adds = Op::does == task::add_and_norm;
  const auto out = span(names[2], job.out, true);
  const auto sum = span("sum", job.sum, adds);
  wl::require_apart(out, sum, others...);
  const auto require_input = [&](const char* name, pitched<const T> m, bool used) {
    const auto in = span(name, m, used);
    if (m.data != job.out.data || m.pitch != job.out.pitch) wl::require_apart(in, out);
    if (m.data != job.sum.data || m.pitch != job.sum.pitch) wl::require_apart(in, sum);
    (wl::require_apart(in, others), ...);
  };
  require_input(names[0], job.a, true);
  require_input(names[1], job.b, true);
  require_input("d_sum", job.added, job.added.data != nullptr);
  const int64_t weights = Op::does != task::softmax_gradient ? job.columns : 0;
  wl::require_apart(wl::require_array("weight", job.weight, weights), out, sum, others...);
  wl::require_apart(wl::require_array("bias", job.bias, adds && Op::centred ? weights : 0), out,
                    sum);
  if (job.rows == 0 || job.columns == 0) return;

  const auto by_registers = whole ? short_pairs<T, Op, true> : short_pairs<T, Op, false>;
  const auto by_loops = whole ? long_pairs<T, Op, true> : long_pairs<T, Op, false>;
  wl::launch(wl::config(stream)
                 .grid(Op::column_sums > 0 ? plan.summing_blocks() : plan.groups)
                 .block(dim3(plan.lanes, plan.rows_at_once))
                 .dependent(),
             plan.is_long ? by_loops : by_registers, job);
}

template <bool Centred, class T>
void add_and_norm(const matrices<T>& m, const residual<T>& r, const T* weight, const T* bias,
                  float epsilon, cudaStream_t stream) {
  const pair_job<T> job{{m.in, m.in_pitch},
                        {r.values, r.pitch},
                        {},
                        {m.out, m.out_pitch},
                        {r.sum, r.sum_pitch},
                        m.rows,
                        m.columns,
                        weight,
                        bias,
                        epsilon};
  detail::run_pairs<pair_op<task::add_and_norm, Centred>>(job, {"in", "the residual", "out"},
                                                          stream);
}

template <class T>
pair_job<T> job_of(const gradients<T>& d) {
  const pitched<const T> added{d.d_sum, d.d_sum != nullptr ? d.d_sum_pitch : 0};
  return {{d.saved, d.saved_pitch},
          {d.d_out, d.d_out_pitch},
          added,
          {d.d_in, d.d_in_pitch},
          {},
          d.rows,
          d.columns};
}

template <class T>
size_t column_sum_bytes(int64_t rows, int64_t columns) {
  return static_cast<size_t>(2 * pair_plan<T>(rows, columns).summing_blocks() * columns) *
         sizeof(float);
}

template <bool Centred, class T>
void norm_gradient(const gradients<T>& d, const T* weight, float epsilon, T* d_weight, T* d_bias,
                   void* scratch, size_t scratch_size, cudaStream_t stream) {
  using op = pair_op<task::norm_gradient, Centred>;
  pair_job<T> job = detail::job_of(d);
  job.weight = weight;
  job.epsilon = epsilon;
  job.partial = static_cast<float*>(scratch);
  const auto room =
      wl::require_scratch(scratch, scratch_size, detail::column_sum_bytes<T>(d.rows, d.columns));
  detail::run_pairs<op>(job, {"saved", "d_out", "d_in"}, stream, room,
                        wl::require_array("d_weight", d_weight, d.columns),
                        wl::require_array("d_bias", d_bias, Centred ? d.columns : 0));
  if (d.columns == 0) return;
  const dim3 grid(static_cast<unsigned>(wl::ceil_div(d.columns, 32)), op::column_sums);
  wl::launch(wl::config(stream).grid(grid).block(dim3(32, 32)).dependent(), add_column_sums<T>,
             job.partial, pair_plan<T>(d.rows, d.columns).summing_blocks(), d.columns, d_weight,
             d_bias);
}

}  // namespace detail
}  // namespace kernels::row_norms
WARPLINE_END
