// Instructions on the lanes of a warp and on its registers.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace ptx {

WARPLINE_DEVICE unsigned lane() {
  unsigned id;
  asm("mov.u32 %0, %%laneid;" : "=r"(id));  // Not volatile, unlike CCCL's, so that it is hoisted.
  __builtin_assume(id < 32);
  return id;
}

WARPLINE_DEVICE unsigned lanes_below() { return (1U << lane()) - 1; }
WARPLINE_DEVICE unsigned lanes_above() { return ~1U << lane(); }

/// True in one lane of a converged warp, the same one each time.
WARPLINE_DEVICE bool elect() {
#if WARPLINE_ARCH >= 900
  unsigned chosen;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(chosen));
  return chosen != 0;
#else
  return lane() == 0;
#endif
}

/// Adds the `x` of the lane `distance` below, if there is one. The shuffle's own predicate says so.
WARPLINE_DEVICE unsigned add_from_below(unsigned x, int distance) {
  asm volatile(
      "{.reg .u32 y; .reg .pred p; shfl.sync.up.b32 y|p, %0, %1, 0, 0xffffffff;"
      "@p add.u32 %0, %0, y;}"
      : "+r"(x)
      : "r"(distance));
  return x;
}

// Comparisons, selections and logic all run on one unit, at half the rate of issue. A
// multiplication by this 1, which ptxas cannot see through, moves a register on another unit.
WARPLINE_DEVICE unsigned opaque_one() {
  unsigned one;
  asm("{.reg .u32 n; mov.u32 n, %%lanemask_eq; popc.b32 %0, n;}" : "=r"(one));
  return one;
}

/// `take ? from : to`, on the multiplier.
WARPLINE_DEVICE unsigned move_if(bool take, unsigned to, unsigned from) {
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p mul.lo.u32 %0, %1, %3;}"
      : "+r"(to)
      : "r"(from), "r"(static_cast<unsigned>(take)), "r"(opaque_one()));
  return to;
}

/// The lanes of a whole warp whose `vote` is zero if the caller's is not, and the other way round.
WARPLINE_DEVICE unsigned lanes_against(unsigned vote) {
  unsigned lanes;
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff;"
      "@p mad.lo.u32 %0, %0, %2, %2;}"  // The complement, on the multiplier.
      : "=&r"(lanes)
      : "r"(vote), "r"(0 - opaque_one()));
  return lanes;
}

WARPLINE_DEVICE unsigned select(bool first, unsigned a, unsigned b) {
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; selp.b32 %0, %0, %1, p;}"
      : "+r"(a)
      : "r"(b), "r"(static_cast<unsigned>(first)));
  return a;
}

/// Raises or lowers a warpgroup's registers per thread, where the target can.
template <int Registers, bool Raise>
WARPLINE_DEVICE void set_registers() {
  if constexpr (detail::has_setmaxnreg && Raise) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
  } else if constexpr (detail::has_setmaxnreg) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
  }
}

}  // namespace ptx
WARPLINE_END
