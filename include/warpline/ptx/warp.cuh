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

/// The lanes of a whole warp whose `word` differs from the caller's in the one bit set in `bit`.
WARPLINE_DEVICE unsigned lanes_against(unsigned word, unsigned bit) {
  unsigned lanes;
  // ptxas 13.0 joins plain tests of a word's bits into one R2P, which takes every predicate, and
  // then fails in a kernel that needs one more. It leaves the predicate of a lop3 alone.
  asm volatile(
      "{.reg .pred p; lop3.or.b32 _|p, %1, %2, 0, 0xc0, 0; vote.sync.ballot.b32 %0, p, 0xffffffff;"
      "@p mad.lo.u32 %0, %0, %3, %3;}"  // The complement, on the multiplier.
      : "=&r"(lanes)
      : "r"(word), "r"(bit), "r"(0 - opaque_one()));
  return lanes;
}

/// One instruction, where ptxas may spend two.
WARPLINE_DEVICE unsigned or_of_three(unsigned a, unsigned b, unsigned c) {
  asm("lop3.b32 %0, %0, %1, %2, 0xfe;" : "+r"(a) : "r"(b), "r"(c));
  return a;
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
