// C = A * B^T in any format of the tensor cores, from one source. Only the element type changes.
#pragma once

#include <warpline/warpline.cuh>

namespace three_formats {

namespace wl = warpline;

inline constexpr int side = 64;  // Of a block's tile of C.

/// A row of 128 bytes holds 32 tf32 values, 64 halves or 128 bytes.
template <class T>
using operand = wl::swizzled_tile<T, 128, side, 128 / sizeof(T)>;

template <class T>
struct stage {
  operand<T> a, b;
};
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
template <class T>
using ring = wl::pipeline<4, roles, stage<T>>;

/// Integers are summed in int. Sums of fp8 must move to floats now and then, or they lose bits.
template <class T,
          class Fragment = wl::warpgroup_fragment<side, side, typename wl::mma_traits<T>::sum>>
using accumulator = std::conditional_t<wl::mma_traits<T>::has_narrow_sums,
                                       wl::promoting_accumulator<Fragment, typename ring<T>::stage>,
                                       wl::accumulator<Fragment, typename ring<T>::stage>>;

template <class T>
__global__ void __launch_bounds__(roles::threads)
    kernel(const __grid_constant__ wl::source<operand<T>> a,
           const __grid_constant__ wl::source<operand<T>> b, float* c, int m, int n) {
  const int row = static_cast<int>(blockIdx.x) * side;
  const int column = static_cast<int>(blockIdx.y) * side;
  wl::dynamic_shared<ring<T>>().run(
      [&](auto& producer) {
        for (int k = 0; k < a.extent(1); k += operand<T>::extent(1)) {
          auto slot = producer.acquire();
          slot.load(&stage<T>::a, a, {row, k});
          slot.load(&stage<T>::b, b, {column, k});
        }
      },
      [&](auto& consumer) {
        accumulator<T> sum(consumer.team());
        for (auto& s : consumer.stages()) sum.add(s->a, wl::transposed(s->b), cuda::std::move(s));
        wl::store_fragment(c + (int64_t{row} * n) + column, m - row, n - column, n, sum.wait());
      });
}

/// `a` is `m` x `k`, `b` is `n` x `k` and `c` is `m` x `n`, without gaps. A row of `a` is a
/// multiple of 16 bytes.
template <class T>
void multiply(const T* a, const T* b, float* c, int m, int n, int k, cudaStream_t stream) {
  wl::require_matrix("c", c, m, n, n);
  if (m == 0 || n == 0) return;
  wl::config how(stream);
  how.roles<ring<T>>().shared(wl::dynamic_shared_bytes<ring<T>>);
  wl::launch(how.grid(dim3(wl::ceil_div(m, side), wl::ceil_div(n, side))), kernel<T>,
             wl::make_source<operand<T>>(a, m, k, k), wl::make_source<operand<T>>(b, n, k, k), c, m,
             n);
}

}  // namespace three_formats
