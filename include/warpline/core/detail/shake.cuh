// Shaken builds: random delays around every synchronisation, so that a race shows in a few runs.
#pragma once

#include <warpline/core/config.cuh>

#ifdef WARPLINE_SHAKEN
#include <cuda/ptx>
#endif

WARPLINE_BEGIN
namespace detail {

WARPLINE_HOST_DEVICE constexpr unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x45d9f3bU;
  x = (x ^ (x >> 16)) * 0x45d9f3bU;
  return x ^ (x >> 16);
}

#ifdef WARPLINE_SHAKEN

inline constexpr bool shaken = true;

/// Holds up the calling warp, sometimes, for up to 16,384 cycles. It goes before a
/// synchronisation, to make the warp late for it, and after one, because a barrier would otherwise
/// line all warps up again just before the code that races.
///
/// The seed and the launch choose a quarter of the blocks and a quarter of the warps as stragglers,
/// which fall far behind. The clock chooses the calls.
WARPLINE_DEVICE void shake() {
  constexpr unsigned seed = detail::scramble(static_cast<unsigned>(WARPLINE_SHAKEN + 0));
  const unsigned launch = seed + static_cast<unsigned>(::cuda::ptx::get_sreg_gridid());
  const unsigned block = detail::scramble(detail::scramble(launch) + blockIdx.x +
                                          (251 * blockIdx.y) + (509 * blockIdx.z));
  const unsigned thread = threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
  const unsigned warp = detail::scramble(block + (thread / warp_size));
  const unsigned call = detail::scramble(warp + ::cuda::ptx::get_sreg_clock());
  const unsigned odds = block % 4 == 0 || warp % 4 == 0 ? 1 : 15;
  if ((call & odds) != 0) return;
  // A sleep would split the warp, which the user's next barrier may not survive: see `rejoin_warp`.
  const unsigned start = ::cuda::ptx::get_sreg_clock();
  while (::cuda::ptx::get_sreg_clock() - start < 256U << (call / 16 % 7)) {
  }
}

#else

inline constexpr bool shaken = false;

WARPLINE_DEVICE void shake() {}

#endif

/// Fills `stage` with ones, which is a NaN in every floating-point format and -1 in every integer.
/// `threads` threads call it, each with its own `rank`.
template <class Stage>
WARPLINE_DEVICE void poison(Stage& stage, unsigned rank, unsigned threads) {
  using word = ::cuda::std::conditional_t<alignof(Stage) % 8 == 0, uint64_t, unsigned char>;
  auto* const all = reinterpret_cast<volatile word*>(__builtin_addressof(stage));
#pragma unroll 1
  for (unsigned i = rank; i < sizeof(Stage) / sizeof(word); i += threads)
    all[i] = static_cast<word>(-1);
}

}  // namespace detail
WARPLINE_END
