// The rotary position embedding, from any strides to [batch, row, head, size].
#ifndef BINDING_ROTARY_CU
#define BINDING_ROTARY_CU

#include <algorithm>

#include "binding.cuh"

namespace rotary {

namespace wl = warpline;

struct strides {
  int64_t batch, head, row;
};

struct sizes {
  int heads, rows, size;
};

/// A block takes a token. A thread takes `Run` elements of a head, and their partners in its other
/// half.
template <class T, int Run>
__global__ void kernel(const T* x, strides step, const T* cos, const T* sin, int64_t angle_stride,
                       T* out, sizes s, bool transposed) {
  struct alignas(Run * sizeof(T)) piece {
    T at[Run];
  };
  wl::wait_for_previous_kernel();
  wl::allow_next_kernel();
  const int half = s.size / 2;
  const int64_t batch = blockIdx.x / s.rows;
  const int64_t row = blockIdx.x % s.rows;
  const int column = static_cast<int>(threadIdx.x) * Run;
  const auto halves = [&](const T* head) {
    return cuda::std::array<piece, 2>{{*reinterpret_cast<const piece*>(head + column),
                                       *reinterpret_cast<const piece*>(head + half + column)}};
  };
  const auto c = halves(cos + (batch * angle_stride) + (row * s.size));
  const auto z = halves(sin + (batch * angle_stride) + (row * s.size));
  const T* const token = x + (batch * step.batch) + (row * step.row);
  for (auto head = static_cast<int>(threadIdx.y); head < s.heads;
       head += static_cast<int>(blockDim.y)) {
    const auto in = halves(token + (head * step.head));
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      piece result;
#pragma unroll
      for (int i = 0; i < Run; ++i) {
        const auto at = [i](const piece& p) { return wl::convert<float>(p.at[i]); };
        const float across = transposed ? -at(z[1 - side]) : at(z[side]);
        result.at[i] = wl::convert<T>((at(in[side]) * at(c[side])) +
                                      (at(in[1 - side]) * (side == 0 ? -across : across)));
      }
      T* const to =
          out + (((int64_t{blockIdx.x} * s.heads) + head) * s.size) + (side * half) + column;
      *reinterpret_cast<piece*>(to) = result;
    }
  }
}

}  // namespace rotary

BINDING warpline_rotary(int device, cudaStream_t stream, int dtype, const void* x,
                        int64_t batch_stride, int64_t head_stride, int64_t row_stride,
                        const void* cos, const void* sin, int64_t angle_stride, void* out,
                        int batches, int heads, int rows, int size, bool transposed) {
  return binding::on_device(device, [&] {
    binding::with_half_type(dtype, [&](auto element) {
      using T = decltype(element);
      const auto* const in = static_cast<const T*>(x);
      const auto* const c = static_cast<const T*>(cos);
      const auto* const z = static_cast<const T*>(sin);
      warpline::require(size <= 2048, "the head size is ", size, "; it must be at most 2048");
      warpline::require(
          warpline::row_skew(in) == 0 && warpline::row_skew(c) == 0 && warpline::row_skew(z) == 0,
          "x, cos and sin must be aligned to 16 bytes");
      const int run = size % 16 == 0 ? 8 : 4;
      const int across = size / 2 / run;
      warpline::launch(warpline::config(stream)
                           .grid(int64_t{batches} * rows)
                           .block(dim3(across, std::min(heads, 256 / across)))
                           .dependent(),
                       run == 8 ? rotary::kernel<T, 8> : rotary::kernel<T, 4>, in,
                       rotary::strides{batch_stride, head_stride, row_stride}, c, z, angle_stride,
                       static_cast<T*>(out), rotary::sizes{heads, rows, size}, transposed);
    });
  });
}

#endif
