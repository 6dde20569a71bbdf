// y = x * W^T for a few tokens, with W in 4 bits. The tensor cores have no such format, so W
// becomes halves in registers. Only a left operand can come from there, so the kernel computes y^T
// = W * x^T.
#pragma once

#include <warpline/warpline.cuh>

namespace int4_weights {

namespace wl = warpline;

inline constexpr int side = 64;    // Of a block of weights.
inline constexpr int tokens = 16;  // That one thread block takes.
inline constexpr int threads = 128;

using weights = wl::packed_fragment<__half, wl::warpgroup_fragment<side, side>>;
using activations = wl::swizzled_tile<__half, 128, tokens, side>;

/// A thread's 32 weights of a block, each plus 8. Word i / 4 has register i's two at the bits
/// 4 * (i % 4) and 16 further on.
using nibbles = wl::vec<unsigned>;

struct stage {
  activations x;
  nibbles w[threads];
};
using loop = wl::multistage<6, stage>;

/// Puts weights from -8 to 7 into the order in which the threads will want them. The grid has a
/// block for each block of weights, and `out` has `threads` elements for each.
static __global__ void __launch_bounds__(threads) pack(const int8_t* w, nibbles* out) {
  const size_t k = size_t{gridDim.x} * side;
  nibbles own{};
  weights::from_registers(wl::block_team<4>(), [&](wl::cell at) {
    const int8_t* const pair =
        w + (((blockIdx.y * side) + at.row) * k) + (size_t{blockIdx.x} * side) + at.column;
    own[at.index / 4] |= static_cast<unsigned>((pair[0] + 8) | ((pair[1] + 8) << 16))
                         << (at.index % 4 * 4);
    return 0;
  });
  out[(((size_t{blockIdx.y} * gridDim.x) + blockIdx.x) * threads) + threadIdx.x] = own;
}

static __global__ void __launch_bounds__(threads)
    kernel(const __grid_constant__ wl::source<activations> x, const nibbles* w, const float* scales,
           __half* y, int n) {
  const auto team = wl::block_team<4>();
  const int steps = static_cast<int>(x.tiles(1));
  const int token = static_cast<int>(blockIdx.y) * tokens;
  const int column = static_cast<int>(blockIdx.x) * side;
  wl::accumulator<wl::warpgroup_fragment<side, tokens>> sum(team);
  wl::dynamic_shared<loop>().run(
      team, steps,
      [&](auto& slot, int i) {
        slot.load(&stage::x, x, {token, i * side});
        slot.copy(slot->w, w + (((size_t{blockIdx.x} * steps) + i) * threads), threads);
      },
      [&](const stage& s, int) {
        const nibbles own = s.w[threadIdx.x];
        const auto halves = weights::from_registers(team, [&](wl::cell at) {
          // The bits 0x6400 are the half 1024, whose last place is 1.
          const unsigned bits =
              ((own[at.index / 4] >> (at.index % 4 * 4)) & 0x000f000f) | 0x64006400;
          return __hsub2(reinterpret_cast<const __half2&>(bits), __float2half2_rn(1024 + 8));
        });
        sum.add(halves, wl::transposed(s.x));
      });
  auto sums = sum.wait();
  sums.each([&](float& value, wl::cell at) { value *= scales[column + at.row]; });
  wl::store_transposed(y + (int64_t{token} * n) + column, static_cast<int>(x.extent(0)) - token,
                       side, n, sums);
}

inline void require_blocks(int n, int k) {
  wl::require(n > 0 && n % side == 0 && k > 0 && k % side == 0, "the weights are ", n, " x ", k,
              "; both must be multiples of ", side);
}

/// `w` is `n` x `k`, and `out` has n * k / 32 elements.
static inline void pack_weights(const int8_t* w, nibbles* out, int n, int k, cudaStream_t stream) {
  require_blocks(n, k);
  wl::launch(wl::config(stream).grid(dim3(k / side, n / side)).block(threads), pack, w, out);
}

/// `x` is `m` x `k`, and `y` is `m` x `n`. Each row of weights has one of the `scales`.
static inline void multiply(const __half* x, const nibbles* w, const float* scales, __half* y,
                            int m, int n, int k, cudaStream_t stream) {
  require_blocks(n, k);
  const auto in = wl::make_source<activations>(x, m, k, k);
  if (m == 0) return;
  wl::launch(wl::config(stream)
                 .grid(dim3(n / side, wl::ceil_div(m, tokens)))
                 .block(threads)
                 .shared<loop>(),
             kernel, in, w, scales, y, n);
}

}  // namespace int4_weights
