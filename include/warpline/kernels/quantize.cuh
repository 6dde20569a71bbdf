// Rounds a matrix to 8 bits, with a scale for each block, as `gemm::block_scales` takes them.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::quantize {

/// `in` and `out` are `rows` x `columns`, with addresses and pitches that are multiples of 16
/// bytes. `In` is float, half or bfloat16, and `Out` an fp8 type or `int8_t`.
template <class In, class Out>
struct problem {
  int rows, columns;
  const In* in;
  int64_t in_pitch;  ///< Elements from one row to the next.
  Out* out;
  int64_t out_pitch;  ///< The same for `out`.
};

namespace detail {

inline constexpr int side = 128;  // Of a block that shares a scale.
inline constexpr int lanes = 8;   // That hold its part of a row.
inline constexpr int threads = 256;
inline constexpr int rows_at_once = threads / lanes;

template <class Out>
inline constexpr float largest =
    ::std::is_same_v<Out, __nv_fp8_e4m3> ? 448.0F
                                         : (::std::is_same_v<Out, int8_t> ? 127.0F : 57344.0F);

/// A block takes 128 columns of `Turns` x 32 rows. With one turn each row has its own scale.
template <int Turns, class In, class Out>
static __global__ void __launch_bounds__(threads)
    kernel(const problem<In, Out> p, float* scales, int64_t scales_pitch, unsigned across) {
  wl::wait_for_previous_kernel();
  wl::allow_next_kernel();
  const auto holders = cg::tiled_partition<lanes>(cg::this_thread_block());
  const unsigned block_row = blockIdx.x / across;
  const unsigned block_column = blockIdx.x % across;
  const int column = static_cast<int>(block_column) * side;
  const int64_t first = (int64_t{block_row} * Turns * rows_at_once) + (threadIdx.x / lanes);

  wl::row_part<float, 4> x[Turns];
  float top = 1e-30F;  // Keeps the inverse of a scale finite.
#pragma unroll
  for (int turn = 0; turn < Turns; ++turn) {
    const int64_t row = first + (int64_t{turn} * rows_at_once);
    x[turn] = wl::load_row_as<float, 4>(holders, p.in + (row * p.in_pitch) + column,
                                        row < p.rows ? (::min)(p.columns - column, side) : 0, 0);
#pragma unroll
    for (int i = 0; i < x[turn].size; ++i) top = ::fmaxf(top, ::fabsf(x[turn][i]));
  }
  if constexpr (Turns == 1) {
    top = wl::reduce(holders, top, wl::maximum_number{});
  } else {
    top = wl::reduce(wl::block_team<threads / 32>(), top, wl::maximum_number{});
  }
  const float scale = __fdiv_rn(top, largest<Out>);
  if (Turns == 1 && holders.thread_rank() == 0 && first < p.rows)
    scales[(block_column * scales_pitch) + first] = scale;
  if (Turns > 1 && threadIdx.x == 0) scales[blockIdx.x] = scale;

  const float inverse = __frcp_rn(scale);
#pragma unroll
  for (int turn = 0; turn < Turns; ++turn) {
    x[turn].assign([&](int i) { return x[turn][i] * inverse; });
    wl::store_row(p.out + ((first + (int64_t{turn} * rows_at_once)) * p.out_pitch) + column,
                  x[turn]);
  }
}

template <class T>
wl::byte_span require_vectors(const char* name, const T* data, int rows, int columns,
                              int64_t pitch) {
  const wl::byte_span all = wl::require_matrix(name, data, rows, columns, pitch);
  wl::require(pitch % wl::vec<T>::size == 0, name, " has a pitch of ", pitch,
              " elements, but it must be a multiple of 16 bytes");
  wl::require(all.begin % 16 == 0, name, " must be aligned to 16 bytes");
  return all;
}

template <int Turns, class In, class Out>
static void run(const problem<In, Out>& p, float* scales, int64_t pitch, cudaStream_t stream) {
  static_assert(sizeof(In) == 2 ? wl::mma_traits<In>::exists : ::std::is_same_v<In, float>,
                "warpline: quantize reads float, half or bfloat16");
  static_assert(wl::mma_traits<Out>::has_narrow_sums || ::std::is_same_v<Out, int8_t>,
                "warpline: quantize writes an fp8 type or int8_t");
  const auto in = detail::require_vectors("in", p.in, p.rows, p.columns, p.in_pitch);
  const auto out = detail::require_vectors("out", p.out, p.rows, p.columns, p.out_pitch);
  const int64_t down = wl::ceil_div(p.rows, Turns * rows_at_once);
  const int across = wl::ceil_div(p.columns, side);
  wl::require_apart(in, out,
                    Turns == 1 ? wl::require_matrix("scales", scales, across, p.rows, pitch)
                               : wl::require_array("scales", scales, down * across));
  if (down * across == 0) return;
  wl::launch(wl::config(stream).grid(down * across).block(threads).dependent(),
             kernel<Turns, In, Out>, p, scales, pitch, static_cast<unsigned>(across));
}

}  // namespace detail

/// Each 1 x 128 elements get the scale that takes the largest of them to the largest `Out`, and are
/// divided by it. `scales` has a row for every 128 columns, with a value for each row of `in`.
template <class In, class Out>
static void activations(const problem<In, Out>& p, float* scales, int64_t scales_pitch,
                        cudaStream_t stream) {
  const wl::named_range range("warpline::quantize::activations");
  detail::run<1>(p, scales, scales_pitch, stream);
}

/// The same for each 128 x 128 elements. `scales` has a row for every 128 rows, with a value for
/// every 128 columns, and no gaps.
template <class In, class Out>
static void weights(const problem<In, Out>& p, float* scales, cudaStream_t stream) {
  const wl::named_range range("warpline::quantize::weights");
  detail::run<detail::side / detail::rows_at_once>(p, scales, 0, stream);
}

}  // namespace kernels::quantize
WARPLINE_END
